"""Download the corpora, and pin each encoder to a revision."""

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.files import write_json
from langscout.data.locations import fetch_files
from langscout.execution.encoders import pin_encoder
from langscout.study.specs import FetchSpec


def run_stage(workspace: Workspace, spec: FetchSpec) -> None:
    """Write `data/raw/` and `data/encoders.json`."""
    raw_directory = workspace.root / paths.RAW
    # DVC cannot restore an empty directory, and a study of local files downloads nothing.
    write_json(raw_directory / "files.json", [download.path for download in spec.files.downloads])
    fetch_files(spec.files, workspace.download_directory, raw_directory)
    encoders = {name: pin_encoder(x.id, x.revision) for name, x in spec.encoders.items()}
    write_json(workspace.root / paths.ENCODERS, encoders)
