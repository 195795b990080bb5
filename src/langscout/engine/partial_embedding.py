"""A word-embedding table that trains only the rows that the training data uses."""

import torch
from torch import Tensor, nn


class PartialEmbedding(nn.Module):
    """Trains the assigned rows and reads all others from the pretrained table.

    An unassigned row has no gradient and no Adam state, so AdamW would only apply weight decay to
    it: its value is the pretrained row times `decay`. All tensors but `rows` keep their addresses,
    as CUDA graphs require.

    Attributes:
        weight: [capacity, hidden]. The first `len(rows)` rows are in use, and the others are 0.
        rows: The token id of each row of `weight` that is in use.
        slot: [vocabulary]. Each token id's row in `weight`, or -1.
    """

    def __init__(self, pretrained: Tensor, capacity: int) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.weight = nn.Parameter(pretrained.new_zeros(capacity, pretrained.shape[1]))
        self.decay = pretrained.new_ones(())
        self.slot = pretrained.new_full((len(pretrained),), -1, dtype=torch.int64)
        self.rows = self.slot[:0]

    @torch.no_grad()
    def assign_rows(self, rows: Tensor) -> None:
        """Make the token ids `rows` trainable, and reset the table to its pretrained values."""
        self.rows = rows.to(self.slot.device)
        self.slot.fill_(-1)[self.rows] = torch.arange(len(rows), device=self.slot.device)
        self.weight.zero_()[: len(rows)] = self.pretrained[self.rows]
        self.decay.fill_(1)

    def get_state(self) -> dict[str, Tensor]:
        """Return views of the trained rows, their token ids and the decay factor."""
        trained = self.weight.detach()[: len(self.rows)]
        return {"weight": trained, "rows": self.rows, "decay": self.decay}

    def forward(self, ids: Tensor) -> Tensor:
        slots = self.slot[ids]
        trained = nn.functional.embedding(slots.clamp(min=0), self.weight)
        return torch.where(slots[..., None] >= 0, trained, self.pretrained[ids] * self.decay)
