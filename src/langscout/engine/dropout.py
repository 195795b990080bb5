"""Dropout with 16 random bits for each element on a CPU, where torch's generator is slow."""

import logging
from functools import lru_cache

import torch
from torch import Tensor, nn

log = logging.getLogger(__name__)

RATE_RESOLUTION = 2**16  # on a CPU, the rate is rounded to a multiple of 1 / RATE_RESOLUTION


def apply_dropout(values: Tensor, rate: float) -> Tensor:
    """Return `values` with each element zeroed with probability `rate`, and the rest rescaled."""
    if not rate or values.is_cuda:
        return nn.functional.dropout(values, rate)
    threshold = min(round(rate * RATE_RESOLUTION), RATE_RESOLUTION - 1)
    random_bits = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    samples = random_bits.view(torch.int16)[: values.numel()].view(values.shape)
    keep_mask = samples.ge_(threshold - RATE_RESOLUTION // 2).to(values.dtype)
    return values * keep_mask.mul_(RATE_RESOLUTION / (RATE_RESOLUTION - threshold))


class Dropout(nn.Dropout):
    """`nn.Dropout` implemented with `apply_dropout`."""

    def forward(self, values: Tensor) -> Tensor:
        return apply_dropout(values, self.p) if self.training else values


def find_dropout_attributes(model: nn.Module) -> list[tuple[nn.Module, str]]:
    """Return (module, name) for each dropout rate that is a plain attribute, as in ModernBERT."""
    return [
        (module, name)
        for module in model.modules()
        for name, value in vars(module).items()
        if name.endswith("dropout") and type(value) in (int, float)
    ]


def set_dropout(model: nn.Module, rate: float) -> None:
    """Set every dropout rate of `model` to `rate`, and make its dropout modules `Dropout`s."""
    modules = {name: m for name, m in model.named_modules() if isinstance(m, nn.Dropout)}
    for name, module in modules.items():
        if isinstance(module, Dropout):
            module.p = rate
        else:
            model.set_submodule(name, Dropout(rate))
    attributes = find_dropout_attributes(model)
    for owner, name in attributes:
        setattr(owner, name, rate)
    if rate and not modules and not attributes:
        _warn_unused_rate(rate, type(model).__name__)


@lru_cache  # once for each model class, although every `Stepper.run` sets the rate
def _warn_unused_rate(rate: float, class_name: str) -> None:
    log.warning("training.dropout=%s has no effect: %s defines no dropout.", rate, class_name)
