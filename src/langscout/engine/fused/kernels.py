"""Triton kernels: dropout, residual and layer norm in one pass, and AdamW on a flat buffer.

A `keep_mask`, `cast_weights` or `clip_divisor` of None compiles the kernel without that part.
"""

import triton
import triton.language as tl

# Triton 3.9 warns unless this is explicit, and 3.10 turns fused multiply-add off by default.
LAUNCH_OPTIONS = {"enable_fp_fusion": True}


@triton.jit
def add_norm_forward(
    branch: tl.tensor,
    keep_mask: tl.tensor,
    residual: tl.tensor,
    affine: tl.tensor,
    output: tl.tensor,
    cast_output: tl.tensor,
    normalized: tl.tensor,
    inverse_stds: tl.tensor,
    dropout_scale: tl.tensor,
    epsilon: tl.tensor,
    WIDTH: tl.constexpr,
    BLOCK_WIDTH: tl.constexpr,
) -> None:
    """Compute one row of layer_norm(`residual` + dropout(`branch`)). `affine` is [gain, bias]."""
    row, columns = tl.program_id(0), tl.arange(0, BLOCK_WIDTH)
    offsets, mask = row * WIDTH + columns, columns < WIDTH
    values = tl.load(branch + offsets, mask, 0.0).to(tl.float32)
    if keep_mask is not None:
        values = tl.where(tl.load(keep_mask + offsets, mask, 0) != 0, values * dropout_scale, 0.0)
    values += tl.load(residual + offsets, mask, 0.0)
    values = tl.where(mask, values - tl.sum(values) / WIDTH, 0.0)
    inverse_std = 1 / tl.sqrt(tl.sum(values * values) / WIDTH + epsilon)
    values *= inverse_std
    tl.store(inverse_stds + row, inverse_std)
    tl.store(normalized + offsets, values, mask)
    values = values * tl.load(affine + columns, mask) + tl.load(affine + WIDTH + columns, mask)
    tl.store(output + offsets, values, mask)
    tl.store(cast_output + offsets, values, mask)


@triton.jit
def add_norm_backward(
    output_gradient: tl.tensor,
    cast_output_gradient: tl.tensor,
    keep_mask: tl.tensor,
    affine: tl.tensor,
    normalized: tl.tensor,
    inverse_stds: tl.tensor,
    residual_gradient: tl.tensor,
    branch_gradient: tl.tensor,
    partial_affine_gradients: tl.tensor,
    dropout_scale: tl.tensor,
    row_count: tl.tensor,
    WIDTH: tl.constexpr,
    BLOCK_WIDTH: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
) -> None:
    """Differentiate `add_norm_forward` for BLOCK_ROWS rows, and sum their gradients of `affine`."""
    block, columns = tl.program_id(0), tl.arange(0, BLOCK_WIDTH)
    gains = tl.load(affine + columns, columns < WIDTH, 0.0)
    gain_gradient, bias_gradient = tl.zeros_like(gains), tl.zeros_like(gains)
    # One row at a time: Triton's sum over the rows of a block is several times slower.
    for index in tl.static_range(BLOCK_ROWS):
        row = block * BLOCK_ROWS + index
        offsets, mask = row * WIDTH + columns, columns < (row < row_count).to(tl.int32) * WIDTH
        gradient = tl.load(output_gradient + offsets, mask, 0.0)
        gradient += tl.load(cast_output_gradient + offsets, mask, 0.0).to(tl.float32)
        values = tl.load(normalized + offsets, mask, 0.0)
        inverse_std = tl.load(inverse_stds + row, row < row_count, 0.0)
        factors = 1.0
        if keep_mask is not None:
            factors = tl.where(tl.load(keep_mask + offsets, mask, 0) != 0, dropout_scale, 0.0)
        gain_gradient += gradient * values
        bias_gradient += gradient
        gradient *= gains
        correction = tl.sum(gradient) + values * tl.sum(gradient * values)
        gradient = (gradient - correction / WIDTH) * inverse_std
        tl.store(residual_gradient + offsets, gradient, mask)
        tl.store(branch_gradient + offsets, gradient * factors, mask)
    sums = partial_affine_gradients + block * 2 * WIDTH + columns
    tl.store(sums, gain_gradient, columns < WIDTH)
    tl.store(sums + WIDTH, bias_gradient, columns < WIDTH)


@triton.jit(do_not_specialize=["decay_count", "block_count"])
def update_adamw(
    weights: tl.tensor,
    cast_weights: tl.tensor,
    gradients: tl.tensor,
    exp_avgs: tl.tensor,
    exp_avg_sqs: tl.tensor,
    learning_rate: tl.tensor,
    clip_divisor: tl.tensor,
    beta_powers: tl.tensor,
    weight_decay: tl.tensor,
    decay_count: tl.tensor,
    block_count: tl.tensor,
    BETA1: tl.constexpr,
    BETA2: tl.constexpr,
    EPSILON: tl.constexpr,
    BLOCK_SIZE: tl.constexpr,
) -> None:
    """Update `block_count` blocks of `weights`, whose first `decay_count` elements decay."""
    rate = tl.load(learning_rate)
    step_size = rate / (1 - tl.load(beta_powers)).to(tl.float32)
    variance_scale = 1 / (1 - tl.load(beta_powers + 1)).to(tl.float32)
    gradient_scale = 1.0 if clip_divisor is None else 1 / tl.load(clip_divisor)
    for block in range(tl.program_id(0), block_count, tl.num_programs(0)):
        offsets = tl.cast(block, tl.int64) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
        gradient = tl.load(gradients + offsets).to(tl.float32) * gradient_scale
        exp_avg = BETA1 * tl.load(exp_avgs + offsets) + (1 - BETA1) * gradient
        exp_avg_sq = BETA2 * tl.load(exp_avg_sqs + offsets) + (1 - BETA2) * gradient * gradient
        denominator = tl.sqrt(exp_avg_sq * variance_scale) + EPSILON
        decay = tl.where(offsets < decay_count, 1 - rate * weight_decay, 1.0)
        weight = tl.load(weights + offsets) * decay - step_size * exp_avg / denominator
        tl.store(exp_avgs + offsets, exp_avg)
        tl.store(exp_avg_sqs + offsets, exp_avg_sq)
        tl.store(weights + offsets, weight)
        if cast_weights is not None:
            tl.store(cast_weights + offsets, weight)
