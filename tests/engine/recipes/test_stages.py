"""Each stage on a tiny encoder."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from langscout.core.metrics import compute_score
from langscout.core.recipes import RecipeData, RecipeSource, Stage
from langscout.core.types import EncoderSpec, Example, Task, TrainConfig
from langscout.engine.classifier import Classifier
from langscout.engine.encoder import Encoder
from langscout.engine.packing import build_batch, compute_label_logits
from langscout.engine.recipes.batches import build_pool, draw_batches
from langscout.engine.recipes.masking import build_language_model
from langscout.engine.recipes.stages import match_label_distribution, run_stage
from langscout.engine.recipes.trainer import StageContext, predict_labels
from langscout.engine.windows import Window
from tests.support.encoders import TASKS, generate_examples

TAGS, MOOD = TASKS["token"], TASKS["sentence"]
NER = Task("ner", "span", ("O", "B-PER", "I-PER", "B-DATE", "I-DATE"))
SOURCE_STAGE = Stage("source", 60, 0.01, 256)


@pytest.fixture(scope="module")
def encoder(encoder_directory):
    return Encoder(EncoderSpec(str(encoder_directory("masked_lm")), "main"))


def create_context(encoder, task=TAGS, sources=None, layer_count=None, **data):
    classifier = Classifier(encoder, task, layer_count)
    classifier.reset([], 0)
    if sources is None:
        train, dev = generate_examples(task, 200, 0), generate_examples(task, 20, 1)
        sources = [RecipeSource(train, dev, 1.0, task.labels)]
    return StageContext(classifier, RecipeData(sources, **data), 0)


def score_examples(classifier, examples):
    words, gold = zip(*examples, strict=True)
    return compute_score(classifier.task, gold, predict_labels(classifier, words))


def get_words(task, count, seed):
    return [example.words for example in generate_examples(task, count, seed)]


def test_source_stage_learns_with_truncated_encoder(encoder):
    context = create_context(encoder, layer_count=1)
    result = run_stage(context, SOURCE_STAGE)
    assert len(context.classifier.model.base_model.encoder.layer) == 1
    assert (len(result.losses), len(result.dev_scores), result.flag) == (60, 4, "")
    assert score_examples(context.classifier, generate_examples(TAGS, 50, 2)) > 0.8


def test_outside_offset_multiplies_the_odds_of_outside(encoder):
    examples = [Example(("bada", "kimo", "zuwe"), ("B-PER", "O", "B-DATE"))] * 4
    odds = []
    for offset in 0.0, np.log(3):
        context = create_context(encoder, NER, [RecipeSource(examples, examples, 1.0, NER.labels)])
        stage = replace(SOURCE_STAGE, steps=4, outside_offset=offset)
        run_stage(replace(context, can_retry=False), stage)
        [probabilities] = context.classifier.predict_probabilities(
            [("kimo", "bada")], TrainConfig(precision="float32")
        )
        odds.append(probabilities[:, :1] / probabilities[:, 1:])
    np.testing.assert_allclose(odds[1], 3 * odds[0], rtol=1e-3)


def test_adding_rows_preserves_the_model(encoder):
    context = create_context(encoder)
    run_stage(context, replace(SOURCE_STAGE, steps=4))
    expected = {name: x.clone() for name, x in context.classifier.get_full_weights().items()}
    context.classifier.add_trainable_rows(range(len(encoder.tokenizer)))
    torch.testing.assert_close(context.classifier.get_full_weights(), expected, atol=0, rtol=0)


@pytest.mark.parametrize("task", [TAGS, MOOD])
def test_language_model_matches_transformers_on_rows_in_use(encoder, task):
    classifier, ids = create_context(encoder, task).classifier, [0, 7, 30, 9, 2]
    classifier.add_trainable_rows(ids)
    model = build_language_model(classifier, *encoder.load_mlm_head()).eval()
    batch = build_batch([Window(ids, [1, 3])], encoder.config, encoder.device)
    logits = compute_label_logits(model, batch, True).cpu()
    reference = transformers.AutoModelForMaskedLM.from_pretrained(encoder.spec.id)
    expected = reference(torch.tensor([ids])).logits[0, [1, 3]][:, sorted(ids)]
    torch.testing.assert_close(logits[:, : len(ids)], expected, atol=1e-4, rtol=0)


def test_adapt_lowers_the_masked_word_loss(encoder):
    context = create_context(encoder, text=[("bada", "kimo", "zuwe")] * 20)
    losses = run_stage(context, Stage("adapt", 40, 0.01, 256)).losses
    assert np.mean(losses[-5:]) < 0.75 * np.mean(losses[:5])


def test_adapt_is_skipped_without_a_head(encoder_directory):
    encoder = Encoder(EncoderSpec(str(encoder_directory("bert")), "main"))
    context = create_context(encoder, text=[("bada",)])
    assert run_stage(context, Stage("adapt", 4, 0.01, 256)).flag == "skipped"


def test_project_teaches_words_that_no_source_has(encoder):
    cipher = {"ba": "ki", "da": "mo", "ga": "zu"}
    labels = dict(zip(cipher, TAGS.labels, strict=True))
    generator = np.random.default_rng(0)
    sentences = [
        tuple(generator.choice(list(cipher), 2, replace=False).tolist()) for _ in range(40)
    ]
    train = [Example(words, tuple(map(labels.get, words))) for words in sentences]
    source = RecipeSource(train, train, 1.0, TAGS.labels, sentences)
    target = [tuple(map(cipher.get, words)) for words in sentences]
    context = create_context(encoder, sources=[source], parallel=target)
    run_stage(context, Stage("project", 40, 0.01, 256, source_share=0.3))
    assert predict_labels(context.classifier, [("zu", "ki"), ("ki", "mo")]) == [
        ["C", "A"],
        ["A", "B"],
    ]


def test_self_train_keeps_the_teachers_accuracy_under_noise(encoder):
    context = create_context(encoder, text=get_words(TAGS, 200, 3))
    run_stage(context, SOURCE_STAGE)
    result = run_stage(context, Stage("self_train", 20, 0.003, 256, noise=0.2))
    assert np.mean(result.losses[-5:]) > 0.1  # masked words cannot be labelled with certainty
    assert score_examples(context.classifier, generate_examples(TAGS, 50, 2)) > 0.8


@pytest.mark.parametrize("logit_scale", [10, 3000])
def test_label_distribution_is_matched_to_the_sources(encoder, logit_scale):
    text = get_words(MOOD, 300, 3)
    context = create_context(encoder, MOOD, text=text)
    context.classifier.model.classifier.out_proj.weight.data *= logit_scale
    skewed = [Example(("ba",), (label,)) for label in "AAAAAABBBC"]
    data = replace(context.data, sources=[RecipeSource(skewed, [], 1.0, MOOD.labels)])
    match_label_distribution(replace(context, data=data))
    counts = Counter(label for [label] in predict_labels(context.classifier, text))
    assert [counts[label] / 300 for label in "ABC"] == pytest.approx([0.6, 0.3, 0.1], abs=0.03)


def test_few_shot_scores_sentences_that_it_has_not_trained_on(encoder):
    generator = np.random.default_rng(0)
    noise = [
        Example(words, tuple(generator.choice(TAGS.labels, len(words)).tolist()))
        for words in get_words(TAGS, 15, 5)
    ]
    context = create_context(encoder, labelled=noise * 20)
    result = run_stage(context, Stage("few_shot", 60, 0.01, 256))
    assert len(result.held_out_labels[0]) == 3 * 20
    assert compute_score(TAGS, *result.held_out_labels) < 0.6
    assert score_examples(context.classifier, noise[::5]) > 0.8  # the final model saw all


def test_source_without_a_label_does_not_teach_outside(encoder):
    words = "ba", "ki", "zu"
    complete = [Example(words, ("B-PER", "O", "B-DATE"))]
    without_dates = [Example(words, ("B-PER", "O", "O"))]
    sources = [
        RecipeSource(complete, complete, 0.1, NER.labels),
        RecipeSource(without_dates, [], 0.9, NER.labels[:3]),
    ]
    context = create_context(encoder, NER, sources)
    run_stage(context, SOURCE_STAGE)
    assert predict_labels(context.classifier, [words]) == [["B-PER", "O", "B-DATE"]]


@pytest.mark.parametrize(("can_retry", "expected_rate"), [(True, 1.6e-10), (False, 1e-9)])
def test_collapse_is_retried_at_lower_rates(encoder, can_retry, expected_rate):
    lines = []
    context = replace(create_context(encoder), can_retry=can_retry, report=lines.append)
    context.classifier.model.classifier.bias.data[0] = 100
    result = run_stage(context, Stage("source", 8, 1e-9, 256))
    assert (result.flag, len(result.losses)) == ("collapsed", 8)
    assert result.learning_rate == pytest.approx(expected_rate)
    assert sum("collapsed at step 4" in line for line in lines) == 2 * can_retry


def test_divergence_restarts_from_finite_weights(encoder, monkeypatch):
    monkeypatch.setattr("langscout.engine.recipes.trainer.RETRY_RATE_FACTOR", 1e-32)
    result = run_stage(create_context(encoder), replace(SOURCE_STAGE, learning_rate=1e30))
    assert (result.flag, result.learning_rate) == ("", pytest.approx(0.01))


def test_batches_respect_the_budget_and_balance_classes(encoder):
    classifier = create_context(encoder, MOOD).classifier
    pool = build_pool(classifier, get_words(MOOD, 100, 0), [[int(i < 10)] for i in range(100)])
    batches = list(draw_batches(pool, Stage("source", 50, 0.01, 256), np.random.default_rng(0)))
    assert len(batches) == 50
    assert max(sum(len(item.window.ids) for item in batch) for batch in batches) <= 256
    labels = [item.labels[0] for batch in batches for item in batch]
    assert np.mean(labels) == pytest.approx(0.5, abs=0.05)


def test_entity_dense_windows_are_drawn_more_often(encoder):
    classifier = create_context(encoder, NER, []).classifier
    pool = build_pool(classifier, [("ba", "ki")] * 2, [[0, 0], [1, 2]])
    weight = 0.3 + 50 / len(pool.items[1].window.ids)
    assert pool.probabilities == pytest.approx(np.array([0.3, weight]) / (0.3 + weight))
