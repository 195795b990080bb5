"""Seconds per training step of transformers.Trainer and of langscout, measured in one run.

python benchmarks/finetune.py --json

Every variant trains on the same batches of 16. Warm-up steps are not timed.
"""

import gc
import json
import sys
import time
from argparse import ArgumentParser, BooleanOptionalAction
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers
from workload import (
    BF16,
    DEVICE,
    SHAPES,
    TASK,
    describe_machine,
    generate_sentences,
    save_encoder,
    synchronize_device,
)

from langscout.core.types import EncoderSpec, TrainConfig
from langscout.engine.classifier import Classifier
from langscout.engine.encoder import Encoder
from langscout.engine.loss import NO_LABEL
from langscout.engine.stepper import Step

CONFIG = TrainConfig()
ON_GPU = DEVICE.type == "cuda"
WARMUP_STEPS = 10 if ON_GPU else 2
# A study tokenizes a split once, and predicts it for each epoch or source. On a CPU, tokenizing
# takes a negligible share of one pass.
INFERENCE_PASSES = 10 if ON_GPU else 1
# The `paper` preset for one encoder, under XLM-R's tokenizer and without early stopping.
PAPER_TRAINING_SUBWORDS, PAPER_INFERENCE_SUBWORDS = 57.2e6, 29.3e6
PAPER_FINETUNES, PAPER_TRANSFERS = 87, 816
PAPER_SHAPES = "afriberta", "base", "large"

type TrainerVariants = dict[str, dict[str, object]]  # the arguments of `time_trainer`, by name


def build_steps(encoder: Encoder, shape: str, count: int) -> list[Step]:
    """Return `count` training steps of generated sentences."""
    examples = generate_sentences(count * CONFIG.batch_size, shape)
    words = [example.words for example in examples]
    windows = encoder.window_builder.build_word_windows(words, CONFIG.max_length)
    labels = map(TASK.labels.index, chain.from_iterable(example.labels for example in examples))
    steps = []
    for start in range(0, len(examples), CONFIG.batch_size):
        batch = sorted(windows[start : start + CONFIG.batch_size], key=lambda w: len(w.ids))
        batch_labels = list(islice(labels, sum(len(window.label_indices) for window in batch)))
        steps.append(Step(batch, batch_labels, CONFIG.learning_rate))
    return steps


def time_langscout(encoder: Encoder, steps: list[Step], stream_count: int = 1) -> float:
    """Return seconds per step, amortised over `stream_count` concurrent fine-tunes."""
    steppers = []
    for _ in range(stream_count):
        classifier = Classifier(encoder, TASK)
        classifier.reset([window for step in steps for window in step.windows], 0)
        stepper = classifier.get_stepper(CONFIG)
        stepper.start(0)
        stepper.run(steps if encoder.graphs else steps[:WARMUP_STEPS], lambda: None)
        steppers.append(stepper)
    timed_steps, start_time = steps[WARMUP_STEPS:], time.perf_counter()
    with ThreadPoolExecutor(stream_count) as pool:
        map_function = pool.map if stream_count > 1 else map
        list(map_function(lambda stepper: stepper.run(timed_steps, lambda: None), steppers))
    return (time.perf_counter() - start_time) / len(timed_steps) / stream_count


def get_trainer_variants(include_compiled: bool) -> TrainerVariants:
    """Return the `Trainer` settings to compare. Its defaults include dynamic padding."""
    tuned = {"optim": "adamw_torch_fused", "bf16": BF16, "logging_nan_inf_filter": False}
    variants: TrainerVariants = {"trainer_default": {}, "trainer_tuned": tuned}
    if include_compiled:
        graphs = {"pad_to": CONFIG.max_length, "torch_compile_mode": "reduce-overhead"}
        variants["trainer_compiled"] = {
            **tuned,
            "torch_compile": True,
            **(graphs if ON_GPU else {}),
        }
    return variants


def time_trainer(
    encoder: Encoder, steps: list[Step], pad_to: int | None = None, **settings: object
) -> float:
    """Return seconds per step of `transformers.Trainer` with the `TrainingArguments` `settings`."""
    dataset = []
    for step in steps:
        labels = iter(step.labels)
        for ids, label_indices in step.windows:
            token_labels = [
                next(labels) if i in label_indices else NO_LABEL for i in range(len(ids))
            ]
            dataset.append({"input_ids": ids, "labels": token_labels})
    end_times = {}

    class SequentialTrainer(transformers.Trainer):
        def _get_train_sampler(self, *_: object) -> torch.utils.data.Sampler:
            return torch.utils.data.SequentialSampler(dataset)

    class TimingCallback(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            if state.global_step in (WARMUP_STEPS, len(steps)):
                synchronize_device()
                end_times[state.global_step] = time.perf_counter()

    arguments = transformers.TrainingArguments(
        encoder.spec.id, per_device_train_batch_size=CONFIG.batch_size, max_steps=len(steps),
        save_strategy="no", report_to="none", disable_tqdm=True, use_cpu=not ON_GPU, **settings,
    )  # fmt: skip
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        encoder.spec.id, num_labels=len(TASK.labels)
    )
    collator = transformers.DataCollatorForTokenClassification(
        encoder.tokenizer, pad_to_multiple_of=pad_to
    )
    with redirect_stdout(sys.stderr):
        SequentialTrainer(model, arguments, collator, dataset, callbacks=[TimingCallback()]).train()
    return (end_times[len(steps)] - end_times[WARMUP_STEPS]) / (len(steps) - WARMUP_STEPS)


