"""Convert labels as files write them to a task's labels."""

from collections.abc import Mapping, Sequence

from langscout.core.types import Task


class LabelConverter:
    """Applies a label map, and accepts any letter case and any common span scheme."""

    def __init__(self, task: Task, label_map: Mapping[str, str]) -> None:
        self.task = task
        self._label_map = {key.casefold(): value for key, value in label_map.items()} | {
            **label_map
        }
        labels = {label: label for label in task.labels}
        if task.kind == "span":
            for entity_type in (label[2:] for label in task.labels if label.startswith("B-")):
                labels |= {f"{p}-{entity_type}": f"{p}-{entity_type}" for p in "ESLU"}
                labels.setdefault(entity_type, f"I-{entity_type}")  # the IO scheme
        self._labels = {key.casefold(): labels[key] for key in sorted(labels)} | labels

    def convert(self, file_label: str) -> str | None:
        """Return the task's label for `file_label`, or `None` if the task has no such label."""
        label = self._apply_map(file_label)
        return self._labels.get(label) or self._labels.get(label.casefold())

    def describe_unknown(self, file_label: str) -> str:
        """Return the error message for a label that `convert` rejects."""
        mapped = self._apply_map(file_label)
        mapping = f", which is mapped to {mapped!r}" if mapped != file_label else ""
        return (
            f"unknown {self.task.name} label {file_label[:60]!r}{mapping}. The labels are "
            f"{', '.join(self.task.labels)}. Convert others with --label-map FROM=TO,... "
            "(`label_map` in params.yaml), or select another column with --label-column."
        )

    def _apply_map(self, label: str) -> str:
        if mapped := self._look_up(label):
            return mapped
        if self.task.kind == "span" and label[1:2] == "-" and (mapped := self._look_up(label[2:])):
            return "O" if mapped == "O" else label[:2] + mapped
        return label

    def _look_up(self, label: str) -> str | None:
        return self._label_map.get(label) or self._label_map.get(label.casefold())


def convert_to_iob2(tags: Sequence[str]) -> tuple[list[str], list[int]]:
    """Convert one sentence's tags from IO, IOB1, BIOES or BILOU.

    Args:
        tags: `O`, or a prefix, a hyphen and an entity type.

    Returns:
        The IOB2 tags, and the indices at which an entity opened with a continuation prefix.
    """
    converted, repaired_indices = list(tags), []
    open_type, previous_index = None, -1
    for index, tag in enumerate(tags):
        if tag == "O":
            continue
        prefix, entity_type = tag[0], tag[2:]
        continues = prefix in "IEL" and entity_type == open_type and index == previous_index + 1
        if prefix in "IEL" and not continues:
            repaired_indices.append(index)
        converted[index] = ("I-" if continues else "B-") + entity_type
        open_type, previous_index = entity_type if prefix in "BI" else None, index
    return converted, repaired_indices
