"""Transfer matrices at the paper's recipe, on whole splits, without DVC.

python benchmarks/transfer.py --bundle BUNDLE.json.xz --encoder DIR --results FILE --workers 4
"""

from argparse import ArgumentParser, RawTextHelpFormatter

from bundle import TRANSFER_LANGUAGES, Bundle, build_bundle, read_bundle
from runs import Record, add_run_options, load_classifier, require_finished, run_pending

from langscout.core.metrics import get_scorer, is_collapsed
from langscout.core.types import Source, TrainConfig
from langscout.engine.finetune import finetune


def measure_transfer(bundle: Bundle, encoder: str, run: Record) -> Record:
    """Fine-tune on `run["source"]`, and score the model on the test split of each language."""
    task, config = bundle.get_task(run["task"]), TrainConfig()
    classifier, scorer = load_classifier(encoder, task), get_scorer(task)
    source = Source(*(bundle.get_split(task.name, run["source"], x) for x in ("train", "dev")))
    history, predicted = finetune(classifier, [source], config, run["seed"], scorer)
    scores = {}
    for target in bundle.list_languages(task.name):
        words, gold = zip(*bundle.get_split(task.name, target, "test"), strict=True)
        scores[target] = scorer(gold, classifier.predict(words, config))
    collapsed = is_collapsed([example.labels for example in source.dev], predicted)
    return {
        "scores": scores,
        "flag": "nan_loss" if history.diverged else "collapsed" if collapsed else "",
        "steps": len(history.losses),
        "train_sentences": len(source.train),
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    parser.add_argument(
        "--tasks", nargs="+", default=list(TRANSFER_LANGUAGES), choices=TRANSFER_LANGUAGES
    )
    add_run_options(parser)
    options = parser.parse_args()
    languages = {task: TRANSFER_LANGUAGES[task] for task in options.tasks}
    bundle = (
        read_bundle(options.bundle) if options.bundle else build_bundle([], {}, languages, "xlmr")
    )
    runs = [
        {"kind": "transfer", "task": task, "source": source, "seed": options.seed}
        for task in options.tasks
        for source in bundle.list_languages(task)
    ]
    records = run_pending(options, runs, lambda run: measure_transfer(bundle, options.encoder, run))
    for task in languages:
        scores = {x["source"]: x["scores"][x["source"]] for x in records if x["task"] == task}
        print(
            f"{task}, in-language: "
            + ", ".join(f"{x} {100 * scores[x]:.1f}" for x in sorted(scores))
        )
    require_finished(records, runs)


if __name__ == "__main__":
    main()
