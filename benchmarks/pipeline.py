"""Seconds and peak memory for each stage and command, on a study of synthetic text.

python benchmarks/pipeline.py paper    12 languages, with the sizes of MasakhaNER 2.0
python benchmarks/pipeline.py large    80,000 training sentences; 10,000 parallel ones

The encoder is tiny and trains for one epoch, so this times everything but the engine.
"""

import json
import os
import random
import subprocess
import sys
import time
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML

LANGUAGES = ["amh", "bam", "hau", "ibo", "kin", "lug", "luo", "swa", "wol", "xho", "yor", "zul"]
SIZES = {  # languages; sentences to train, dev and test on; parallel sentences
    "paper": (12, (5900, 850, 1700), 1012),
    "large": (2, (80_000, 8500, 17_000), 10_000),
}
TAGS = ["B-PER", "B-LOC", "B-ORG", *["O"] * 17]  # by a word's first subword, so it can be learnt
COMMAND = str(Path(sys.executable).with_name("langscout"))


def write_study(study: Path, size: str) -> list[str]:
    from workload import generate_sentences, save_encoder

    language_count, split_sizes, parallel_size = SIZES[size]
    subprocess.run([COMMAND, "init", study], check=True, capture_output=True)
    save_encoder(study / "inputs/tiny", "tiny")
    pool, rng = [e.words for e in generate_sentences(20_000, "tiny")], random.Random(0)
    for language in LANGUAGES[:language_count]:
        directory = study / "inputs/synthetic" / language
        directory.mkdir(parents=True)
        (directory / "parallel.txt").write_text(
            "\n".join(map(" ".join, rng.sample(pool, parallel_size)))
        )
        for split, length in zip(("train", "dev", "test"), split_sizes, strict=True):
            with (directory / f"{split}.txt").open("w") as file:
                for words in rng.choices(pool, k=length):
                    for word in rng.sample(words, len(words)):
                        file.write(f"{word} {TAGS[int(word[1:].partition('-')[0]) % len(TAGS)]}\n")
                    file.write("\n")

    yaml = YAML(typ="safe")
    params = yaml.load(study / "params.yaml")
    common = {"languages": LANGUAGES[:language_count], "synthetic": True}
    params["encoders"]["tiny"] = {"id": "inputs/tiny"}
    params["corpora"]["synthetic"] = {
        **common,
        "task": "ner",
        "files": "inputs/synthetic/{language}/{split}.txt",
    }
    params["parallel"]["synthetic"] = {
        **common,
        "files": "inputs/synthetic/{language}/parallel.txt",
    }
    params["presets"]["demo"] = {
        "encoders": ["tiny"],
        "languages": LANGUAGES[:language_count],
        "corpora": ["synthetic"],
        "parallel": ["synthetic"],
        "limits": {"nn_rank": 300},
        "training": {"epochs": 1, "batch_size": 64, "learning_rate": 0.01, "dropout": 0},
    }
    yaml.dump(params, study / "params.yaml")
    return list(yaml.load(study / "dvc.yaml")["stages"])


def measure_command(command: list[str], study: Path) -> dict[str, float]:
    environment = {
        k: x for k, x in os.environ.items() if not k.startswith(("LANGSCOUT", "MLFLOW_T"))
    }
    environment["LANGSCOUT_CACHE"] = str(study / "cache")
    start_time = time.perf_counter()
    process = subprocess.Popen(command, cwd=study, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return {"seconds": round(time.perf_counter() - start_time, 1), "MB": usage.ru_maxrss // 1000}


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="create the study here")
    options = parser.parse_args()
    train, test = (f"inputs/synthetic/amh/{split}.txt" for split in ("train", "test"))
    commands = [
        ["check", train, "--task=ner"],
        ["score", train, train, "--task=ner"],
        ["export", "models/tiny/ner/amh/seed0", "--out=model"],
        ["predict", "model", test],
        ["prune"],
    ]
    with TemporaryDirectory() as directory:
        study = (options.keep or Path(directory, "study")).resolve()
        # In a subprocess, because a command inherits its parent's peak memory.
        with ProcessPoolExecutor(1) as pool:
            stages = pool.submit(write_study, study, options.size).result()
        measurements = {
            x: measure_command([sys.executable, "stages/run.py", x], study) for x in stages
        }
        measurements |= {
            command[0]: measure_command([COMMAND, *command], study) for command in commands
        }
    print(json.dumps(measurements))


if __name__ == "__main__":
    main()
