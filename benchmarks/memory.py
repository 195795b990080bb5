"""Peak process memory after each of several consecutive fine-tunes of one encoder."""

import json
import resource
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from workload import SHAPES, TASK, describe_machine, generate_sentences, save_encoder

from langscout.core.types import EncoderSpec, Source, TrainConfig
from langscout.engine.classifier import Classifier
from langscout.engine.encoder import Encoder
from langscout.engine.finetune import finetune


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="small")
    parser.add_argument("--sources", type=int, default=12)
    parser.add_argument("--steps", type=int, default=30)
    options = parser.parse_args()
    config, peaks_mb = TrainConfig(epochs=1), []
    with TemporaryDirectory() as directory:
        save_encoder(Path(directory), options.shape)
        classifier = Classifier(Encoder(EncoderSpec(directory, "")), TASK)
        for seed in range(options.sources):
            train = generate_sentences(options.steps * config.batch_size, options.shape, seed)
            finetune(classifier, [Source(train, train[:32])], config, seed, lambda *_: 0.0)
            peaks_mb.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000)
    print(json.dumps({**describe_machine(), "shape": options.shape, "peak_mb": peaks_mb}))


if __name__ == "__main__":
    main()
