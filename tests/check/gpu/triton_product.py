"""Matrix products in Triton that reach all three matrices through tensor maps."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

TILE = 64

triton.set_allocator(lambda size, _alignment, _stream: torch.empty(size, device="cuda", dtype=torch.int8))


@triton.jit
def multiply_tile(product, left, right, depth, tile: tl.constexpr):
    row, column = tl.program_id(0) * tile, tl.program_id(1) * tile
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, depth, tile):
        total += tl.dot(left.load([row, start]), right.load([start, column]))
    product.store([row, column], total.to(tl.bfloat16))


@triton.jit
def describe_and_multiply_tile(product, left, right, rows, columns, depth, tile: tl.constexpr):
    multiply_tile(
        tl.make_tensor_descriptor(product, [rows, columns], [columns, 1], [tile, tile]),
        tl.make_tensor_descriptor(left, [rows, depth], [depth, 1], [tile, tile]),
        tl.make_tensor_descriptor(right, [depth, columns], [columns, 1], [tile, tile]),
        depth,
        tile,
    )


@triton.jit
def multiply_into_the_first(products, left, right, count, side: tl.constexpr):
    """It makes a map of each product in turn, in one place."""
    first = tl.make_tensor_descriptor(left, [side, side], [side, 1], [side, side]).load([0, 0])
    second = tl.make_tensor_descriptor(right, [side, side], [side, 1], [side, side]).load([0, 0])
    total = tl.dot(first, second).to(tl.bfloat16)
    for index in tl.range(count, num_stages=1):
        product = tl.make_tensor_descriptor(products + index * side * side, [side, side], [side, 1], [side, side])
        if index == 0:
            product.store([0, 0], total)


def multiply_by_made_maps(left, right):
    product = left.new_empty(left.shape[0], right.shape[1])
    grid = product.shape[0] // TILE, product.shape[1] // TILE
    describe_and_multiply_tile[grid](product, left, right, *product.shape, left.shape[1], TILE)
    return product


def multiply(left, right):
    product = left.new_empty(left.shape[0], right.shape[1])
    maps = [TensorDescriptor.from_tensor(matrix, [TILE, TILE]) for matrix in (product, left, right)]
    multiply_tile[product.shape[0] // TILE, product.shape[1] // TILE](*maps, left.shape[1], TILE)
    return product
