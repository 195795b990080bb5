"""Tiny encoders with random weights, saved in the layout of a Hub repository."""

import io
import json
import random

import sentencepiece
import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from langscout.core.types import Example, Task

SYLLABLES = [c + v for c in "bdgklmnstwz" for v in "aeiou"]
LETTERS = "abcdefghijklmnopqrstuvwxyzọẹ\u0300\u0301"
# EuroBERT's pre-tokenizer pattern, which is Llama 3's.
LLAMA_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TASKS = {
    "token": Task("tags", "token", ("A", "B", "C")),
    "sentence": Task("mood", "sentence", ("A", "B", "C")),
}


def generate_examples(task, count, seed, syllables=SYLLABLES):
    """Return `count` sentences whose labels are a function of each word's first letter."""
    rng = random.Random(seed)
    examples = []
    for _ in range(count):
        words = [
            "".join(rng.choices(syllables, k=rng.randint(1, 3))) for _ in range(rng.randint(2, 9))
        ]
        labels = [task.labels[ord(word[0]) % len(task.labels)] for word in words]
        if task.kind == "sentence":
            words, labels = [" ".join(words)], labels[:1]
        examples.append(Example(tuple(words), tuple(labels)))
    return examples


def train_sentencepiece_model():
    lines = [e.words[0] for e in generate_examples(TASKS["sentence"], 300, 0)]
    lines += [LETTERS, LETTERS.upper(), "0123456789.,!?"]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, vocab_size=200, character_coverage=1.0,
        minloglevel=2, num_threads=1, hard_vocab_limit=False,
    )  # fmt: skip
    return model.getvalue()


def save_encoder(
    directory, model_type, layers=2, heads=4, hidden=32, auto_class=transformers.AutoModel
):
    """Save a tokenizer and a randomly initialized `auto_class` model; return `directory`."""
    directory.mkdir(parents=True)
    if model_type == "xlm-roberta":
        (directory / "sentencepiece.bpe.model").write_bytes(train_sentencepiece_model())
        tokenizer = transformers.XLMRobertaTokenizer.from_pretrained(directory)
    elif model_type == "roberta":
        tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *LETTERS, *SYLLABLES]
        tokenizer = transformers.RobertaTokenizer(
            vocab={p: i for i, p in enumerate(tokens)}, merges=[tuple(s) for s in SYLLABLES]
        )
    else:
        stems = [*LETTERS, *LETTERS[:26].upper(), *"0123456789.,!?", *SYLLABLES]
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *stems, *("##" + p for p in stems)]
        tokenizer_class = (
            transformers.DistilBertTokenizer
            if model_type == "distilbert"
            else transformers.BertTokenizer
        )
        tokenizer = tokenizer_class(vocab={p: i for i, p in enumerate(tokens)}, do_lower_case=False)
    tokenizer.save_pretrained(directory)
    ffn_size = {"hidden_dim" if model_type == "distilbert" else "intermediate_size": 2 * hidden}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(tokenizer), hidden_size=hidden, num_hidden_layers=layers,
        num_attention_heads=heads, max_position_embeddings=130, pad_token_id=tokenizer.pad_token_id,
        **ffn_size,
    )  # fmt: skip
    torch.manual_seed(0)
    auto_class.from_config(config).save_pretrained(directory)
    return directory


def save_masked_lm(directory):
    """Save an XLM-R together with its masked-language-model head."""
    return save_encoder(directory, "xlm-roberta", auto_class=transformers.AutoModelForMaskedLM)


def save_afriberta(directory):
    """Save six heads, only a SentencePiece model, no model_max_length and no safetensors file."""
    save_encoder(directory, "xlm-roberta", heads=6, hidden=36)
    model = transformers.AutoModel.from_pretrained(directory)
    torch.save(model.state_dict(), directory / "pytorch_model.bin")
    for name in ("tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        (directory / name).unlink()
    return directory


def save_afroxlmr(directory):
    """Save an XLM-R with more layers and a larger hidden size than the default."""
    return save_encoder(directory, "xlm-roberta", layers=3, heads=8, hidden=48)


def save_serengeti(directory):
    """Save a mask token in the legacy format, which transformers 5 rejects."""
    save_encoder(directory, "xlm-roberta")
    settings = json.loads((directory / "tokenizer_config.json").read_text())
    settings["mask_token"] = {
        "content": "<mask>", "lstrip": True, "rstrip": False, "single_word": False,
    }  # fmt: skip
    (directory / "tokenizer_config.json").write_text(json.dumps(settings))
    return directory


def train_byte_level_tokenizer(split_first=False):
    """Return a generic byte-level BPE tokenizer with no unknown token and no prefix space."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    if split_first:
        backend.pre_tokenizer = pre_tokenizers.Sequence([
            pre_tokenizers.Split(Regex(LLAMA_PATTERN), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ])  # fmt: skip
    special_tokens = {f"{name}_token": f"<{name}>" for name in ("pad", "bos", "eos", "mask")}
    trainer = trainers.BpeTrainer(
        vocab_size=400, special_tokens=list(special_tokens.values()), show_progress=False,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    )  # fmt: skip
    lines = [example.words[0] for example in generate_examples(TASKS["sentence"], 300, 0)]
    backend.train_from_iterator(lines, trainer)
    backend.decoder = decoders.ByteLevel()
    backend.post_processor = processors.TemplateProcessing(
        "<bos> $A <eos>", special_tokens=[("<bos>", 1), ("<eos>", 2)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, model_input_names=["input_ids", "attention_mask"],
        **special_tokens,
    )  # fmt: skip


def save_byte_level_encoder(directory, model_type, split_first=False, **settings):
    """Save a masked language model of three layers with a generic byte-level tokenizer."""
    tokenizer = train_byte_level_tokenizer(split_first)
    tokenizer.save_pretrained(directory)
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(tokenizer), hidden_size=32, intermediate_size=64,
        num_hidden_layers=3, num_attention_heads=4, max_position_embeddings=130,
        pad_token_id=0, bos_token_id=1, eos_token_id=2, **settings,
    )  # fmt: skip
    torch.manual_seed(0)
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(directory)
    return directory


def save_modernbert(directory):
    """Save a pre-norm encoder whose classifiers reuse the layers of its pretrained head."""
    return save_byte_level_encoder(directory, "modernbert", cls_token_id=1, sep_token_id=2)


def save_eurobert(directory):
    """Save a pre-norm encoder that has no `nn.Dropout` module."""
    return save_byte_level_encoder(directory, "eurobert", split_first=True, mask_token_id=3)


def save_mdeberta(directory):
    """Save a DeBERTa-v2 with relative attention and a SentencePiece tokenizer."""
    directory.mkdir(parents=True)
    processor = sentencepiece.SentencePieceProcessor(model_proto=train_sentencepiece_model())
    pieces = [(processor.id_to_piece(i), processor.get_score(i)) for i in range(3, len(processor))]
    special_tokens = [(token, 0.0) for token in ("[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]")]
    tokenizer = transformers.DebertaV2Tokenizer(vocab=special_tokens + pieces)
    tokenizer.save_pretrained(directory)
    config = transformers.DebertaV2Config(
        vocab_size=len(tokenizer), hidden_size=32, intermediate_size=64, num_hidden_layers=3,
        num_attention_heads=4, max_position_embeddings=130, relative_attention=True,
        position_buckets=16, pos_att_type=["p2c", "c2p"], position_biased_input=False,
        share_att_key=True, norm_rel_ebd="layer_norm",
    )  # fmt: skip
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    return directory
