"""Embedding similarity between files of aligned text or of precomputed embeddings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from langscout.config.workspace import Workspace
from langscout.core.choices import format_unknown_choice
from langscout.core.defaults import DEFAULT_MODEL
from langscout.core.text_files import require_file
from langscout.core.types import EncoderSpec
from langscout.data.options import DEFAULT_OPTIONS, ReadOptions
from langscout.data.parallel import read_aligned_lines, require_aligned
from langscout.errors import UserError
from langscout.execution.encoders import pin_encoder
from langscout.execution.store import Store
from langscout.predictors.embedding import EMBEDDINGS_FILE, create_embedding_job
from langscout.predictors.registry import PREDICTORS


def compare_files(
    workspace: Workspace,
    files: Sequence[Path],
    model: str = DEFAULT_MODEL,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> list[Mapping[str, object]]:
    """Compute the five embedding metrics for each ordered pair of files.

    Args:
        workspace: Provides the encoders' names, and the store for embeddings.
        files: Aligned text, or `.npy` arrays of the shape [sentences, size].
        model: The encoder that embeds the text files.
        options: How to read the text files.

    Returns:
        A row for each pair, whose `source` and `target` are the files' stems.
    """
    names = [file.stem for file in files]
    if len(files) < 2 or len(set(names)) < len(names):
        raise UserError(
            "Give at least two files, whose names differ before the extension; "
            f"got {', '.join(names)}."
        )
    arrays = {file: _read_array(file) for file in files if file.suffix.lower() == ".npy"}
    if texts := {str(x): read_aligned_lines(x, options) for x in files if x not in arrays}:
        require_aligned(texts)
        encoder, store = find_encoder(workspace, model), Store(workspace.store_directory)
        for name, sentences in texts.items():
            entry, _ = store.get_or_build_entry(
                create_embedding_job(encoder, list(sentences.values()), "auto", name)
            )
            arrays[Path(name)] = np.load(entry.path / EMBEDDINGS_FILE, mmap_mode="r")[-1]
    elif options != DEFAULT_OPTIONS:
        raise UserError("--format, --text-column and --sheet do not apply to .npy files.")

    from langscout.predictors.embedding_metrics import compute_similarities

    rows = compute_similarities({file.stem: arrays[file] for file in files})
    # MEXA is a mean over layers, and only the last layer is compared here.
    omitted = {name for name, predictor in PREDICTORS.items() if not predictor.in_paper}
    return [{name: value for name, value in row.items() if name not in omitted} for row in rows]


def find_encoder(workspace: Workspace, model: str) -> EncoderSpec:
    """Return the pinned encoder for `model`: a name in `params.yaml`, a Hub id or a directory."""
    encoders = workspace.params.encoders
    encoders_by_id = {entry.id: entry for entry in encoders.values()}
    if entry := encoders.get(model) or encoders_by_id.get(model):
        return pin_encoder(entry.id, entry.revision)
    if "/" not in model and not Path(model).is_dir():
        raise UserError(
            f"{format_unknown_choice('model', model, encoders)} Or give owner/name, or a directory."
        )
    return pin_encoder(model)


def _read_array(file: Path) -> np.ndarray:
    require_file(file)
    try:
        return np.asarray(np.lib.format.open_memmap(file, mode="r"))
    except (ValueError, EOFError) as error:
        raise UserError(f"{file} is not a whole .npy file of numbers.") from error
