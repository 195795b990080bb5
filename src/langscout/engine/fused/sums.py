"""The sums behind the bias gradients and the gradient norm, for which torch's are slower."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from langscout.engine.fused.kernels import LAUNCH_OPTIONS

BLOCK_ROWS, BLOCK_WIDTH = 128, 64
SQUARE_SUM_BLOCK_SIZE = 8192


@triton.jit
def _sum_block_rows(
    values: tl.tensor,
    output: tl.tensor,
    row_count: tl.tensor,
    WIDTH: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_WIDTH: tl.constexpr,
) -> None:
    matrix = tl.program_id(1).to(tl.int64)
    columns = tl.program_id(0) * BLOCK_WIDTH + tl.arange(0, BLOCK_WIDTH)
    values += matrix * row_count * WIDTH + columns[None, :]
    total = tl.zeros([BLOCK_ROWS, BLOCK_WIDTH], tl.float32)
    for first_row in range(0, row_count, BLOCK_ROWS):
        rows = first_row + tl.arange(0, BLOCK_ROWS)[:, None]
        mask = (rows < row_count) & (columns < WIDTH)[None, :]
        total += tl.load(values + rows * WIDTH, mask, 0.0).to(tl.float32)
    tl.store(output + matrix * WIDTH + columns, tl.sum(total, 0), columns < WIDTH)


@triton.jit
def _sum_block_squares(values: tl.tensor, output: tl.tensor, BLOCK_SIZE: tl.constexpr) -> None:
    offsets = tl.program_id(0).to(tl.int64) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    block = tl.load(values + offsets).to(tl.float32)
    tl.store(output + tl.program_id(0), tl.sum(block * block))


def sum_rows(values: Tensor, output: Tensor) -> None:
    """Write the sums of `values`, [matrices, rows, width], over the rows to `output`."""
    matrix_count, row_count, width = values.shape
    _sum_block_rows[math.ceil(width / BLOCK_WIDTH), matrix_count](
        values, output, row_count, width, BLOCK_ROWS, BLOCK_WIDTH, num_warps=8, **LAUNCH_OPTIONS
    )


def compute_total_norm(buffers: list[Tensor]) -> Tensor:
    """Return the 2-norm of flat `buffers`, whose sizes are multiples of SQUARE_SUM_BLOCK_SIZE."""
    block_counts = [len(x) // SQUARE_SUM_BLOCK_SIZE for x in buffers]
    sums = buffers[0].new_empty(sum(block_counts), dtype=torch.float32)
    for buffer, output in zip(buffers, sums.split(block_counts), strict=True):
        _sum_block_squares[(len(output),)](
            buffer, output, SQUARE_SUM_BLOCK_SIZE, num_warps=8, **LAUNCH_OPTIONS
        )
    return sums.sum().sqrt()
