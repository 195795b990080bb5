"""The int8 candidate search against the dense search and the metrics' definitions."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from langscout.predictors import embedding_metrics, int8_search, retrieval
from langscout.predictors.embedding_metrics import compute_similarities
from tests.predictors.test_embedding_metrics import assert_matches_reference, generate_embeddings

pytestmark = pytest.mark.filterwarnings("ignore:Sparse CSR tensor support is in beta")


def test_int8_search_matches_the_reference(monkeypatch):
    monkeypatch.setattr(embedding_metrics, "MAX_RESIDENT_ENTRIES", 3 * 501 * 384)
    monkeypatch.delattr(embedding_metrics, "search_dense")
    monkeypatch.delattr(int8_search, "search_dense")
    embeddings = generate_embeddings(0, 501, shift=40, language_count=5, size=384)
    for index, array in enumerate(embeddings.values()):
        array += np.random.default_rng(index + 1).normal(size=array.shape) * index  # lowers P@1
        array[:, 7] *= 5  # an outlier dimension
    assert_matches_reference(embeddings, torch.device("cpu"))


@given(st.integers(0, 1000), st.integers(160, 300), st.integers(2, 64), st.floats(0, 3))
def test_int8_candidates_include_all_top_scores(seed, sentence_count, size, spread):
    random = np.random.default_rng(seed)
    dimension_scales = np.exp(spread * random.normal(size=size))
    source, target = (
        retrieval.CenteredEmbeddings(
            random.normal(size=(sentence_count, size)) * dimension_scales, torch.zeros(size)
        )
        for _ in range(2)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(int8_search, "MAX_CANDIDATE_FRACTION", 1)
        actual = int8_search.Int8Index(target).search(int8_search.RotatedEmbeddings(source))
    torch.testing.assert_close(actual, retrieval.search_dense(source, target), atol=1e-6, rtol=0)


@pytest.mark.parametrize("distinct_count", [1, 250])
def test_repeated_sentences_share_the_credit_in_the_int8_search(distinct_count):
    distinct = np.random.default_rng(0).normal(size=(distinct_count, 384))
    array = np.tile(distinct, (500 // distinct_count, 1))
    rows = compute_similarities(dict.fromkeys("abcde", array), torch.device("cpu"))
    assert [row["p_at_1"] for row in rows] == pytest.approx([distinct_count / 500] * 20)
