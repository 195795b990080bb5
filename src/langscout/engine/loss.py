"""The classification loss, for exact and for partial labels."""

import torch
from torch import Tensor, nn

NO_LABEL = -100  # a label that the loss ignores


def compute_loss(logits: Tensor, labels: Tensor, label_sets: Tensor | None = None) -> Tensor:
    """Compute the mean negative log-likelihood over the labels other than `NO_LABEL`.

    Args:
        logits: [labels, classes].
        labels: [labels]: class indices, or row indices into `label_sets` if that is given.
        label_sets: [sets, classes] of bool. A label's likelihood is the total probability of
            the classes in its row.

    Returns:
        The scalar loss, which is 0 if every label is `NO_LABEL`.
    """
    is_labelled = labels != NO_LABEL
    if label_sets is None:
        loss = nn.functional.cross_entropy(logits, labels, ignore_index=NO_LABEL)
        return torch.where(is_labelled.any(), loss, 0)
    # An unlabelled row allows every class, so its loss and its gradient are 0.
    is_excluded = ~label_sets[labels.clamp(min=0)] & is_labelled[:, None]
    losses = logits.logsumexp(-1) - logits.masked_fill(is_excluded, -torch.inf).logsumexp(-1)
    return losses.sum() / is_labelled.sum().clamp(min=1)
