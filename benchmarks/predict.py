"""Measure words a second on the CPU: transformers' pipeline, and langscout in float32 and int8.

python benchmarks/predict.py --json
python benchmarks/predict.py --model DIR --file LABELLED_FILE --sentences 1000

Without --model, it uses random weights of XLM-R-base's shape and real sentence lengths. Loading
is timed separately. The table also gives the score and the labels that int8 changes.
"""

import json
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
import transformers
from workload import SHAPES, TASK, describe_machine, generate_sentences, save_encoder

from langscout.advice.predicting import Labeller, read_model_task
from langscout.core.metrics import compute_score
from langscout.core.types import Example
from langscout.data.readers import read_labelled
from langscout.engine.hardware import uses_bf16

BATCH_SIZES = (8, 16, 32)  # tried for `pipeline_best`
WARMUP_SENTENCES = 4
RunFunction = Callable[[Sequence[Example]], Any]


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    load_seconds: float  # with the warm-up
    output: Any


def measure_method(load: Callable[[], RunFunction], examples: Sequence[Example]) -> Measurement:
    """Time `load()`, and then the function that it returns on `examples`."""
    load_time = time.perf_counter()
    run = load()
    run(examples[:WARMUP_SENTENCES])
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    output = run(examples)
    seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
    return Measurement(seconds, cpu_seconds, start_time - load_time, output)


def load_pipeline(model: Path, batch_size: int | None) -> RunFunction:
    """Load `pipeline`. With `batch_size`, it sorts by length, and uses bf16 where it is native."""
    is_tuned = batch_size is not None
    dtype = torch.bfloat16 if is_tuned and uses_bf16(torch.device("cpu"), "auto") else "auto"
    pipeline = transformers.pipeline("token-classification", str(model), device="cpu", dtype=dtype)

    def run(examples: Sequence[Example]) -> None:
        texts = [" ".join(example.words) for example in examples]
        if is_tuned:
            texts.sort(key=lambda text: len(pipeline.tokenizer(text).input_ids))
        pipeline(texts, batch_size=batch_size)

    return run


def load_langscout(model: Path, directory: Path, int8: bool) -> RunFunction:
    """Load the labeller behind `langscout predict`. It reads its input from a file."""
    labeller = Labeller(model, device="cpu", int8=int8)

    def run(examples: Sequence[Example]) -> list[Sequence[str]]:
        path = directory / "input.jsonl"
        path.write_text("".join(json.dumps({"words": x.words}) + "\n" for x in examples))
        return [prediction.labels for prediction in labeller.label_file(path)]

    return run


def save_random_classifier(directory: Path, shape: str) -> Path:
    save_encoder(directory / "encoder", shape)
    for auto_class, settings in [
        (transformers.AutoTokenizer, {}),
        (transformers.AutoModelForTokenClassification, {"id2label": dict(enumerate(TASK.labels))}),
    ]:
        loaded = auto_class.from_pretrained(directory / "encoder", **settings)
        loaded.save_pretrained(directory / "model")
    return directory / "model"


def measure_methods(
    model: Path, examples: Sequence[Example], directory: Path, options: Namespace
) -> dict[str, Measurement]:
    """Return each method's fastest measurement. Repeats alternate between the methods."""
    methods = [
        ("pipeline_default", partial(load_pipeline, model, None)),
        *(("pipeline_best", partial(load_pipeline, model, size)) for size in options.batch_sizes),
        ("langscout", partial(load_langscout, model, directory, int8=False)),
        ("langscout_int8", partial(load_langscout, model, directory, int8=True)),
    ]
    measurements: dict[str, Measurement] = {}
    for name, load in methods * options.repeats:
        if not (options.no_pipeline and name.startswith("pipeline")):
            measurement = measure_method(load, examples)
            if name not in measurements or measurement.seconds < measurements[name].seconds:
                measurements[name] = measurement
    return measurements


def print_table(
    model: Path, examples: Sequence[Example], measurements: dict[str, Measurement]
) -> None:
    task, gold = read_model_task(model), [example.labels for example in examples]
    word_count = sum(map(len, gold))
    print(f"{'':18}{'words/s':>9}{'words/CPU s':>13}{'load s':>8}{'score':>8}")
    for name, (seconds, cpu_seconds, load_seconds, labels) in measurements.items():
        score = f"{compute_score(task, gold, labels):8.4f}" if labels else ""
        speeds = f"{word_count / seconds:9.0f}{word_count / cpu_seconds:13.0f}"
        print(f"{name:18}{speeds}{load_seconds:8.1f}{score}")
    float_labels, int8_labels = (chain(*x.output) for x in measurements.values() if x.output)
    changed_count = sum(a != b for a, b in zip(float_labels, int8_labels, strict=True))
    print(f"int8 changes {changed_count} of {word_count} labels.")
    print(describe_machine() | {"device": "cpu"})


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--json", action="store_true", help="print only words a second, as JSON")
    parser.add_argument("--model", type=Path, metavar="DIR", help="a model for a word task")
    parser.add_argument("--file", type=Path, help="labelled sentences for --model")
    parser.add_argument("--shape", choices=SHAPES, help="of the random model (default: base)")
    parser.add_argument("--sentences", type=int, default=128)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=BATCH_SIZES)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--no-pipeline", action="store_true", help="compare only with float32")
    options = parser.parse_args()
    if bool(options.model) != bool(options.file) or (options.model and options.shape):
        parser.error("give --model and --file together, and without --shape")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    with TemporaryDirectory() as directory:
        if model := options.model:
            examples = read_labelled(options.file, read_model_task(model)).examples
            examples = examples[: options.sentences]
        else:
            model = save_random_classifier(Path(directory), options.shape or "base")
            examples = generate_sentences(options.sentences, options.shape or "base")
        measurements = measure_methods(model, examples, Path(directory), options)
        if options.json:
            word_count = sum(len(example.words) for example in examples)
            print(
                json.dumps({k: round(word_count / x.seconds, 1) for k, x in measurements.items()})
            )
        else:
            print_table(model, examples, measurements)


if __name__ == "__main__":
    main()
