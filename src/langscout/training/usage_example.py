"""The usage section of a model card: plain `transformers` code that reproduces `predict`."""

from langscout.core.types import Task

_INTRODUCTION = """\
`langscout predict DIRECTORY FILE` labels a file. Without langscout, this code gives the same
labels for long texts too. Run it in the model's directory, or change `directory`.
"""

_SETUP = """\
import unicodedata

{imports}import torch
from transformers import {model_class}, AutoTokenizer

directory = "."
tokenizer = AutoTokenizer.from_pretrained(directory)
model = {model_class}.from_pretrained(directory)
labels = [model.config.id2label[index] for index in range(model.config.num_labels)]
first_id, *last_ids = tokenizer("").input_ids  # the special tokens
window_size = model.config.langscout_max_length - 1 - len(last_ids)  # as in training


def tokenize(text):
    ids = tokenizer(unicodedata.normalize("NFC", text), add_special_tokens=False).input_ids
    return ids or [tokenizer.unk_token_id]


@torch.no_grad()
def compute_probabilities(ids):
    return model(torch.tensor([[first_id, *ids, *last_ids]])).logits[0].softmax(-1)
"""

_CLASSIFY = '''\
def label_text(text):
    """Average the probabilities of windows of near-equal length."""
    ids = tokenize(text.strip())
    window_count = -(-len(ids) // window_size)
    size = -(-len(ids) // window_count)
    windows = [ids[start : start + size] for start in range(0, len(ids), size)]
    return labels[sum(map(compute_probabilities, windows)).argmax()]
'''

_CLASSIFY_WORDS = r'''
SENTENCE = regex.compile(r"\S.*?(?:\.\s+(?![\s\p{Ll}])|[!?]\s+|$)", regex.MULTILINE)
APOSTROPHE = r"['\u2018\u2019]"
WORD = regex.compile(
    rf"{APOSTROPHE}?\w+(?:(?:{APOSTROPHE}|(?<=\d)[.,:](?=\d))\w+)*{APOSTROPHE}?|\.{{2,}}|\S"
)


def classify_words(words):
    """Return [words, labels], from each word's first subword. Windows end between words."""
    windows = [([], [])]
    for word in words:
        word_ids = tokenize(word[0])[:window_size]
        if len(windows[-1][0]) + len(word_ids) > window_size:
            windows.append(([], []))
        ids, first_indices = windows[-1]
        first_indices.append(len(ids) + 1)
        ids += word_ids
    return torch.cat([compute_probabilities(ids)[indices] for ids, indices in windows])
'''.lstrip()

_TAG_WORDS = '''\
def label_text(text):
    """Return each word with its label."""
    pairs = []
    for sentence in SENTENCE.finditer(text):
        words = list(WORD.finditer(text, *sentence.span()))
        best = classify_words(words).argmax(-1)
        pairs += [(word[0], labels[index]) for word, index in zip(words, best)]
    return pairs
'''

_FIND_ENTITIES = '''\
def decode(probabilities):
    """Return the most probable tags in which I-X only follows B-X or I-X (Viterbi)."""
    paths = [(0.0, ["O"])]
    for row in probabilities.clamp(min=1e-30).log().tolist():
        paths = [
            max((total + value, [*tags, label]) for total, tags in allowed)
            for label, value in zip(labels, row)
            if (allowed := [p for p in paths if label[0] != "I" or p[1][-1][2:] == label[2:]])
        ]
    return max(paths)[1][1:]


def label_text(text):
    """Return the entities, with character offsets into `text`."""
    entities = []
    for sentence in SENTENCE.finditer(text):
        words = list(WORD.finditer(text, *sentence.span()))
        for word, tag in zip(words, decode(classify_words(words))):
            if tag.startswith("B-"):
                entities.append({"start": word.start(), "label": tag[2:]})
            if tag != "O":
                entities[-1].update(end=word.end(), text=text[entities[-1]["start"] : word.end()])
    return entities
'''

_SEGMENTATION_NOTE = """\
The two patterns suit scripts with spaces. `langscout predict` also segments abbreviations,
quotations, URLs, Ge'ez, Chinese, Thai and Khmer. `pipeline("token-classification")` works too:
pass `aggregation_strategy="first"`, and `stride=32` so that it does not stop at the encoder's
length limit. It segments and decodes differently, so its labels can differ.
"""


def render_usage_example(task: Task) -> str:
    """Return Markdown with one Python block, which defines `label_text(text)` and calls it."""
    if task.kind == "sentence":
        setup = _SETUP.format(imports="", model_class="AutoModelForSequenceClassification")
        blocks, note = [setup, _CLASSIFY], ""
    else:
        setup = _SETUP.format(
            imports="import regex\n", model_class="AutoModelForTokenClassification"
        )
        blocks = [setup, _CLASSIFY_WORDS, _FIND_ENTITIES if task.kind == "span" else _TAG_WORDS]
        note = f"\n{_SEGMENTATION_NOTE}"
    code = "\n\n".join([*blocks, 'print(label_text("Amina anaishi Kano."))\n'])
    return f"{_INTRODUCTION}\n```python\n{code}```\n{note}"
