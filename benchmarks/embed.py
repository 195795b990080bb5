"""Time sentence embedding with sentence-transformers and with langscout.

python benchmarks/embed.py
"""

import json
import time
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sentence_transformers import SentenceTransformer
from workload import DEVICE, SHAPES, describe_machine, generate_sentences, save_encoder

from langscout.core.types import EncoderSpec
from langscout.engine.embed import Embedder
from langscout.engine.encoder import Encoder
from langscout.engine.hardware import uses_bf16


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--json", action="store_true", help="the output is always JSON")
    parser.add_argument("--shape", choices=SHAPES, default="base")
    parser.add_argument("--sentences", type=int, default=10_000 if DEVICE.type == "cuda" else 256)
    options = parser.parse_args()
    count = options.sentences
    warmup_texts, texts = (
        [" ".join(e.words) for e in generate_sentences(size, options.shape, seed)]
        for seed, size in enumerate([max(count // 16, 1), count])
    )
    seconds, vectors = {}, {}

    def measure_embedder(name: str, embed: Callable[[list[str]], np.ndarray]) -> None:
        embed(warmup_texts)
        start_time = time.perf_counter()
        vectors[name] = embed(texts)
        seconds[name] = round(time.perf_counter() - start_time, 3)

    with TemporaryDirectory() as directory:
        save_encoder(Path(directory), options.shape)
        embedder = Embedder(Encoder(EncoderSpec(directory, "main")))
        measure_embedder("langscout", lambda texts: embedder.embed(texts)[-1])
        peer = SentenceTransformer(directory, device=DEVICE.type)
        measure_embedder("peer_default", partial(peer.encode, normalize_embeddings=True))
        peer = peer.bfloat16() if uses_bf16(DEVICE, "auto") else peer
        for size in (128, 512) if DEVICE.type == "cuda" else (16,):
            measure_embedder(
                f"peer_{size}", partial(peer.encode, normalize_embeddings=True, batch_size=size)
            )
    seconds["peer_best"] = min(x for name, x in seconds.items() if name != "langscout")
    difference = float(np.abs(vectors["langscout"] - vectors["peer_default"]).max())
    print(
        json.dumps({"sentences": count, **seconds, "difference": difference, **describe_machine()})
    )


if __name__ == "__main__":
    main()
