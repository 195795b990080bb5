"""Matrix products in 8-bit integers, computed by ONNX Runtime on the CPU."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when ONNX Runtime is imported

import onnx
import onnxruntime
import torch
from torch import Tensor, nn

MAX_LEVEL = 127
SMOOTHING_EXPONENT = 0.35  # SmoothQuant's alpha; 0 disables smoothing
GRAPH = """
<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
matmul (float[rows, inputs] x, float[rows] x_scale) => (float[rows, outputs] y)
<uint8 zero_point = {128}, float one = {1}>
{
    row_count = Shape(x_scale)
    zero_points = Expand(zero_point, row_count)
    quantized = QuantizeLinear<axis = 0>(x, x_scale, zero_points)
    y = com.microsoft.MatMulIntegerToFloat(quantized, weight, one, weight_scale, zero_point)
}
"""


def compute_row_scales(matrix: Tensor) -> Tensor:
    """Return each row's quantization step, which maps its largest magnitude to `MAX_LEVEL`."""
    peak = torch.maximum(matrix.amax(dim=1), -matrix.amin(dim=1))
    return peak.clamp_(min=1e-20) / MAX_LEVEL


class Int8Matrix:
    """A constant matrix, quantized once. Products run on the calling thread.

    Args:
        weight: [outputs, inputs] in float32.

    Attributes:
        row_scales: [outputs]. The quantization step of each row of `weight`.
    """

    def __init__(self, weight: Tensor) -> None:
        # Without VNNI, x86 adds the uint8 x int8 products of columns 2i and 2i + 1 in 16 bits. That
        # cannot saturate if their sum is within MAX_LEVEL too, or 128 after rounding.
        pair_sums = weight[:, 1::2] + weight[:, :-1:2]
        self.row_scales = compute_row_scales(torch.cat([weight, pair_sums], dim=1))
        quantized = (weight / self.row_scales[:, None]).round_().to(torch.int8)
        model = onnx.parser.parse_model(GRAPH)
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(value.numpy(), name)
            for name, value in [("weight", quantized.T), ("weight_scale", self.row_scales)]
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # each matrix's arena would keep its own buffers
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def multiply(self, inputs: Tensor, input_scales: Tensor, bias: Tensor) -> Tensor:
        """Approximate `inputs @ weight.T + bias`.

        Args:
            inputs: [rows, inputs] in float32.
            input_scales: `compute_row_scales(inputs)`.
            bias: [outputs].
        """
        [product] = self._session.run(None, {"x": inputs.numpy(), "x_scale": input_scales.numpy()})
        outputs = torch.from_numpy(product)
        return torch.addcmul(bias, outputs, input_scales[:, None], out=outputs)


class Int8Linear(nn.Module):
    """Approximates `linear`, with a scale for each token and for each output channel.

    Encoders such as XLM-R have a few input channels that are far larger than the others, and
    would leave those only a few quantization levels. Each channel's mean is therefore moved into
    the bias, and part of its range into the weights (SmoothQuant; Xiao et al., 2023). A token's
    result does not depend on the other tokens of its batch.

    Args:
        linear: The float32 layer, on the CPU.
        sample_inputs: [tokens, in_features] typical inputs, for the channels' means and ranges.
    """

    @torch.no_grad()
    def __init__(self, linear: nn.Linear, sample_inputs: Tensor) -> None:
        super().__init__()
        channel_mean = sample_inputs.mean(dim=0)
        channel_range = (sample_inputs - channel_mean).abs().amax(dim=0)
        channel_norm = linear.weight.square().sum(dim=0).sqrt()
        # Adding the mean range keeps a channel that is constant in the sample from being amplified.
        ratio = (channel_range + channel_range.mean() + 1e-6) / (channel_norm + 1e-6)
        smoothing = ratio**SMOOTHING_EXPONENT
        self._matrix = Int8Matrix(linear.weight * smoothing)
        self._input_factor, self._input_offset = 1 / smoothing, -channel_mean / smoothing
        self._bias = linear(channel_mean)

    def forward(self, inputs: Tensor) -> Tensor:
        smoothed = torch.addcmul(self._input_offset, inputs.flatten(0, -2), self._input_factor)
        outputs = self._matrix.multiply(smoothed, compute_row_scales(smoothed), self._bias)
        return outputs.unflatten(0, inputs.shape[:-1])
