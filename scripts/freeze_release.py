"""Write tests/fixtures/release-0.2.0.tar.xz: what a user of release 0.2.0 has on disk.

    git worktree add ../release 1249cb4
    python scripts/freeze_release.py ../release

The archive contains a finished study of the synthetic sample with a tiny random encoder, a model
directory from `langscout train`, and the predictions that the release makes with both. The MLflow
database is stored as SQL text. DVC's cache, `reports/` and MLflow's artifacts are omitted for size.
"""

import os
import shutil
import sqlite3
import string
import subprocess
import sys
import tarfile
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers
from ruamel.yaml import YAML

ARCHIVE = Path(__file__).parents[1] / "tests/fixtures/release-0.2.0.tar.xz"
LANGUAGES = ["swa", "xho", "zul"]
STUDY_PLACEHOLDER = "/STUDY_ROOT"  # replaces the study's absolute path in the SQL text
OMITTED = [".git", ".dvc/cache", ".dvc/tmp", ".store/locks", "mlruns", "reports", "mlflow.db*"]
# Release 0.2.0 reads the tokenizer and the weights of this encoder correctly.
ENCODER_CONFIG = {
    "hidden_size": 12,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 42,  # the longer sentences need several windows
}


def save_encoder(directory: Path) -> None:
    characters = [*string.ascii_letters, *".,!?"]
    pieces = [*characters, *(c + v for c in "bklmnstwz" for v in "aeiou")]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces, *("##" + p for p in pieces)]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(directory)
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(tokens), **ENCODER_CONFIG)
    transformers.BertModel(config, add_pooling_layer=False).save_pretrained(directory)


def write_params(path: Path) -> None:
    yaml = YAML()
    params = yaml.load(path)
    params["encoders"]["tiny"] = {"id": "inputs/tiny"}
    params["presets"]["demo"].update(
        encoders=["tiny"],
        languages=LANGUAGES,
        limits={"test": 16, "parallel": 20, "nn_rank": 8},
        training={"learning_rate": 0.01, "batch_size": 12, "epochs": 5, "precision": "float32"},
    )
    params["mixes"].update(kinds=["affinity"], task="pos")
    yaml.dump(params, path)


def write_sample_catalogue(path: Path) -> None:
    """Make the sample the only corpus. `train` ignores corpora that are marked synthetic."""
    yaml = YAML(typ="safe")
    params = yaml.load(path)
    for section in "corpora", "parallel":
        params[section] = {k: v for k, v in params[section].items() if v.pop("synthetic", False)}
    yaml.dump(params, path)


def run_release(release: Path, root: Path) -> None:
    """Create `study/`, `trained/` and `expected/` under `root` with the release's code."""
    study = root / "study"
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("LANGSCOUT", "MLFLOW"))}
    environment |= {
        f"GIT_{role}_{field}": "test"
        for role in ("AUTHOR", "COMMITTER")
        for field in ("NAME", "EMAIL")
    }
    environment |= {
        "PYTHONPATH": str(release / "src"),
        "LANGSCOUT_CACHE": str(root / "cache"),
        "DVC_SITE_CACHE_DIR": str(root / "dvc_site"),
        "OMP_NUM_THREADS": "1",
    }

    def run_command(command: str, directory: Path = study) -> None:
        subprocess.run(command.split(), cwd=directory, env=environment, check=True)

    run_command("langscout init study", root)
    for path in sorted((study / "inputs/sample").glob("*/*")):
        if path.stem not in LANGUAGES:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    save_encoder(study / "inputs/tiny")
    write_params(study / "params.yaml")
    run_command("dvc repro")

    (root / "expected").mkdir()
    for task, suffix in ("ner", "txt"), ("sentiment", "tsv"):
        run_command(f"langscout export models/tiny/{task}/swa/seed0 --out ../{task}_export")
        test_file = f"inputs/sample/{task}/swa/test.{suffix}"
        run_command(
            f"langscout predict ../{task}_export {test_file} --out ../expected/{task}.jsonl"
        )

    params = (study / "params.yaml").read_bytes()
    write_sample_catalogue(study / "params.yaml")
    run_command(
        "langscout train --task pos --target zul --sources swa,xho --model tiny --steps 60 "
        "--learning-rate 0.02 --out ../trained"
    )
    (study / "params.yaml").write_bytes(params)
    test_file = "inputs/sample/pos/zul/test.txt"
    run_command(f"langscout predict ../trained {test_file} --out ../expected/trained.jsonl")


def write_archive(root: Path) -> None:
    study = root / "study"
    with closing(sqlite3.connect(study / "mlflow.db")) as database:
        sql = "\n".join(database.iterdump()).replace(str(study), STUDY_PLACEHOLDER)
    (root / "mlflow.sql").write_text(sql, "utf-8")

    def filter_member(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        path = root / member.name
        if any(path.match(f"study/{pattern}") for pattern in OMITTED):
            return None
        if member.isfile() and any(os.fsencode(x) in path.read_bytes() for x in (root, sys.prefix)):
            sys.exit(f"{member.name} contains an absolute path of this machine.")
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for name in "study", "trained", "expected", "mlflow.sql":
            archive.add(root / name, name, filter=filter_member)


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("release", type=Path, help="a checkout of commit 1249cb4")
    release = parser.parse_args().release.resolve()
    with TemporaryDirectory() as directory:
        run_release(release, Path(directory).resolve())
        write_archive(Path(directory).resolve())


if __name__ == "__main__":
    main()
