"""The embedding metrics against their definitions, computed in float64."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from langscout.predictors import embedding_metrics, retrieval
from langscout.predictors.embedding_metrics import compute_similarities

TEXT = "bada\u2028kimo\nsu\u0085te\nwazi lo\nnumu\ngo be\n"

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def compute_reference(source, target):
    s, t = (
        x.astype(float) / np.linalg.norm(x.astype(float), axis=1, keepdims=True)
        for x in (source, target)
    )
    m, n = s @ t.T, len(s)

    def compute_hsic(k, g):  # Song et al. (2012), equation 5
        k, g, one = k - np.diag(np.diag(k)), g - np.diag(np.diag(g)), np.ones(n)
        sums = (one @ k @ one) * (one @ g @ one) / ((n - 1) * (n - 2))
        return (np.trace(k @ g) + sums - 2 / (n - 2) * one @ k @ g @ one) / (n * (n - 3))

    # HSIC is invariant to this shift, which prevents cancellation when all cosines are near 1.
    k, g = s @ s.T - 1, t @ t.T - 1
    neighbours = np.sort(m, axis=1)[:, -10:].mean(axis=1) + np.sort(m, axis=0)[-10:].mean(axis=0)
    return {
        "cosine_mean": np.diag(m).mean(),
        "cosine_gap": np.diag(m).mean() - m.mean(),
        "p_at_1": (m.argmax(axis=1) == np.arange(n)).mean(),
        "csls": (2 * np.diag(m) - neighbours).mean(),
        "cka": compute_hsic(k, g) / np.sqrt(compute_hsic(k, k) * compute_hsic(g, g)),
    }


def generate_embeddings(seed, sentence_count, shift, language_count=3, size=24):
    """Return noisy translations. A large `shift` puts all vectors in a narrow cone."""
    random = np.random.default_rng(seed)
    content, offset = random.normal(size=(sentence_count, size)), random.normal(size=size) * shift
    return {
        f"l{i}": (offset + content + 1.2 * random.normal(size=content.shape)).astype(np.float32)
        for i in range(language_count)
    }


def assert_matches_reference(embeddings, device=None):
    rows = compute_similarities(embeddings, device)
    assert len(rows) == len(embeddings) * (len(embeddings) - 1)
    for row in rows:
        expected = compute_reference(embeddings[row["source"]], embeddings[row["target"]])
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-7)


@given(st.integers(0, 1000), st.integers(6, 60), st.sampled_from([0, 3, 40]))
def test_metrics_match_the_reference(seed, sentence_count, shift):
    assert_matches_reference(generate_embeddings(seed, sentence_count, shift))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=requires_gpu)])
@pytest.mark.parametrize("max_entries", [2**23, 4000])
def test_metrics_are_exact_in_a_narrow_cone_at_any_block_size(monkeypatch, device, max_entries):
    monkeypatch.setattr(retrieval, "MAX_BLOCK_ENTRIES", max_entries)
    monkeypatch.setattr(embedding_metrics, "MAX_BLOCK_ENTRIES", max_entries)
    monkeypatch.setattr(embedding_metrics, "MAX_RESIDENT_ENTRIES", 4 * max_entries)
    embeddings = generate_embeddings(0, 301, shift=40, language_count=4)
    units = np.concatenate(list(embeddings.values()))
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    assert (units @ units.T).min() > 0.99
    assert_matches_reference(embeddings, torch.device(device))


def test_repeated_sentences_share_the_credit():
    source, target = np.eye(4), np.eye(4)[[0, 0, 2, 3]]
    forward, backward = compute_similarities({"s": source, "t": target})
    assert forward["p_at_1"] == (1 / 2 + 1 / 4 + 1 + 1) / 4
    assert backward["p_at_1"] == (1 + 0 + 1 + 1) / 4


def test_identical_sentences_have_no_cka():
    row, _ = compute_similarities(
        {"same": np.ones((7, 3)), "other": generate_embeddings(0, 7, 0)["l0"][:, :3]}
    )
    assert row["cka"] is None
    assert row["cosine_gap"] == pytest.approx(0, abs=1e-12)


def test_float64_separates_neighbours_that_tie_in_float32():
    source = np.eye(4)
    source[1] = [1, 1e-5, 0, 0]  # its cosine with row 0 is 1 - 5e-11
    forward, _ = compute_similarities({"s": source, "t": source})
    assert (forward["p_at_1"], forward["mexa"]) == (1, 1)


def save_arrays(directory, embeddings):
    for name, array in embeddings.items():
        np.save(directory / name, array)
    return [directory / f"{name}.npy" for name in embeddings]


def test_similarity_command_compares_npy_files(tmp_path, langscout):
    embeddings = generate_embeddings(1, 30, 0, language_count=2)
    row = langscout.run_json("similarity", *save_arrays(tmp_path, embeddings))[0]
    assert (row.pop("source"), row.pop("target")) == ("l0", "l1")
    assert row == pytest.approx(compute_reference(*embeddings.values()))


@pytest.mark.parametrize(
    ("array", "expected"),
    [(np.ones((29, 24)), "shape"), (np.zeros((30, 24)), "row 1"), (np.array([{}]), "numbers")],
)
def test_similarity_command_rejects_an_invalid_array(tmp_path, langscout, array, expected):
    files = save_arrays(tmp_path, {"valid": np.ones((30, 24)), "invalid": array})
    assert expected in langscout.run_failing("similarity", *files)


@pytest.fixture
def create_text_command(tmp_path, encoder_directory):
    def create_command(second_content, model=None):
        (tmp_path / "a.txt").write_text(TEXT, "utf-8")
        (tmp_path / "b.txt").write_bytes(second_content)
        files = tmp_path / "a.txt", tmp_path / "b.txt"
        return "similarity", *files, "--model", model or encoder_directory("bert")

    return create_command


def test_similarity_command_splits_text_only_at_newlines(langscout, create_text_command):
    content = TEXT.replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n"
    row = langscout.run_json(*create_text_command(content))[0]
    assert (row["p_at_1"], row["cosine_mean"]) == (1, pytest.approx(1))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TEXT.replace("numu", ""), "b.txt, line 4: blank"),
        (TEXT + "extra\n", "has 5 sentences, and"),
    ],
)
def test_similarity_command_rejects_misaligned_text(langscout, create_text_command, text, expected):
    assert expected in langscout.run_failing(*create_text_command(text.encode()))


def test_similarity_command_suggests_a_model_name(langscout, create_text_command):
    assert "Did you mean xlmr?" in langscout.run_failing(*create_text_command(TEXT.encode(), "xlm"))
