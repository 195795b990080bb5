"""The engine against a reference: a plain transformers loop over padded batches."""

import shutil
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest
import torch
import transformers

from langscout.core.metrics import get_scorer
from langscout.core.types import Source
from langscout.engine import attention, checkpoint, packing
from langscout.engine.embed import Embedder
from langscout.engine.finetune import finetune
from langscout.engine.sampling import draw_epochs
from langscout.errors import UserError
from tests.support.encoders import SYLLABLES, TASKS, generate_examples
from tests.support.training import DETERMINISTIC_CONFIG as CONFIG
from tests.support.training import DEVICES, create_increasing_scorer, load_classifier, load_encoder

ARCHITECTURES = [*packing.ARCHITECTURES, "electra"]  # ELECTRA takes padded batches
TASK = TASKS["token"]
SCORER = get_scorer(TASK)


def build_reference_batch(tokenizer, task, examples):
    if task.kind == "sentence":
        inputs = tokenizer([e.words[0] for e in examples], padding=True, return_tensors="pt")
        return inputs, torch.tensor([task.labels.index(e.labels[0]) for e in examples])
    words = [list(e.words) for e in examples]
    inputs = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
    labels = torch.full(inputs["input_ids"].shape, -100)
    for row, example in enumerate(examples):
        for word_index, label in enumerate(example.labels):
            labels[row, inputs.word_ids(row).index(word_index)] = task.labels.index(label)
    return inputs, labels


def predict_with_reference(model, tokenizer, task, examples):
    inputs, labels = build_reference_batch(tokenizer, task, examples)
    predictions = model.eval()(**inputs).logits.argmax(-1).reshape(len(examples), -1)
    masks = labels.reshape(len(examples), -1) != -100
    rows = zip(predictions, masks, strict=True)
    return [[task.labels[index] for index in row[mask]] for row, mask in rows]


def train_reference(directory, task, head_state, examples, config, seed):
    auto_class = transformers.AutoModelForTokenClassification
    if task.kind == "sentence":
        auto_class = transformers.AutoModelForSequenceClassification
    model = auto_class.from_pretrained(directory, num_labels=len(task.labels)).eval()  # no dropout
    model.load_state_dict(head_state, strict=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory, add_prefix_space=True)
    groups = [{"params": [], "weight_decay": rate} for rate in (config.weight_decay, 0)]
    for name, parameter in model.named_parameters():
        groups["bias" in name or "norm" in name.lower()]["params"].append(parameter)
    optimizer = torch.optim.AdamW(groups, lr=config.learning_rate)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 2, 20)
    losses = []
    for order in islice(draw_epochs([len(examples)], [1], seed), config.epochs):
        for start in range(0, len(order), config.batch_size):
            batch = [examples[index] for index in order[start : start + config.batch_size]]
            inputs, labels = build_reference_batch(tokenizer, task, batch)
            loss = model(**inputs, labels=labels).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            losses.append(loss.item())
    return model, tokenizer, losses


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("weight_decay", [0.0, 0.5])
@pytest.mark.parametrize("kind", TASKS)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_twenty_steps_match_reference(encoder_directory, architecture, kind, weight_decay, device):
    directory, task = encoder_directory(architecture), TASKS[kind]
    config = replace(CONFIG, weight_decay=weight_decay)
    train = generate_examples(task, 39, 1, SYLLABLES[:25])
    test = generate_examples(task, 30, 2)  # uses embedding rows that training does not
    classifier = load_classifier(directory, task, device)
    classifier.reset(classifier.build_windows([e.words for e in train], config), seed=7)
    head_state = {
        n: w.cpu().clone() for n, w in classifier.get_full_weights().items() if "classifier" in n
    }
    sources = [Source(train, train[:3])]
    history, _ = finetune(classifier, sources, config, 7, create_increasing_scorer())
    model, tokenizer, expected_losses = train_reference(
        directory, task, head_state, train, config, 7
    )

    assert len(expected_losses) == 20
    assert history.losses == pytest.approx(expected_losses, abs=1e-5)
    weights = {name: value.cpu() for name, value in classifier.get_full_weights().items()}
    # Twenty steps change a weight by up to 1e-2.
    torch.testing.assert_close(weights, model.state_dict(), atol=2e-5, rtol=0)
    predictions = classifier.predict([e.words for e in test], config)
    assert predictions == predict_with_reference(model, tokenizer, task, test)


def test_padded_attention_trains_like_grouped_attention(encoder_directory, monkeypatch):
    train = generate_examples(TASK, 16, 1)
    classifier = load_classifier(encoder_directory("xlm-roberta"), TASK)
    grouped, _ = finetune(classifier, [Source(train, train)], CONFIG, 0, SCORER)
    monkeypatch.setattr(attention, "compute_grouped_attention", attention.compute_padded_attention)
    padded, _ = finetune(classifier, [Source(train, train)], CONFIG, 0, SCORER)
    assert padded.losses == pytest.approx(grouped.losses, abs=1e-6)


def test_checkpoint_depends_only_on_data_and_seed(encoder_directory, tmp_path):
    config = replace(CONFIG, dropout=0.1)
    classifier = load_classifier(encoder_directory("bert"), TASK)
    checkpoints = []
    for data_seed, seed in [(1, 0), (2, 0), (1, 0), (1, 1)]:
        train = generate_examples(TASK, 12, data_seed)
        finetune(classifier, [Source(train, train)], config, seed, SCORER)
        checkpoint.save_checkpoint(classifier, config, tmp_path / "checkpoint")
        checkpoints.append((tmp_path / "checkpoint").read_bytes())
    assert checkpoints[0] == checkpoints[2]
    assert len(set(checkpoints)) == 3


