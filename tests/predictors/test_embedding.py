"""MEXA's mean over layers, against a plain loop."""

import numpy as np
import pytest

from langscout.predictors.embedding import compute_parallel_predictors, index_by_pair
from langscout.predictors.embedding_metrics import compute_similarities


def test_mexa_is_mean_share_of_strict_mutual_matches():
    rng = np.random.default_rng(0)
    layers, expected = [], []
    for noise in 0.0, 0.7, 1.5:
        source = rng.normal(size=(40, 8))
        target = source + noise * rng.normal(size=source.shape)
        target[1] = target[0]  # a tie is not a match
        s, t = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (source, target))
        cosines = s @ t.T
        others = [max(*np.delete(cosines[i], i), *np.delete(cosines[:, i], i)) for i in range(40)]
        expected.append((cosines.diagonal() > np.array(others) + 1e-12).mean())
        layers.append(index_by_pair(compute_similarities({"s": source, "t": target})))
    assert 0 < expected[2] < expected[1] < 1
    actual = compute_parallel_predictors(layers)["s", "t"]["mexa"]
    assert actual == pytest.approx(np.mean(expected[1:]))
