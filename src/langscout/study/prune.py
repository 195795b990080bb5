"""Find and delete the store entries that no study uses."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.files import read_json
from langscout.errors import UserError
from langscout.execution.keys import KEY_PATTERN
from langscout.execution.references import References
from langscout.execution.store import MANIFEST_FILE, STAGING_DIRECTORY, Entry, Store, read_entry
from langscout.predictors.embedding import EMBEDDINGS_FILE

UNOWNED = "no existing study has recorded their use; add --unowned to include them"


class UnusedItem(NamedTuple):
    """An entry or a staging directory that can be deleted."""

    path: Path
    size_bytes: int
    description: str


class PrunePlan(NamedTuple):
    """How `prune` treats the entries that this study's outputs do not use."""

    unused: list[UnusedItem]
    kept: dict[str, str]  # the reason to keep an entry, by key

    def count_kept_entries(self) -> Counter[str]:
        """Return the number of kept entries for each reason."""
        return Counter(self.kept.values())


def build_prune_plan(workspace: Workspace, include_unowned: bool = False) -> PrunePlan:
    """Classify the store's entries.

    Args:
        workspace: A finished study.
        include_unowned: Whether to treat as unused the entries of a study whose directory no
            longer exists, and, in a store outside the study, those with no recorded user.

    Returns:
        What can be deleted, and what is kept for other studies.

    Raises:
        UserError: The study has no complete outputs.
    """
    store_root = workspace.store_directory
    used_keys, used_embeddings = _find_used_keys(workspace.root)
    references = References(store_root, workspace.checkout)
    other_studies = references.find_other_studies()
    is_own_store = store_root.resolve().is_relative_to(workspace.checkout.resolve())
    plan = PrunePlan([], {})
    for directory in sorted(store_root.glob("*-*")):
        key = directory.name
        if key in used_keys or not KEY_PATTERN.fullmatch(key):
            continue
        entry = read_entry(directory, verify=False)
        compared_embeddings = entry and entry.inputs.get("embeddings")
        if compared_embeddings and {*compared_embeddings.values()} <= used_embeddings:
            continue
        studies = other_studies.get(key, [])
        is_owned = not studies and (is_own_store or references.contains_key(key))
        if existing := [str(study) for study in studies if study.is_dir()]:
            plan.kept[key] = f"used by the study in {', '.join(existing)}"
        elif is_owned or include_unowned:
            plan.unused.append(
                _build_item(directory, _describe_entry(entry) if entry else "corrupt")
            )
        else:
            plan.kept[key] = UNOWNED
    staging_directories = sorted(store_root.glob(f"{STAGING_DIRECTORY}/*"))
    plan.unused.extend(_build_item(directory, "unfinished") for directory in staging_directories)
    return plan


def execute_prune_plan(workspace: Workspace, plan: PrunePlan) -> list[UnusedItem]:
    """Delete the unused items that no process has locked, and return them.

    This study's references to the entries that other studies use are removed, so that the last
    study to stop using an entry deletes it.
    """
    store = Store(workspace.store_directory)
    deleted = [item for item in plan.unused if store.remove_directory(item.path)]
    references = References(store.root, workspace.checkout)
    deleted_keys = [item.path.name for item in deleted if item.path.parent == store.root]
    for key in *plan.kept, *deleted_keys:
        references.remove_key(key)
    return deleted


def _find_used_keys(root: Path) -> tuple[set[str], set[str | None]]:
    """Return the keys that the outputs use, and the checksums of their embeddings."""
    outputs = [root / output for output in paths.ENTRY_OUTPUTS.values()]
    if not all(path.exists() for path in (root / paths.RUNS, root / paths.AFFINITIES, *outputs)):
        raise UserError(
            "There is no finished study here, so the entries in use are unknown. Go to the "
            "study's directory, and run `dvc repro` first."
        )
    manifests = (manifest for output in outputs for manifest in output.rglob(MANIFEST_FILE))
    entries = [entry for path in manifests if (entry := read_entry(path.parent, verify=False))]
    keys = {entry.key for entry in entries} | {*read_json(root / paths.AFFINITIES)["keys"]}
    return keys, {entry.files.get(EMBEDDINGS_FILE) for entry in entries}


def _build_item(directory: Path, description: str) -> UnusedItem:
    return UnusedItem(directory, sum(x.stat().st_size for x in directory.iterdir()), description)


def _describe_entry(entry: Entry) -> str:
    inputs = entry.inputs
    parts = [inputs["encoder"]["id"]] if "encoder" in inputs else []
    if inputs["kind"] == "finetune":
        rate = inputs["config"]["learning_rate"]
        parts += [inputs["task"]["name"], f"seed {inputs['seed']}", f"learning rate {rate:g}"]
    return ", ".join(parts)