@pytest.mark.parametrize("device", DEVICES)
def test_bf16_training_converges_and_keeps_float32_weights(encoder_directory, device):
    config = replace(CONFIG, precision="bfloat16", learning_rate=1e-2, batch_size=16, epochs=5)
    classifier = load_classifier(encoder_directory("bert"), TASK, device)
    source = Source(generate_examples(TASK, 96, 1), generate_examples(TASK, 20, 2))
    history, _ = finetune(classifier, [source], config, 0, SCORER)
    assert max(history.dev_scores) > 0.9
    assert {p.dtype for p in classifier.model.parameters()} == {torch.float32}


def test_early_stopping_restores_best_epoch(encoder_directory):
    config = replace(CONFIG, epochs=10, patience=3, weight_decay=0.1)
    train = generate_examples(TASK, 8, 1)
    classifier = load_classifier(encoder_directory("bert"), TASK)
    epoch_states, scores = [], iter([0.2, 0.6, 0.5, 0.4, 0.55, 0.9])

    def record_state_and_score(gold, predicted):
        epoch_states.append(classifier.copy_state())
        return next(scores)

    history, _ = finetune(classifier, [Source(train, train)], config, 0, record_state_and_score)
    assert (history.dev_scores, history.best_epoch) == ([0.2, 0.6, 0.5, 0.4, 0.55], 2)
    torch.testing.assert_close(classifier.get_state(), epoch_states[1], atol=0, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
def test_divergence_stops_only_the_current_finetune(encoder_directory, device):
    sources = [Source(generate_examples(TASK, 16, 1), generate_examples(TASK, 4, 2))]
    classifier = load_classifier(encoder_directory("bert"), TASK, device)
    diverging_config = replace(CONFIG, learning_rate=1e30, epochs=5)
    history, _ = finetune(classifier, sources, diverging_config, 0, SCORER)
    assert history.diverged
    assert len(history.losses) == 4
    assert not finetune(classifier, sources, CONFIG, 0, SCORER)[0].diverged


def test_draw_epochs_samples_sources_by_weight():
    epoch = next(draw_epochs([10, 30], [3, 1], seed=0))
    assert Counter(index for index in epoch if index < 10) == dict.fromkeys(range(10), 3)


def test_draw_epochs_exhausts_a_source_before_repeating():
    first, second = islice(draw_epochs([10, 30], [3, 1], seed=0), 2)
    assert len({index for index in first + second if index >= 10}) == 20


def test_draw_epochs_permutes_a_single_source():
    assert sorted(next(draw_epochs([7], [1], seed=0))) == list(range(7))


def test_load_checkpoint_restores_weights_and_config(encoder_directory, tmp_path):
    config = replace(CONFIG, weight_decay=0.5)
    train = generate_examples(TASK, 16, 1, SYLLABLES[:10])
    trained, restored = (load_classifier(encoder_directory("xlm-roberta"), TASK) for _ in range(2))
    finetune(trained, [Source(train, train)], config, 0, SCORER)
    checkpoint.save_checkpoint(trained, config, tmp_path / "checkpoint")
    assert checkpoint.load_checkpoint(restored, tmp_path / "checkpoint") == config
    expected = trained.get_full_weights()
    torch.testing.assert_close(restored.get_full_weights(), expected, atol=0, rtol=0)


def test_load_checkpoint_rejects_truncated_file(encoder_directory, tmp_path):
    classifier, path = load_classifier(encoder_directory("bert"), TASK), tmp_path / "checkpoint"
    classifier.reset(classifier.build_windows([["bada"]], CONFIG), 0)
    checkpoint.save_checkpoint(classifier, CONFIG, path)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(UserError, match="not a langscout checkpoint"):
        checkpoint.load_checkpoint(classifier, path)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_embeddings_match_masked_means(encoder_directory, architecture, device):
    directory = encoder_directory(architecture)
    texts = [e.words[0] for e in generate_examples(TASKS["sentence"], 120, 3)]
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory, add_prefix_space=True)
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    output = transformers.AutoModel.from_pretrained(directory)(**inputs, output_hidden_states=True)
    mask = inputs["attention_mask"][..., None]
    means = (torch.stack(output.hidden_states) * mask).sum(2) / mask.sum(1)
    expected = (means / means.norm(dim=-1, keepdim=True)).detach().numpy()
    actual = Embedder(load_encoder(directory, device)).embed(texts, "float32")
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("name", ["afriberta", "afroxlmr", "serengeti"])
def test_paper_encoder_layouts_tokenize_like_xlm_roberta(encoder_directory, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder_directory("xlm-roberta"))
    builder = load_encoder(encoder_directory(name)).window_builder
    (window,) = builder.build_sentence_windows(["Bada kimo"], 128)
    assert window.ids == tokenizer("Bada kimo")["input_ids"]


@pytest.mark.parametrize("name", ["afriberta", "afroxlmr", "serengeti"])
def test_paper_encoder_layouts_embed_text_beyond_position_limit(encoder_directory, name):
    assert np.isfinite(Embedder(load_encoder(encoder_directory(name))).embed(["ba " * 1000])).all()


def test_encoder_rejects_pickled_objects_in_weights_file(encoder_directory, tmp_path):
    directory = shutil.copytree(encoder_directory("afriberta"), tmp_path / "encoder")
    torch.save({"extra": Fraction(1, 2)}, directory / "pytorch_model.bin")
    with pytest.raises(UserError, match="than tensors"):
        load_classifier(directory, TASK)


def test_serengeti_fixture_fails_with_plain_auto_tokenizer(encoder_directory):
    with pytest.raises(TypeError):
        transformers.AutoTokenizer.from_pretrained(encoder_directory("serengeti"))
