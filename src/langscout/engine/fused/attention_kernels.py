"""Triton kernels: attention within each window of a packed batch, forward and backward.

A program processes BLOCK_ROWS tokens of one window and one head. The tensors are:

- `projected`: [tokens, 3, HEAD_COUNT, HEAD_SIZE], the queries, keys and values
- `output`: [tokens, HEAD_COUNT, HEAD_SIZE]
- `log_sums`: [tokens, HEAD_COUNT], the logarithm of each softmax's denominator
- `keep_mask`: [tokens, HEAD_COUNT, MASK_WIDTH], for each query and key; None without dropout
- `boundaries`: [windows + 1], the cumulative window lengths
"""

import triton
import triton.language as tl


@triton.jit
def _index_head(
    rows: tl.tensor,
    end: tl.tensor,
    part: tl.constexpr,
    PART_COUNT: tl.constexpr,
    HEAD_COUNT: tl.constexpr,
    HEAD_SIZE: tl.constexpr,
    BLOCK_WIDTH: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Return the offsets and the mask of [`rows`, `part`, this program's head]."""
    columns = tl.arange(0, BLOCK_WIDTH)[None, :]
    heads = (rows[:, None] * PART_COUNT + part) * HEAD_COUNT + tl.program_id(1)
    return heads * HEAD_SIZE + columns, (rows[:, None] < end) & (columns < HEAD_SIZE)


@triton.jit
def _load_head(
    tensor: tl.tensor,
    rows: tl.tensor,
    end: tl.tensor,
    part: tl.constexpr,
    PART_COUNT: tl.constexpr,
    HEAD_COUNT: tl.constexpr,
    HEAD_SIZE: tl.constexpr,
    BLOCK_WIDTH: tl.constexpr,
) -> tl.tensor:
    offsets, mask = _index_head(rows, end, part, PART_COUNT, HEAD_COUNT, HEAD_SIZE, BLOCK_WIDTH)
    return tl.load(tensor + offsets, mask, 0.0)


@triton.jit
def _load_dropout_factors(
    keep_mask: tl.tensor,
    dropout_scale: tl.tensor,
    rows: tl.tensor,
    end: tl.tensor,
    columns: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    MASK_WIDTH: tl.constexpr,
) -> tl.tensor:
    """Return 0 or `dropout_scale` for the queries `rows` and the window's keys `columns`."""
    offsets = (rows[:, None] * HEAD_COUNT + tl.program_id(1)) * MASK_WIDTH + columns[None, :]
    return tl.where(tl.load(keep_mask + offsets, rows[:, None] < end, 0) != 0, dropout_scale, 0.0)


@triton.jit
def _multiply(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    return tl.dot(left.to(right.dtype), right, input_precision="ieee")


@triton.jit
def attention_forward(
    projected: tl.tensor,
    output: tl.tensor,
    log_sums: tl.tensor,
    keep_mask: tl.tensor,
    boundaries: tl.tensor,
    dropout_scale: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    HEAD_SIZE: tl.constexpr,
    MASK_WIDTH: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_WIDTH: tl.constexpr,
) -> None:
    """Write `output` and `log_sums` for one block of queries, with an online softmax."""
    start, end = tl.load(boundaries + tl.program_id(0)), tl.load(boundaries + tl.program_id(0) + 1)
    if start + tl.program_id(2) * BLOCK_ROWS >= end:
        return
    rows = start + tl.program_id(2) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
    query = _load_head(projected, rows, end, 0, 3, HEAD_COUNT, HEAD_SIZE, BLOCK_WIDTH)
    maximum = tl.full([BLOCK_ROWS], float("-inf"), tl.float32)
    total = tl.zeros([BLOCK_ROWS], tl.float32)
    result = tl.zeros([BLOCK_ROWS, BLOCK_WIDTH], tl.float32)
    for block in range(tl.cdiv(end - start, BLOCK_ROWS)):
        columns = block * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
        keys = start + columns
        key = _load_head(projected, keys, end, 1, 3, HEAD_COUNT, HEAD_SIZE, BLOCK_WIDTH)
        value = _load_head(projected, keys, end, 2, 3, HEAD_COUNT, HEAD_SIZE, BLOCK_WIDTH)
        if keep_mask is not None:
            factors = _load_dropout_factors(
                keep_mask, dropout_scale, rows, end, columns, HEAD_COUNT, MASK_WIDTH
            )
        logits = _multiply(query, key.T) * HEAD_SIZE**-0.5
        logits = tl.where(keys[None, :] < end, logits, float("-inf"))
        new_maximum = tl.maximum(maximum, tl.max(logits, 1))
        weights, rescale = tl.exp(logits - new_maximum[:, None]), tl.exp(maximum - new_maximum)
        maximum, total = new_maximum, total * rescale + tl.sum(weights, 1)
        if keep_mask is not None:
            weights *= factors
        result = result * rescale[:, None] + _multiply(weights, value)
    offsets, mask = _index_head(rows, end, 0, 1, HEAD_COUNT, HEAD_SIZE, BLOCK_WIDTH)
    tl.store(output + offsets, result / total[:, None], mask)
    tl.store(log_sums + rows * HEAD_COUNT + tl.program_id(1), maximum + tl.log(total), rows < end)


@triton.jit
def attention_backward(
    output_gradient: tl.tensor,
    projected_gradient: tl.tensor,
    projected: tl.tensor,
    output: tl.tensor,
    log_sums: tl.tensor,
    keep_mask: tl.tensor,
    boundaries: tl.tensor,
    dropout_scale: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    HEAD_SIZE: tl.constexpr,
    MASK_WIDTH: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_WIDTH: tl.constexpr,
) -> None:
    """Write `projected_gradient` for one block of tokens.

    An even program along the third axis writes the queries' gradient, and an odd one the keys' and
    the values'. No two programs write one element, so the result is deterministic.
    """
    start, end = tl.load(boundaries + tl.program_id(0)), tl.load(boundaries + tl.program_id(0) + 1)
    own_block, writes_queries = tl.program_id(2) // 2, tl.program_id(2) % 2 == 0
    if start + own_block * BLOCK_ROWS >= end:
        return
    gradient = tl.zeros([BLOCK_ROWS, BLOCK_WIDTH], tl.float32)  # of the queries or the keys
    value_gradient = tl.zeros([BLOCK_ROWS, BLOCK_WIDTH], tl.float32)
    indices = tl.arange(0, BLOCK_ROWS)
    for block in range(tl.cdiv(end - start, BLOCK_ROWS)):
        rows = start + tl.where(writes_queries, own_block, block) * BLOCK_ROWS + indices
        columns = tl.where(writes_queries, block, own_block) * BLOCK_ROWS + indices
        keys = start + columns
        query = _load_head(projected, rows, end, 0, 3, HEAD_COUNT, HEAD_SIZE, BLOCK_WIDTH)
        key = _load_head(projected, keys, end, 1, 3, HEAD_COUNT, HEAD_SIZE, BLOCK_WIDTH)
        value = _load_head(projected, keys, end, 2, 3, HEAD_COUNT, HEAD_SIZE, BLOCK_WIDTH)
        result = _load_head(output, rows, end, 0, 1, HEAD_COUNT, HEAD_SIZE, BLOCK_WIDTH)
        upstream = _load_head(output_gradient, rows, end, 0, 1, HEAD_COUNT, HEAD_SIZE, BLOCK_WIDTH)
        log_sum = tl.load(log_sums + rows * HEAD_COUNT + tl.program_id(1), rows < end, 0.0)
        factors = 1.0
        if keep_mask is not None:
            factors = _load_dropout_factors(
                keep_mask, dropout_scale, rows, end, columns, HEAD_COUNT, MASK_WIDTH
            )
        weights = tl.exp(_multiply(query, key.T) * HEAD_SIZE**-0.5 - log_sum[:, None])
        weights = tl.where(keys[None, :] < end, weights, 0.0)
        mean = tl.sum(upstream.to(tl.float32) * result.to(tl.float32), 1)[:, None]
        logit_gradient = weights * (_multiply(upstream, value.T) * factors - mean) * HEAD_SIZE**-0.5
        if writes_queries:
            gradient += _multiply(logit_gradient, key)
        else:
            gradient += _multiply(logit_gradient.to(query.dtype).T, query)
            value_gradient += _multiply((weights * factors).to(query.dtype).T, upstream)
    rows = start + own_block * BLOCK_ROWS + indices
    offsets, mask = _index_head(rows, end, 0, 3, HEAD_COUNT, HEAD_SIZE, BLOCK_WIDTH)
    if writes_queries:
        tl.store(projected_gradient + offsets, gradient, mask)
    else:
        tl.store(projected_gradient + offsets + HEAD_COUNT * HEAD_SIZE, gradient, mask)
        tl.store(projected_gradient + offsets + 2 * HEAD_COUNT * HEAD_SIZE, value_gradient, mask)
