"""One optimization step of a BERT-like model, with fused layers and flat buffers."""

from typing import Any

import torch
from torch import Tensor, nn

from langscout.core.types import TrainConfig
from langscout.engine.fused.layers import FusedLayers
from langscout.engine.fused.parameters import FlatParameters
from langscout.engine.fused.sums import compute_total_norm
from langscout.engine.hardware import create_autocast, uses_bf16
from langscout.engine.optimizer import BETA1, BETA2, LossFunction, compute_clip_divisor
from langscout.engine.packing import Batch, get_layers
from langscout.engine.torch_internals import copy_tensors


class FusedOptimizer:
    """An `Optimizer` for packed batches. The embeddings and the head remain the model's own."""

    def __init__(self, model: Any, config: TrainConfig, loss_function: LossFunction) -> None:
        self._model, self._config, self._loss_function = model, config, loss_function
        dtype = torch.bfloat16 if uses_bf16(model.device, config.precision) else torch.float32
        self._layers = FusedLayers(model, dtype, config.dropout)
        layers = get_layers(model)
        self._layers_name = next(name for name, x in model.named_modules() if x is layers)
        layer_parameters = set(layers.parameters())
        others = [x for x in model.parameters() if x not in layer_parameters]
        flat = FlatParameters(others, torch.float32)
        views = {x: flat.get_view(x, x.shape) for x in others}
        leaves = {x: view.weight.detach().requires_grad_() for x, view in views.items()}
        self._leaves = list(leaves.values())
        self._leaf_gradients = [x.gradient for x in views.values()]
        # One name for each attribute: functional_call does not restore an attribute that it
        # replaces twice, as it would for a module with two parents.
        self._overrides = {
            name: leaves[x]
            for prefix, module in model.named_modules()
            for name, x in module.named_parameters(prefix, recurse=False)
            if x in leaves
        }
        self._groups = self._layers.linears, self._layers.norms, flat
        self._betas = torch.tensor([BETA1, BETA2], dtype=torch.float64, device=model.device)
        self._beta_powers = torch.ones_like(self._betas)

    def reset(self) -> None:
        self._beta_powers.fill_(1)
        for group in self._groups:
            group.reset()

    def write_weights(self) -> None:
        for group in self._groups:
            group.write_weights()

    def step(self, batch: Batch, labels: Tensor, learning_rate: Tensor | float) -> Tensor:
        loss = self._loss_function(self._compute_logits(batch), labels)
        gradients = torch.autograd.grad(loss, self._leaves, materialize_grads=True)
        copy_tensors(self._leaf_gradients, gradients)
        clip_divisor = None
        if self._config.clip_norm:
            norm = compute_total_norm([x.gradients for x in self._groups])
            clip_divisor = compute_clip_divisor(norm, self._config.clip_norm)
        self._beta_powers *= self._betas
        learning_rate = torch.as_tensor(learning_rate, device=labels.device)
        for group in self._groups:
            group.update(learning_rate, self._config.weight_decay, clip_divisor, self._beta_powers)
        return loss.detach()

    def _compute_logits(self, batch: Batch) -> Tensor:
        model, layers = self._model, self._model.get_submodule(self._layers_name)
        model.set_submodule(self._layers_name, nn.ModuleList([_BoundLayers(self._layers, batch)]))
        try:
            with create_autocast(model.device, self._config.precision, False):
                output = torch.func.functional_call(
                    model, self._overrides, (), batch.inputs, tie_weights=False
                )
        finally:
            model.set_submodule(self._layers_name, layers)
        logits: Tensor = output.logits.float()
        return logits.flatten(0, -2)


class _BoundLayers(nn.Module):
    """Replaces a model's layers. Each labelled token continues as a sequence of length 1."""

    def __init__(self, layers: FusedLayers, batch: Batch) -> None:
        super().__init__()
        self._layers, self._batch = layers, batch

    def forward(self, states: Tensor, *_: Any, **__: Any) -> Tensor:
        states = self._layers.apply(states.squeeze(0), self._batch.layout)
        return states.index_select(0, self._batch.label_indices)[:, None]
