"""Export a checkpoint as a model directory that `transformers` loads."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from langscout.core.files import require_empty_directory
from langscout.core.types import EncoderSpec
from langscout.engine.model_types import MAX_LENGTH_KEY
from langscout.errors import UserError
from langscout.execution.encoders import pin_encoder
from langscout.execution.model_cache import load_classifier, release_model
from langscout.execution.store import MANIFEST_FILE, read_entry
from langscout.training.jobs import CHECKPOINT_FILE

CONFIG_FILE = "config.json"
_STAGING_PREFIX = ".langscout-export-"


def require_writable_destination(path: Path) -> None:
    """Check that a model can be exported to `path`, without leaving anything behind.

    Args:
        path: A new or empty directory. Missing parent directories are allowed.

    Raises:
        UserError: If `path` is not empty, or if a directory cannot be created there.
    """
    try:
        require_empty_directory(path)
        destination = path.resolve()
        ancestor = next(
            p for p in (destination, *destination.parents) if p.exists(follow_symlinks=False)
        )
        with TemporaryDirectory(prefix=_STAGING_PREFIX, dir=ancestor) as probe:
            Path(probe, destination.relative_to(ancestor)).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot write to --out {path}: {error.strerror}. Name a writable directory."
        ) from error


def export_checkpoint(run: Path, out: Path, card: str = "") -> None:
    """Write a checkpoint's full weights, configuration and tokenizer to `out`.

    Args:
        run: A fine-tune's directory (under `models/` or in a store), or its checkpoint file.
        out: A new or empty directory. It is unchanged if the export fails.
        card: The content of `README.md`. No card is written if it is empty.
    """
    path = run / CHECKPOINT_FILE if run.is_dir() else run
    if not path.is_file():
        raise UserError(
            f"{path}: no such checkpoint. Name a directory such as models/xlmr/pos/swa/seed0."
        )
    require_writable_destination(out)
    if (path.parent / MANIFEST_FILE).exists() and read_entry(path.parent) is None:
        raise UserError(f"{path} is damaged. Run `dvc repro --single-item --force finetune`.")

    from langscout.engine import checkpoint

    header = checkpoint.read_header(path)
    verify_encoder(header.encoder)
    classifier = load_classifier(header.encoder, header.task, header.layer_count)
    release_model()  # the export overwrites its pretrained embeddings, so it must not be reused
    checkpoint.load_checkpoint(classifier, path)
    # `pipeline` truncates at model_max_length, so it holds the encoder's limit. The training
    # window, which is usually shorter, is recorded separately for `predict`.
    tokenizer, limit = classifier.encoder.tokenizer, classifier.encoder.window_builder.limit
    tokenizer.model_max_length = limit
    classifier.model.config.update({MAX_LENGTH_KEY: min(header.config.max_length, limit)})
    with _stage_directory(out.resolve()) as staging_directory:
        weights = classifier.get_full_weights(in_place=True)
        classifier.model.save_pretrained(staging_directory, state_dict=weights)
        tokenizer.save_pretrained(staging_directory)
        if card:
            (staging_directory / "README.md").write_bytes(card.encode())
        # safetensors creates its files with mode 0600, whatever the umask.
        for weights_file in staging_directory.glob("*.safetensors"):
            shutil.copymode(staging_directory / CONFIG_FILE, weights_file)


def verify_encoder(encoder: EncoderSpec) -> None:
    """Raise `UserError` if the encoder's files differ from those a checkpoint was trained on."""
    current = pin_encoder(encoder.id, encoder.revision)
    if current.revision != encoder.revision:
        raise UserError(f"The encoder in {encoder.id} has changed since this fine-tune.")
    if current.loader_version != encoder.loader_version:
        raise UserError(
            f"This checkpoint of {encoder.id} was trained by langscout 0.2.0, which tokenized or "
            "initialized that encoder incorrectly. Train it again."
        )


@contextmanager
def _stage_directory(destination: Path) -> Iterator[Path]:
    """Yield a temporary directory whose files move to `destination` if the block succeeds."""
    exists = destination.exists()
    parent = destination if exists else destination.parent
    parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=_STAGING_PREFIX, dir=parent) as temporary_directory:
        staging_directory = Path(temporary_directory, "model")
        staging_directory.mkdir()  # unlike its parent, with the umask's permissions
        yield staging_directory
        if exists:
            # A mount point or the working directory cannot be replaced by a rename.
            _move_files(staging_directory, destination)
        else:
            staging_directory.replace(destination)


def _move_files(source: Path, destination: Path) -> None:
    """Move all files or none. config.json moves last, so a partial model never loads."""
    files = sorted(source.iterdir(), key=lambda file: file.name == CONFIG_FILE)
    if conflicts := [file.name for file in files if (destination / file.name).exists()]:
        raise UserError(f"{destination / conflicts[0]} was created during the export.")
    try:
        for file in files:
            file.replace(destination / file.name)
    except BaseException:
        for file in files:
            (destination / file.name).unlink(missing_ok=True)
        raise
