"""Run independent trainings in worker processes, and append each result to a JSON Lines file."""

import json
import multiprocessing
import os
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import torch

from langscout.core.types import EncoderSpec, Task
from langscout.engine.classifier import Classifier
from langscout.engine.encoder import Encoder

Record = dict[str, Any]
XLMR_ID, XLMR_REVISION = "FacebookAI/xlm-roberta-base", "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089"
_measure: Callable[[Record], Record]  # inherited by the forked workers


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument("--bundle", type=Path, help="from bundle.py (default: the catalogue)")
    parser.add_argument("--encoder", default=XLMR_ID, help="a Hub id or a directory")
    parser.add_argument("--results", type=Path, help="JSON Lines; runs already in it are skipped")
    parser.add_argument("--workers", type=int, default=1, help="processes that share the device")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no run later")
    parser.add_argument("--seed", type=int, default=0)


@cache
def load_encoder(name: str) -> Encoder:
    return Encoder(EncoderSpec(name, XLMR_REVISION if name == XLMR_ID else "main"))


@lru_cache(maxsize=1)
def load_classifier(name: str, task: Task, layer_count: int | None = None) -> Classifier:
    return Classifier(load_encoder(name), task, layer_count)


def run_pending(
    options: Namespace, runs: Sequence[Record], measure: Callable[[Record], Record]
) -> list[Record]:
    """Call `measure` on each of `runs` that `options.results` lacks, until the time limit.

    Returns:
        The records of all finished `runs`: each run's fields, its measurements and its duration.
    """
    global _measure
    lines = (
        options.results.read_text().splitlines()
        if options.results and options.results.exists()
        else []
    )
    records = [x for x in map(json.loads, lines) if any(run.items() <= x.items() for run in runs)]
    pending = [run for run in runs if not any(run.items() <= x.items() for x in records)]
    deadline = time.time() + options.seconds

    def measure_in_time(run: Record) -> Record:
        if (start_time := time.time()) > deadline:
            return {}
        if options.workers > 1:
            torch.set_num_threads(1)
            os.environ["TOKENIZERS_PARALLELISM"] = "false"
        from workload import describe_machine  # initializes CUDA, which must follow the fork

        values = measure(run)
        about = {"workers": options.workers, "machine": describe_machine()}
        return {**run, **values, "seconds": round(time.time() - start_time, 1), **about}

    _measure = measure_in_time
    with multiprocessing.get_context("fork").Pool(options.workers) as pool:
        for record in filter(None, pool.imap_unordered(_call_measure, pending)):
            records.append(record)
            if options.results:
                with options.results.open("a") as file:
                    file.write(json.dumps(record) + "\n")
    return records


def require_finished(records: Sequence[Record], runs: Sequence[Record]) -> None:
    if len(records) < len(runs):
        raise SystemExit(f"{len(records)} of {len(runs)} runs are finished. Repeat the command.")


def _call_measure(run: Record) -> Record:
    return _measure(run)
