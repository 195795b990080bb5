"""Read the outputs of earlier stages."""

from collections.abc import Callable, Sequence
from pathlib import Path

from langscout.config import paths
from langscout.config.schema import Limits
from langscout.config.workspace import Workspace
from langscout.core.files import read_json
from langscout.core.types import EncoderSpec, Example
from langscout.data.prepared import read_columns, read_split
from langscout.data.sampling import sample_items
from langscout.errors import UserError
from langscout.execution.store import Entry, read_entry


def load_split(
    workspace: Workspace, limits: Limits | None, task: str, language: str, split: str
) -> list[Example]:
    """Return a prepared split, sampled down to its cap in `limits` unless that is None."""
    examples = read_split(workspace.root / paths.get_labelled_path(task, language), split)
    return sample_items(examples, getattr(limits, split), limits.seed) if limits else examples


def load_parallel_text(workspace: Workspace, language: str) -> dict[int, str]:
    """Return the prepared parallel sentences of `language`, by index."""
    columns = read_columns(workspace.root / paths.get_parallel_path(language))
    return dict(zip(columns["index"], columns["text"], strict=True))


def read_output_entry(workspace: Workspace, directory: Path, verify: bool = False) -> Entry:
    """Read a store entry that a stage linked into its output.

    Args:
        workspace: The study.
        directory: The entry's directory, relative to the study's root.
        verify: Whether to compare the files with their checksums.

    Returns:
        The entry.

    Raises:
        UserError: The entry is missing or corrupt.
    """
    if entry := read_entry(workspace.root / directory, verify):
        return entry
    stage = next(x for x, output in paths.ENTRY_OUTPUTS.items() if directory.is_relative_to(output))
    raise UserError(
        f"{directory} is missing or corrupt. Run `dvc repro --single-item --force {stage}`, "
        "which rebuilds only that entry, and then `dvc repro`."
    )


def run_for_each_encoder(
    workspace: Workspace, models: Sequence[str], function: Callable[[str, EncoderSpec], None]
) -> None:
    """Call `function(model, encoder)` for each of `models`, with the encoder that `fetch` pinned.

    Raises:
        UserError: A call raised one. The calls for the other encoders are made first.
    """
    encoders = read_json(workspace.root / paths.ENCODERS)
    failures = []
    for model in models:
        try:
            function(model, EncoderSpec(**encoders[model]))
        except UserError as error:
            failures.append(f"{model}: {error}")
    if failures:
        raise UserError("\n".join(failures))
