"""Cap the size of a split."""

import hashlib
from collections.abc import Sequence


def sample_items[T](items: Sequence[T], size: int | None, seed: int) -> list[T]:
    """Draw a deterministic sample without replacement.

    Indices are ranked by a hash, so the sample is the same under every version of Python, a larger
    sample contains a smaller one, and parallel texts stay aligned.

    Args:
        items: The population.
        size: The maximum number of items, or `None` for all.
        seed: Selects the sample.

    Returns:
        The sampled items, in their original order.
    """
    if size is None or size >= len(items):
        return list(items)
    indices = sorted(
        range(len(items)), key=lambda index: hashlib.sha256(f"{seed}:{index}".encode()).digest()
    )
    return [items[index] for index in sorted(indices[:size])]
