import math

import pytest
import torch

from langscout.engine.loss import NO_LABEL, compute_loss

PROBABILITIES = torch.tensor([[0.5, 0.25, 0.25], [0.1, 0.2, 0.7], [0.3, 0.3, 0.4]])
LABEL_SETS = torch.tensor([[True, True, False], [False, False, True]])


def test_exact_labels_give_mean_cross_entropy():
    loss = compute_loss(PROBABILITIES.log() + 3, torch.tensor([0, NO_LABEL, 2]))
    assert loss.item() == pytest.approx(-math.log(0.5 * 0.4) / 2)


def test_partial_labels_sum_the_probabilities_of_their_classes():
    loss = compute_loss(PROBABILITIES.log() + 3, torch.tensor([0, NO_LABEL, 1]), LABEL_SETS)
    assert loss.item() == pytest.approx(-math.log(0.75 * 0.4) / 2)


@pytest.mark.parametrize("label_sets", [None, LABEL_SETS])
def test_batch_without_labels_has_zero_loss_and_gradient(label_sets):
    logits = PROBABILITIES.log().requires_grad_()
    loss = compute_loss(logits, torch.full([3], NO_LABEL), label_sets)
    assert loss.item() == 0
    assert not torch.autograd.grad(loss, logits)[0].any()
