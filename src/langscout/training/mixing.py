"""One fine-tune on a mix of sources: their shares, their data and the number of steps."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from langscout.config.schema import Mix
from langscout.core.recipes import Recipe, compute_recipe_shares
from langscout.core.types import Example, Source, TrainConfig
from langscout.data.sampling import sample_items

POOL_SIZES = {"top1": 1, "top3": 3, "all": None}


def compute_shares(
    mix: Mix, values: Mapping[str, float], sizes: Mapping[str, float], are_votes: bool = True
) -> dict[str, float]:
    """Return each source's share of the steps, rounded to three decimals, best source first.

    The top sources of `top1`, `top3` and `all` are weighted by `sizes`. `affinity` is weighted by
    `values`: in proportion to votes, and otherwise as a recipe weights expected gains.

    Args:
        mix: The kind of mix.
        values: NN-Rank's votes or a ranking's expected gains, by source.
        sizes: The number of training sentences of each source.
        are_votes: Whether `values` are votes.
    """
    order = sorted(values, key=lambda name: (-values[name], name))
    if mix != "affinity":
        weights = {name: sizes[name] for name in order[: POOL_SIZES[mix]]}
    elif are_votes:
        weights = {name: values[name] if values[order[0]] else 1.0 for name in order}
    else:
        weights = compute_recipe_shares(Recipe(()), values)
    shares = {name: round(weight / sum(weights.values()), 3) for name, weight in weights.items()}
    return {name: share for name, share in shares.items() if share}


def build_mixed_sources(
    shares: Mapping[str, float], read_split: Callable[[str, str], Sequence[Example]]
) -> list[Source]:
    """Return the sources of a mix. Their dev data is sampled to the size of the largest dev split.

    Args:
        shares: The result of `compute_shares`.
        read_split: Returns the examples of a source's "train" or "dev" split.
    """
    dev_splits = {name: read_split(name, "dev") for name in shares}
    dev_size = max(map(len, dev_splits.values()))
    return [
        Source(
            read_split(name, "train"),
            sample_items(dev_splits[name], math.ceil(share * dev_size), 0),
            share,
        )
        for name, share in sorted(shares.items())
    ]


def set_step_count(
    config: TrainConfig, steps: int | None, sizes: Mapping[str, float]
) -> TrainConfig:
    """Return `config` with `steps` in equal epochs; by default, the largest source's steps."""
    if config.epoch_steps and not steps:
        return config
    epoch_steps = steps / config.epochs if steps else max(sizes.values()) / config.batch_size
    return replace(config, epoch_steps=math.ceil(epoch_steps))
