"""Match a predicted label distribution to a known one."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

MIN_PRIOR = 1e-4  # keeps the offset of an unused label finite


def fit_prior_offsets(logits: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return offsets [labels] for which the mean of softmax(`logits` + offsets) is `prior`.

    Args:
        logits: [items, labels].
        prior: [labels], summing to 1.
    """
    prior = prior.clip(MIN_PRIOR) / prior.clip(MIN_PRIOR).sum()

    def compute_objective(offsets: np.ndarray) -> tuple[float, np.ndarray]:
        """A convex function whose gradient is the predicted distribution minus `prior`."""
        shifted = logits + offsets
        value = logsumexp(shifted, axis=1).mean() - prior @ offsets
        return value, softmax(shifted, axis=1).mean(axis=0) - prior

    initial = -logits.mean(axis=0, dtype=np.float64)
    return np.asarray(minimize(compute_objective, initial, jac=True, method="L-BFGS-B").x)