def estimate_lower_bound(encoder: Encoder, subword_count: float) -> float:
    """Return the seconds of a step's matrix products at the throughput of one large product."""
    size, dtype = 8192 if ON_GPU else 2048, torch.bfloat16 if BF16 else torch.float32
    matrix = torch.randn(size, size, device=DEVICE, dtype=dtype)
    durations = []
    for _ in range(6):
        synchronize_device()
        start_time = time.perf_counter()
        matrix @ matrix
        synchronize_device()
        durations.append(time.perf_counter() - start_time)
    weight_count = 12 * encoder.config.num_hidden_layers * encoder.config.hidden_size**2
    return 6 * weight_count * subword_count * min(durations) / (2 * size**3)


def time_inference(encoder: Encoder, shape: str, sentence_count: int) -> float:
    """Return seconds per subword of `Classifier.predict`, over `INFERENCE_PASSES` of one split."""
    classifier = Classifier(encoder, TASK)
    warmup, sentences = (
        [example.words for example in generate_sentences(count, shape, seed)]
        for seed, count in enumerate([sentence_count // 4, sentence_count], start=1)
    )
    classifier.predict(warmup, CONFIG)
    start_time = time.perf_counter()
    for _ in range(INFERENCE_PASSES):
        classifier.predict(sentences, CONFIG)
    seconds = (time.perf_counter() - start_time) / INFERENCE_PASSES
    return seconds / sum(len(window.ids) for window in classifier.build_windows(sentences, CONFIG))


def measure_shape(shape: str, step_count: int, variants: TrainerVariants) -> dict[str, float]:
    """Time `step_count` steps of langscout and of each of `variants`, for one of `SHAPES`."""
    with TemporaryDirectory() as directory:
        save_encoder(Path(directory), shape)
        encoder = Encoder(EncoderSpec(directory, "main"))
        steps = build_steps(encoder, shape, WARMUP_STEPS + step_count)
        lengths = [len(window.ids) for step in steps[WARMUP_STEPS:] for window in step.windows]
        results = {"subwords": sum(lengths) / step_count}
        results["floor"] = estimate_lower_bound(encoder, results["subwords"])
        results["langscout"] = time_langscout(encoder, steps)
        if encoder.graphs:
            results["langscout_3_lanes"] = time_langscout(encoder, steps, stream_count=3)
        results["inference_a_subword"] = time_inference(encoder, shape, 1000 if ON_GPU else 64)
        for name, settings in variants.items():
            gc.collect()
            results[name] = time_trainer(encoder, steps, **settings)
    return results


def get_amortised_step(results: dict[str, float]) -> float:
    """Return langscout's seconds per step in a study, from the results of `measure_shape`."""
    return results.get("langscout_3_lanes", results["langscout"])


def project_paper_minutes(results: dict[str, float]) -> float:
    """Return one encoder's minutes in the `paper` preset, from the results of `measure_shape`."""
    training_seconds = PAPER_TRAINING_SUBWORDS / results["subwords"] * get_amortised_step(results)
    return (training_seconds + PAPER_INFERENCE_SUBWORDS * results["inference_a_subword"]) / 60


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--shape", choices=SHAPES, default="base")
    parser.add_argument("--steps", type=int, default=100 if ON_GPU else 4, help="timed steps")
    parser.add_argument(
        "--compile",
        action=BooleanOptionalAction,
        default=ON_GPU,
        help="also time Trainer with torch.compile (default: on a GPU)",
    )
    parser.add_argument("--paper", action="store_true", help="project the `paper` preset's time")
    options = parser.parse_args()
    if options.paper:
        shapes = {shape: measure_shape(shape, options.steps, {}) for shape in PAPER_SHAPES}
        results = {f"{shape}_{k}": x for shape in shapes for k, x in shapes[shape].items()}
        results["paper_minutes"] = sum(map(project_paper_minutes, shapes.values()))
    else:
        variants = get_trainer_variants(options.compile)
        results = measure_shape(options.shape, options.steps, variants)
        results["trainer_best"] = min(results[name] for name in variants)
        for peer in "default", "best":
            results[f"times_{peer}"] = results[f"trainer_{peer}"] / results["langscout"]
        results["times_best_amortised"] = results["trainer_best"] / get_amortised_step(results)
        results["saving_from_one_finetune_a_source"] = PAPER_TRANSFERS / PAPER_FINETUNES
    report = {**{name: float(f"{x:.4g}") for name, x in results.items()}, **describe_machine()}
    print(json.dumps(report) if options.json else "\n".join(f"{k}: {x}" for k, x in report.items()))


if __name__ == "__main__":
    main()
