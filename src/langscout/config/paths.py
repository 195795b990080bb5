"""The paths within a study, relative to its root. dvc.yaml declares the same paths."""

from pathlib import Path

GRAPH = Path("dvc.yaml")
INPUTS = Path("inputs")
CHECKSUMS = INPUTS / "checksums.txt"
PLAN = Path("data/plan")
RAW = Path("data/raw")
ENCODERS = Path("data/encoders.json")
LABELLED = Path("data/prepared/labelled")
PARALLEL = Path("data/prepared/parallel")
PARSE_WARNINGS = Path("data/prepared/quirks.json")
VALIDATED = Path("data/validated.json")
URIEL = Path("data/uriel.json")
EMBEDDINGS = Path("data/embeddings")
SIMILARITIES = Path("data/similarities.json")
AFFINITIES = Path("data/affinities.json")
MODELS = Path("models")
PREDICTIONS = Path("data/predictions")
MIXES = Path("data/mixes")
MIX_RUNS = MIXES / "runs.json"
RESULTS = Path("data/results")
RUNS = RESULTS / "runs.json"
ABOUT = RESULTS / "about.json"
REPORTS = Path("reports")
VALIDATION_PAGES = REPORTS / "validation"
TRACKED = Path("data/tracked.json")
# The outputs that consist of hard links to store entries, by stage.
ENTRY_OUTPUTS = {"embed": EMBEDDINGS, "finetune": MODELS, "evaluate": PREDICTIONS, "mix": MIXES}


def get_labelled_path(task: str, language: str) -> Path:
    """Return the path of a prepared labelled corpus."""
    return LABELLED / task / f"{language}.parquet"


def get_parallel_path(language: str) -> Path:
    """Return the path of a language's prepared parallel text."""
    return PARALLEL / f"{language}.parquet"


def get_run_directory(model: str, task: str, source: str, seed: int) -> Path:
    """Return a fine-tune's directory, relative to `MODELS`, `PREDICTIONS` or `MIXES`."""
    return Path(model, task, source, f"seed{seed}")
