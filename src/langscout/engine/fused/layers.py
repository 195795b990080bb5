"""The forward and backward pass of BERT's layers, with few kernel launches.

Queries, keys and values come from one product. Each kind of weight is stacked over the layers, so
one batched product gives its gradient for all of them.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from langscout.engine.attention import Layout
from langscout.engine.fused.attention import WindowAttention
from langscout.engine.fused.norms import ResidualNorms
from langscout.engine.fused.parameters import FlatParameters, ParameterView
from langscout.engine.fused.sums import sum_rows
from langscout.engine.packing import ARCHITECTURES, get_layers

QKV, OUTPUT, UP, DOWN = range(4)  # the products of a layer
PRODUCT_LINEARS = slice(0, 3), slice(3, 4), slice(4, 5), slice(5, 6)  # their `nn.Linear` modules


class FusedLayers:
    """Trains copies of the layers of `model`, computing in `dtype` with the rate `dropout`.

    Attributes:
        linears: The weights and biases of the products.
        norms: The gains and biases of the layer norms.
    """

    def __init__(self, model: Any, dtype: torch.dtype, dropout: float) -> None:
        layers = get_layers(model)
        linears = [[x for x in layer.modules() if isinstance(x, nn.Linear)] for layer in layers]
        products = [[x for layer in linears for x in layer[part]] for part in PRODUCT_LINEARS]
        norms = [x for x in layers.modules() if isinstance(x, nn.LayerNorm)]
        self.linears = FlatParameters(
            [x for product in products for linear in product for x in linear.parameters()], dtype
        )
        self.norms = FlatParameters([x for y in norms for x in y.parameters()], torch.float32)
        self._weights: list[ParameterView] = []  # [layers, outputs, inputs] for each product
        self._biases: list[ParameterView] = []
        for product in products:
            shape = len(layers), sum(x.out_features for x in product) // len(layers)
            first = product[0]
            self._weights.append(self.linears.get_view(first.weight, (*shape, first.in_features)))
            self._biases.append(self.linears.get_view(first.bias, shape))
        self._affine = self.norms.get_view(norms[0].weight, (len(norms), 2, len(norms[0].weight)))
        self._epsilon, self._dropout, self._layer_count = norms[0].eps, dropout, len(layers)
        self._head_count = model.config.num_attention_heads
        architecture = ARCHITECTURES[model.config.model_type]
        self._has_dropout = [architecture.has_attention_output_dropout, True] * len(layers)

    def apply(self, states: Tensor, layout: Layout) -> Tensor:
        """Return the layers' output for `states`, [tokens, hidden] in float32.

        Its backward pass writes the gradients of `linears` and `norms`.
        """
        with torch.autocast(states.device.type, enabled=False):
            output: Tensor = _CustomGradient.apply(states, lambda x: self._run_forward(x, layout))
        return output

    def _run_forward(
        self, states: Tensor, layout: Layout
    ) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        row_count = len(states)
        weights, biases = ([x.weight for x in views] for views in (self._weights, self._biases))
        # The last norm writes to the additional layer of `inputs[QKV]`.
        inputs = [x.new_empty(len(x) + 1, row_count, x.shape[2]) for x in weights]
        norms = ResidualNorms(
            self._affine, self._epsilon, self._dropout, self._has_dropout, row_count
        )
        attention = WindowAttention(
            inputs[OUTPUT][:-1].unflatten(2, (self._head_count, -1)), layout, self._dropout
        )

        def run_product(product: int, layer: int) -> Tensor:
            values, weight = inputs[product][layer], weights[product][layer]
            return torch.addmm(biases[product][layer], values, weight.T)

        inputs[QKV][0] = states
        saved = []
        for layer in range(self._layer_count):
            projected = run_product(QKV, layer)
            attention.run_forward(layer, projected)
            branch = run_product(OUTPUT, layer)
            states = norms.run_forward(2 * layer, branch, states, inputs[UP][layer])
            expanded = run_product(UP, layer)
            torch.ops.aten.gelu.out(expanded, out=inputs[DOWN][layer])
            branch = run_product(DOWN, layer)
            states = norms.run_forward(2 * layer + 1, branch, states, inputs[QKV][layer + 1])
            saved.append((projected, expanded))

        def run_backward(gradient: Tensor) -> Tensor:
            outputs = [x.new_empty(len(x), row_count, x.shape[1]) for x in weights]  # gradients

            def reverse_product(product: int, layer: int) -> Tensor:
                return outputs[product][layer] @ weights[product][layer]

            gradient, cast = gradient.contiguous(), torch.zeros_like(inputs[QKV][0])
            for layer, (projected, expanded) in reversed(list(enumerate(saved))):
                gradient = norms.run_backward(2 * layer + 1, gradient, cast, outputs[DOWN][layer])
                torch.ops.aten.gelu_backward.grad_input(
                    reverse_product(DOWN, layer), expanded, grad_input=outputs[UP][layer]
                )
                cast = reverse_product(UP, layer)
                gradient = norms.run_backward(2 * layer, gradient, cast, outputs[OUTPUT][layer])
                attended_gradient = reverse_product(OUTPUT, layer)
                attention.run_backward(layer, projected, attended_gradient, outputs[QKV][layer])
                cast = reverse_product(QKV, layer)
            for product, output in enumerate(outputs):
                torch.bmm(output.mT, inputs[product][:-1], out=self._weights[product].gradient)
                sum_rows(output, self._biases[product].gradient)
            norms.write_gradients()
            return gradient + cast

        return states, run_backward


class _CustomGradient(torch.autograd.Function):
    """Applies a function that returns its output together with its own backward function."""

    @staticmethod
    def forward(
        context: Any, values: Tensor, function: Callable[[Tensor], tuple[Tensor, Any]]
    ) -> Tensor:
        output, context.run_backward = function(values.contiguous())
        return output

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.run_backward(*gradients), None
