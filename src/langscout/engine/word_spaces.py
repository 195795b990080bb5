"""Make a tokenizer give the same ids for separate words as for their joined text. No torch.

Byte-level BPE encodes a space as part of the following word. transformers ignores
`add_prefix_space` for a tokenizer that is defined only by its tokenizer.json, so words that are
tokenized separately would lose their spaces.
"""

from tokenizers import Tokenizer, pre_tokenizers


def loses_word_spaces(tokenizer: Tokenizer) -> bool:
    """Return whether a word is encoded differently on its own than after a space.

    Only normalization and pre-tokenization are compared, so the vocabulary does not matter.
    """
    joined, first, second = (_preprocess_text(tokenizer, text) for text in ("a b", "a", "b"))
    return joined != first + second


def add_word_spaces(tokenizer: Tokenizer) -> None:
    """Prepend a space to every input of `tokenizer`. The change is saved in its tokenizer.json.

    `ByteLevel(add_prefix_space=True)` is not enough: after a `Split` step, as in EuroBERT, it adds
    a space to every piece, including punctuation. `Metaspace` adds one unless the input has one.
    """
    space = "\u2581" if "\u2581" in _normalize_text(tokenizer, "a b") else " "
    steps = [pre_tokenizers.Metaspace(space, prepend_scheme="always", split=False)]
    if tokenizer.pre_tokenizer is not None:
        steps.append(tokenizer.pre_tokenizer)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)


def _normalize_text(tokenizer: Tokenizer, text: str) -> str:
    return text if tokenizer.normalizer is None else str(tokenizer.normalizer.normalize_str(text))


def _preprocess_text(tokenizer: Tokenizer, text: str) -> str:
    """Return the characters that the subword model receives for `text`."""
    text = _normalize_text(tokenizer, text)
    if tokenizer.pre_tokenizer is None:
        return text
    return "".join(piece for piece, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text))
