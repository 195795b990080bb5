"""`langscout export` on a study's checkpoints."""

import pytest
import transformers

from langscout.data.prepared import read_split

RUN = "models/tiny/ner/swa/seed0"


def predict_with_transformers(directory, examples, per_word):
    auto_class = (
        transformers.AutoModelForTokenClassification
        if per_word
        else transformers.AutoModelForSequenceClassification
    )
    model = auto_class.from_pretrained(directory)
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    for words, _ in examples:
        text = list(words) if per_word else words[0]
        inputs = tokenizer(text, is_split_into_words=per_word, return_tensors="pt")
        label_ids = model(**inputs).logits.argmax(-1).flatten().tolist()
        indices = [inputs.word_ids().index(i) for i in range(len(words))] if per_word else [0]
        yield [model.config.id2label[label_ids[index]] for index in indices]


@pytest.mark.parametrize(
    ("model", "task"), [("serengeti", "ner"), ("afriberta", "sentiment"), ("distilbert", "pos")]
)
def test_export_predicts_what_was_scored(
    study, encoder_directory, langscout, monkeypatch, model, task
):
    study.use_encoders({model: encoder_directory(model)})
    training = {"weight_decay": 0.3, "precision": "float32"}
    study.set_params(task=task, languages=["swa", "yor"], training=training)
    study.run_stages("prepare")
    study.run_stages("evaluate", since="finetune")
    monkeypatch.chdir(study.path)
    run = f"{model}/{task}/swa/seed0"
    langscout("export", f"models/{run}", "--out", "exported")
    examples = read_split(study.path / f"data/prepared/labelled/{task}/yor.parquet", "test")
    predicted = list(predict_with_transformers("exported", examples, task != "sentiment"))
    assert predicted == study.read_json(f"data/predictions/{run}/yor/predictions.json")


def test_export_rejects_non_empty_destination(frozen, langscout):
    assert "already exists" in langscout.run_failing("export", RUN, "--out", "inputs")


def test_export_rejects_changed_encoder(frozen, langscout):
    (frozen.path / "inputs/tiny/notes.txt").write_text("changed")
    assert "has changed" in langscout.run_failing("export", RUN, "--out", "exported")


def test_export_rejects_corrupt_checkpoint(frozen, langscout):
    path = frozen.path / RUN / "checkpoint.safetensors"
    path.write_bytes(path.read_bytes()[:-8] + b"corrupt!")
    assert "--force finetune" in langscout.run_failing("export", RUN, "--out", "exported")
