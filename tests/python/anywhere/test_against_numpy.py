"""Random layouts, indices and memories give the bytes that NumPy gives."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import towpath

DTYPES = [
    *map(np.dtype, ["?", "u1", "i2", "f2", "f4", "i8", "c16", ">f4", "g", "S3", "U2", "M8[ms]", "V5"]),
    np.dtype([("x", "u1"), ("y", "f4")]),
    np.dtype(ml_dtypes.bfloat16),
    np.dtype(ml_dtypes.float8_e4m3fn),
]
PLACES = ["numpy", "cpu", "pinned", *map(str, towpath.devices())]
shapes = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=7)
streams = st.sampled_from([None, *map(towpath.Stream, towpath.devices())])


def noise(shape, dtype, seed):
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.random.default_rng(seed).integers(0, 2 if dtype == "?" else 256, size, np.uint8)
    return raw.view(dtype).reshape(shape)


def raw(array):
    return array.view(f"V{array.itemsize}")


class Twin:
    """A random view of an array in some memory, beside the same view of a NumPy array."""

    def __init__(self, data, shape, dtype):
        order = data.draw(st.permutations(range(len(shape))))
        steps = [data.draw(st.sampled_from([1, 1, -1, 2, -3])) for _ in shape]
        margins = [data.draw(st.integers(0, 2)) for _ in shape]
        extents = [shape[axis] * abs(step) + margin for axis, step, margin in zip(order, steps, margins, strict=True)]
        self.model_base = noise(extents, dtype, data.draw(st.integers(0, 99)))
        place = data.draw(st.sampled_from(PLACES))
        self.base = raw(self.model_base).copy().view(dtype) if place == "numpy" else towpath.to(self.model_base, place)
        crop, stride = (*(slice(m, None) for m in margins), ...), (*(slice(None, None, s) for s in steps), ...)
        axes = [int(axis) for axis in np.argsort(order)]
        self.view = self.base[crop][stride].transpose(axes)
        self.model = raw(self.model_base)[crop][stride].transpose(axes)

    def check(self):
        assert raw(towpath.asarray(self.base).numpy()).tobytes() == raw(self.model_base).tobytes()


def draw_index(data, shape, unique):
    """Gives the extents to index into, the index argument, and NumPy's key."""
    extents, index, key = list(shape), {}, [np.arange(n) for n in shape]
    for axis in data.draw(st.sets(st.sampled_from(range(len(shape))))) if shape else ():
        extents[axis] = n = shape[axis] + data.draw(st.integers(1, 3))
        values = st.integers(-n, n - 1)
        picked = data.draw(
            st.lists(values, min_size=shape[axis], max_size=shape[axis], unique_by=n.__rmod__ if unique else None)
        )
        key[axis] = np.array(picked, data.draw(st.sampled_from(["i8", "i4", "i1", ">i2"])))
        place = data.draw(st.sampled_from(["list", *PLACES]))
        given = picked if place == "list" else key[axis] if place == "numpy" else towpath.to(key[axis], place)
        index[axis - data.draw(st.sampled_from([0, len(shape)]))] = given
    return extents, index, np.ix_(*key)


def draw_broadcast(data, shape):
    kept = shape[data.draw(st.integers(0, len(shape))) :] if data.draw(st.booleans()) else shape
    return tuple(1 if data.draw(st.integers(0, 4)) == 0 else n for n in kept)


@given(st.data(), shapes, st.sampled_from(DTYPES), streams, st.booleans())
def test_copy(data, shape, dtype, stream, non_blocking):
    dst, src = Twin(data, shape, dtype), Twin(data, draw_broadcast(data, shape), dtype)
    ticket = towpath.copy(dst.view, src.view, stream=stream, non_blocking=non_blocking)
    assert isinstance(ticket, towpath.Ticket) if non_blocking else ticket is None
    dst.model[...] = src.model
    dst.check()
    src.check()


@given(st.data(), shapes, st.sampled_from(DTYPES), streams)
def test_indexed_copy(data, shape, dtype, stream):
    dst_shape, dst_index, dst_key = draw_index(data, shape, unique=True)
    src_shape, src_index, src_key = draw_index(data, draw_broadcast(data, shape), unique=False)
    dst, src = Twin(data, dst_shape, dtype), Twin(data, src_shape, dtype)
    towpath.copy(dst.view, src.view, dst_index=dst_index, src_index=src_index, stream=stream)
    dst.model[dst_key] = src.model[src_key]
    dst.check()


@given(st.data(), shapes, st.sampled_from(DTYPES), streams)
def test_fill(data, shape, dtype, stream):
    extents, index, key = draw_index(data, shape, unique=False)
    dst, item = Twin(data, extents, dtype), raw(noise((), dtype, 1))
    towpath.fill(dst.view, item.tobytes(), dst_index=index, stream=stream)
    dst.model[key] = item
    dst.check()


@given(st.data(), shapes, st.sampled_from(DTYPES), streams)
def test_copy_many_is_each_pair_in_turn(data, shape, dtype, stream):
    twins = [Twin(data, shape, dtype) for _ in range(3)]
    pairs = data.draw(st.lists(st.tuples(st.sampled_from(twins), st.sampled_from(twins)), max_size=6))
    towpath.copy_many(((dst.view, src.view) for dst, src in pairs), stream=stream)
    for dst, src in pairs:
        dst.model[...] = src.model
    for twin in twins:
        twin.check()


@given(st.data(), shapes, st.sampled_from(PLACES[1:]))
def test_slicing(data, shape, place):
    model = noise(shape, np.dtype("i4"), 0)
    key = data.draw(arrays.basic_indices(shape, allow_newaxis=True))
    view = towpath.to(model, place)[key]
    assert view.shape == model[key].shape
    assert view.T.shape == model[key].T.shape
    assert np.array_equal(view.numpy(), model[key])
    assert np.array_equal(towpath.contiguous(view.T).numpy(), model[key].T)


@pytest.mark.parametrize("place", PLACES[1:])
def test_overlap_is_as_in_memmove(place):
    array = towpath.to(np.arange(1000), place)
    array[2:] = array[:-2]
    array[:2] = -1
    assert np.array_equal(array.numpy(), [-1, -1, *range(998)])


def test_leading_axes_of_one_are_dropped():
    result = np.zeros(3)
    towpath.copy(result, np.arange(3.0).reshape(1, 1, 3))
    assert result.tolist() == [0, 1, 2]
