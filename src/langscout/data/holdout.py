"""Split a corpus that has no dev file."""

from collections.abc import Sequence

HOLDOUT_INTERVAL = 10


def select_holdout_split[T](items: Sequence[T], split: str) -> list[T]:
    """Return every tenth item for `dev`, the other items for `train`, and all items for `test`."""
    if split == "test":
        return list(items)
    return [x for i, x in enumerate(items) if (i % HOLDOUT_INTERVAL == 0) == (split == "dev")]
