"""Indices of any rank, and paired ones, against NumPy."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import towpath

PLACES = ["cpu", "pinned", None]


def placed(values, place, rng):
    """The values in some order of their axes, with gaps, and the array around them."""
    order = rng.permutation(values.ndim) if rng.random() < 0.6 else np.arange(values.ndim)
    steps = [int(rng.choice([1, 1, 2, -1])) for _ in order]
    whole = towpath.to(
        np.zeros([values.shape[a] * abs(s) for a, s in zip(order, steps, strict=True)], values.dtype), place
    )
    view = whole[(*(slice(None, None, step) for step in steps), ...)].transpose(np.argsort(order).tolist())
    towpath.copy(view, values)
    return view


def draw_side(rng, shape, distinct):
    """An array's shape, its indices, and the same for NumPy, such that indexing gives `shape`."""
    kind = rng.choice(["plain", "one", "paired", "apart"])
    begin = 0 if kind == "apart" else int(rng.integers(0, len(shape) + 1))
    end = int(rng.integers(begin, len(shape) + 1))
    if kind == "plain" or (kind == "apart" and end == len(shape)):
        return shape, None, ...
    block, count = shape[begin:end], int(np.prod(shape[begin:end]))
    extents = (count + 2,) if kind == "one" else (count // 3 + 1, 3)
    flat = rng.choice(int(np.prod(extents)), count, replace=not distinct).reshape(block)
    parts = [
        np.asarray(part - extent * rng.integers(0, 2, block)).astype(rng.choice(["i4", "i8"]))
        for part, extent in zip(np.unravel_index(flat, extents), extents, strict=True)
    ]
    if kind == "apart":
        return (
            (extents[0], shape[end], extents[1], *shape[end + 1 :]),
            ((0, 2), parts),
            (parts[0], slice(None), parts[1]),
        )
    axes = tuple(range(begin, begin + len(extents)))
    return (*shape[:begin], *extents, *shape[end:]), (axes, parts), (*[slice(None)] * begin, *parts, ...)


def index_for(side, rng):
    return side and {side[0]: tuple(placed(part, PLACES[rng.integers(3)], rng) for part in side[1])}


@settings(deadline=None, max_examples=400)
@given(st.integers(0, 2**32), st.lists(st.integers(1, 5), max_size=4), st.sampled_from(["i4", "f8", "u1"]))
def test_random_copies(seed, shape, dtype):
    rng = np.random.default_rng(seed)
    dst_shape, dst_side, dst_key = draw_side(rng, tuple(shape), True)
    src_shape, src_side, src_key = draw_side(rng, tuple(shape), False)
    wanted, values = np.zeros(dst_shape, dtype), np.asarray(rng.integers(1, 200, src_shape, "i4"))
    dst, src = (placed(each, PLACES[rng.integers(3)], rng) for each in (wanted, values))
    options = {"dst_index": index_for(dst_side, rng), "src_index": index_for(src_side, rng), "casting": "unsafe"}
    towpath.copy(dst, src, stream=towpath.Stream() if seed % 2 else None, **options)
    wanted[dst_key] = values[src_key]
    assert (dst.numpy() == wanted).all()


@pytest.mark.parametrize(("cache_at", "tokens_at", "index_at"), list(itertools.product(PLACES, repeat=3)))
@pytest.mark.parametrize("padding", [-1, 2])
def test_tokens_go_to_blocks_and_offsets_in_every_layer(cache_at, tokens_at, index_at, padding):
    values = np.arange(1, 1 + 3 * 4 * 2 * 8, dtype="i2").reshape(3, 4, 2, 8)
    caches = [towpath.to(np.zeros((5, 2, 4, 8), "i2"), cache_at) for _ in values]
    tokens = [towpath.to(each, tokens_at) for each in values]
    # With a padding of 2, the second token's place in the layer must not be taken for it.
    blocks, offsets = np.array([4, 0, padding, 1]), np.array([3, -2, 0, padding])
    index = {(0, 2): (towpath.to(blocks, index_at), towpath.to(offsets, index_at))}
    towpath.copy_many(zip(caches, tokens, strict=True), dst_index=index, skip_index=padding)
    back = [towpath.to(np.full_like(each, -7), tokens_at) for each in values]
    towpath.prepare(zip(back, caches, strict=True), src_index=index, skip_index=padding).run()
    for cache, got, layer in zip(caches, back, values, strict=True):
        wanted = np.zeros(cache.shape, "i2")
        wanted[blocks[:2], :, offsets[:2]] = layer[:2]
        assert (cache.numpy() == wanted).all()
        assert (got.numpy()[:2] == layer[:2]).all()
        assert (got.numpy()[2:] == -7).all()


@pytest.mark.parametrize("place", PLACES)
def test_lists_narrow_integers_broadcasts_fills_and_scales(place):
    values = np.arange(24, dtype="f4").reshape(6, 4)
    table, out, ids = towpath.to(values, place), towpath.empty((2, 3, 4), "f4", place), np.array([[5, 0, 1], [2, 2, 3]])
    for positions in (ids.tolist(), ids.astype("u1"), ids.astype(">i4")):
        towpath.fill(out, 0)
        towpath.copy(out, table, src_index={0: positions})
        assert (out.numpy() == values[ids]).all()
    scale = np.arange(6, dtype="f4").reshape(2, 3, 1)
    towpath.copy(out, table, src_index={0: ids}, scale=scale)
    assert (out.numpy() == values[ids] * scale).all()
    with pytest.raises(ValueError, match="scale varies along the axes 0 to 1"):
        towpath.copy(out, table, src_index={0: ids}, scale=scale[0])

    towpath.fill(table, -1, dst_index={(0, 1): ([[0], [3]], [1, 2])})
    towpath.copy(table, np.array([8, 9], "f4"), dst_index={(1, 0): ([0, 3], [[4], [5]])})
    values[[[0], [3]], [1, 2]], values[[[4], [5]], [0, 3]] = -1, [8, 9]
    towpath.copy(out[:0], table, src_index={0: ids[:0]})
    assert (table.numpy() == values).all()


def test_a_pair_is_checked_on_each_axis():
    cache, tokens = towpath.to(np.zeros((5, 4)), None), np.ones(2)
    with pytest.raises(IndexError, match=r"index 4 at position 1 .* axis 1 of dst, which has extent 4"):
        towpath.copy(cache, tokens, dst_index={(0, 1): ([0, 1], [0, 4])})
    assert not cache.numpy().any()
    stream = towpath.Stream()
    index = {(0, 1): ([0, 1], towpath.to(np.array([2, 4]), None))}
    towpath.copy(cache, towpath.to(tokens, None), dst_index=index, stream=stream)
    with pytest.raises(IndexError, match=r"index 4 at position 1.* axis 1 of dst, of extent 4"):
        stream.synchronize()
    assert np.flatnonzero(cache.numpy()).tolist() == [2]


@pytest.mark.parametrize(
    ("index", "error", "message"),
    [
        ({(0, 1): ([0, 1], [0, 1, 2])}, IndexError, "do not broadcast"),
        ({(0, 1): ([0, 1],)}, ValueError, "tuple of 2 arrays"),
        ({(0, 1): ([0], [0]), 2: [0]}, ValueError, "no other entry"),
        ({(0, 0): ([0], [0])}, ValueError, "axis 0 twice"),
        ({0: [[0, 1], [2]]}, IndexError, "differ in length"),
        ({0: [[0, 1], [2, 3]]}, ValueError, r"from shape \(2, 2, 4, 3\) into shape \(2, 3\)"),
    ],
)
def test_bad_forms(index, error, message):
    with pytest.raises(error, match=message):
        towpath.copy(np.zeros((2, 3)), np.zeros((5, 4, 3)), src_index=index)
