"""The benchmarks' inputs: random weights of real shapes, and real sentence lengths.

It requires only torch and transformers, so that it also runs on a GPU machine with no network.
"""

import platform
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from langscout.core.types import Example, Task
from langscout.engine.hardware import select_device, uses_bf16

SHAPES = {  # layer count, hidden size, head count, vocabulary size
    "base": (12, 768, 12, 250_002),  # XLM-R-base and Serengeti
    "afriberta": (10, 768, 6, 70_006),
    "large": (24, 1024, 16, 250_002),  # AfroXLM-R
    "small": (4, 256, 4, 6000),
    "tiny": (2, 32, 4, 1000),
}
# Under XLM-R's tokenizer, with the special tokens: 32 evenly spaced quantiles of the sentence
# lengths in MasakhaNER 2.0's Swahili training split.
SENTENCE_LENGTHS = [
    11, 15, 18, 21, 23, 25, 26, 28, 29, 31, 32, 34, 35, 36, 38, 39,
    41, 42, 44, 45, 46, 48, 50, 52, 54, 56, 59, 62, 66, 71, 78, 93,
]  # fmt: skip
USED_VOCABULARY_SIZE = 6000  # a real source uses 2,700 to 7,900 subwords
TASK = Task("ner", "token", tuple("ABCDEFGHI"))
DEVICE = select_device()
BF16 = uses_bf16(DEVICE, "auto")


def save_encoder(directory: Path, shape: str) -> None:
    """Save an XLM-R with random weights and the dimensions `SHAPES[shape]` to `directory`.

    Its subwords are `w4`, `w5` and so on. `w4-w5` is one word of two subwords.
    """
    layer_count, hidden_size, head_count, vocabulary_size = SHAPES[shape]
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    used_count = min(vocabulary_size, USED_VOCABULARY_SIZE)
    tokens = [*special.values(), *(f"w{index}" for index in range(4, used_count))]
    tokenizer = Tokenizer(models.WordLevel({token: i for i, token in enumerate(tokens)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.CharDelimiterSplit("-")]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, model_max_length=512, **special
    ).save_pretrained(directory)
    config = transformers.XLMRobertaConfig(
        vocab_size=vocabulary_size, hidden_size=hidden_size, num_hidden_layers=layer_count,
        num_attention_heads=head_count, intermediate_size=4 * hidden_size,
        max_position_embeddings=514, type_vocab_size=1,
    )  # fmt: skip
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with DEVICE:  # a GPU initializes the weights much faster
        transformers.XLMRobertaModel(config).save_pretrained(directory)


def generate_sentences(count: int, shape: str, seed: int = 0) -> list[Example]:
    """Return `count` sentences of `SENTENCE_LENGTHS` with random words and labels."""
    rng, used_count = random.Random(seed), min(SHAPES[shape][3], USED_VOCABULARY_SIZE)
    lengths = [SENTENCE_LENGTHS[index % len(SENTENCE_LENGTHS)] for index in range(count)]
    rng.shuffle(lengths)
    examples = []
    for length in lengths:
        subwords = [f"w{rng.randrange(4, used_count)}" for _ in range(length - 2)]
        words = "".join(rng.choices(" -", (6, 4))[0] + x for x in subwords)[1:].split()
        examples.append(Example(tuple(words), tuple(rng.choices(TASK.labels, k=len(words)))))
    return examples


def synchronize_device() -> None:
    """Wait until the GPU, if one is used, has finished its queued work."""
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()


def describe_machine() -> dict[str, object]:
    """Return the hardware and library versions to report beside a measurement."""
    name = torch.cuda.get_device_name() if DEVICE.type == "cuda" else platform.machine()
    versions = {"torch": torch.__version__, "transformers": transformers.__version__}
    return {"device": name, "threads": torch.get_num_threads(), "bf16": BF16, **versions}
