"""Save a split of a dataset that the `datasets` library can load."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from langscout.core.files import prepare_output_path
from langscout.errors import UserError


@dataclass(frozen=True)
class HostedSplit:
    dataset: str  # a Hub id or a directory
    revision: str | None
    code: str  # the configuration
    split: str


def save_split(hosted: HostedSplit, path: Path) -> None:
    """Write `hosted` to the Parquet file `path`, or raise `UserError` if it cannot be loaded."""
    import datasets

    datasets.disable_progress_bars()
    with TemporaryDirectory() as temporary_directory:
        # The library's cache can miss an edit to a local file, so a directory is never cached.
        cache_directory = temporary_directory if Path(hosted.dataset).is_dir() else None
        try:
            data = datasets.load_dataset(
                hosted.dataset,
                hosted.code,
                split=hosted.split,
                revision=hosted.revision,
                cache_dir=cache_directory,
            )
        except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise UserError(
                f"Cannot load {hosted.code}/{hosted.split} of {hosted.dataset}: {cause}"
            ) from error
        data.to_parquet(str(prepare_output_path(path)))
