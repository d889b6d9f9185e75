"""A matrix product in Triton that reaches all three matrices through tensor maps."""

import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

TILE = 64


@triton.jit
def multiply_tile(product, left, right, depth, tile: tl.constexpr):
    row, column = tl.program_id(0) * tile, tl.program_id(1) * tile
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, depth, tile):
        total += tl.dot(left.load([row, start]), right.load([start, column]))
    product.store([row, column], total.to(tl.bfloat16))


def multiply(left, right):
    product = left.new_empty(left.shape[0], right.shape[1])
    maps = [TensorDescriptor.from_tensor(matrix, [TILE, TILE]) for matrix in (product, left, right)]
    multiply_tile[product.shape[0] // TILE, product.shape[1] // TILE](*maps, left.shape[1], TILE)
    return product
