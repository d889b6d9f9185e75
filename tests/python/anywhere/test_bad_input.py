"""Each mistake raises what a NumPy user expects, names the cause, and writes nothing."""

import contextlib

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import towpath
from kit.dlpack import Producer

ONES = np.ones((4, 6), np.float32)
ADDRESS = ONES.ctypes.data


@pytest.fixture(params=["numpy", "device"])
def dst(request):
    array = np.zeros_like(ONES) if request.param == "numpy" else towpath.to(np.zeros_like(ONES), None)
    yield array
    assert not towpath.asarray(array).numpy().any()


class Interface:
    def __init__(self, **fields):
        self.__cuda_array_interface__ = {"shape": (4, 6), "typestr": "<f4", "data": (ADDRESS, False)} | fields


@pytest.mark.parametrize(
    ("src", "error", "cause"),
    [
        (ONES.T, ValueError, r"\(6, 4\) into shape \(4, 6\)"),
        (np.ones((2, 4, 6), np.float32), ValueError, "broadcast"),
        (ONES.astype("f8"), TypeError, "float32 but src has float64"),
        (ONES.view("i4"), TypeError, "int32"),
        (ONES.astype(">f4"), TypeError, ">f4"),
        (ONES.astype(object), TypeError, "Python objects"),
        (np.zeros(6, [("O", "f4"), ("b", object)]), TypeError, "Python objects"),
        (np.ones((1,) * 33, np.float32), ValueError, "33 axes"),
        (ONES.tolist(), TypeError, "src must be an array.*not list"),
        (1.0, TypeError, "fill"),
        (None, TypeError, "NoneType"),
        (Interface(), ValueError, "GPU"),
        (Interface(data=(0, False)), ValueError, "no memory"),
        (Interface(data=(-1, False)), ValueError, "not a pointer"),
        (Interface(shape=(4, -6)), ValueError, "negative"),
        (Interface(shape=(2**62, 2**62)), ValueError, "address space"),
        (Interface(shape=(2**70,)), ValueError, "overflows"),
        (Interface(strides=(4,)), ValueError, "2 axes but 1 strides"),
        (Interface(strides=(-(2**62), 4)), ValueError, "address space"),
        (Interface(stream=0), ValueError, "ambiguous"),
        (Interface(mask=Interface()), ValueError, "mask"),
        (Interface(typestr="|O"), TypeError, "Python objects"),
        (Producer(ADDRESS, [4], device=(7, 0)), ValueError, "DLPack type 7"),
        (Producer(ADDRESS, [4], version=(2, 0)), BufferError, "DLPack 2.0"),
        (Producer(ADDRESS, [4], bits=4), TypeError, "4 bits"),
        (Producer(ADDRESS, None, ndim=2), ValueError, "no shape"),
        (Producer(ADDRESS, [4], ndim=-1), ValueError, "-1 axes"),
        (Producer(ADDRESS, [4], byte_offset=2**64 - 1), ValueError, "byte_offset"),
        (Producer(None, [4]), ValueError, "no memory"),
    ],
)
def test_bad_sources(dst, src, error, cause):
    with pytest.raises(error, match=cause):
        towpath.copy(dst, src)
    with pytest.raises(error, match=rf"pairs\[1\]: .*{cause}" if cause != "GPU" else cause):
        towpath.copy_many([(dst, ONES), (dst, src)])
    assert not isinstance(src, Producer) or src.exports == src.deletions


@pytest.mark.parametrize(
    ("index", "error", "cause"),
    [
        ({0: [0, 1, 2, 4]}, IndexError, "4"),
        ({0: [0, 1, 2, -5]}, IndexError, "-5"),
        ({0: np.array([0, 1, 2, 2**63], np.uint64)}, IndexError, "out of bounds"),
        ({0: [0, 1, 2, 2**70]}, IndexError, "out of bounds"),
        ({0: [0.0, 1, 2, 3]}, IndexError, "integers"),
        ({0: np.zeros(4)}, IndexError, "not float64"),
        ({0: np.ones(4, bool)}, IndexError, "not bool"),
        ({0: [True] * 4}, IndexError, "integers"),
        ({0: np.zeros((2, 2), int)}, ValueError, r"shape \(2, 2, 6\)"),
        ({0: slice(4)}, IndexError, "slice the array"),
        ({0: [0, 1, 2]}, ValueError, "broadcast"),
        ({2: [0]}, towpath.AxisError, "axis 2"),
        ({0: range(4), -2: range(4)}, ValueError, "twice"),
        ({"0": [0]}, TypeError, "integer"),
        ([0, 1, 2, 3], TypeError, "map axes"),
    ],
)
@pytest.mark.parametrize("side", ["dst_index", "src_index"])
def test_bad_indices(dst, side, index, error, cause):
    with pytest.raises(error, match=cause):
        towpath.copy(dst, ONES, **{side: index})


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("place", [0, 63, 64, 199])
def test_a_bad_index_is_found_anywhere_in_a_long_array(dtype, place):
    positions = np.resize(np.array([-4, 3], dtype), 200)
    for bad in (4, -5, np.iinfo(dtype).min, np.iinfo(dtype).max):
        positions[place] = bad
        with pytest.raises(IndexError, match=f"index {bad} at position {place} "):
            towpath.copy(np.zeros(200), np.ones(4), src_index={0: positions})


def test_a_bad_index_on_the_device_is_reported_at_the_next_wait():
    result = towpath.empty(2, "i8")
    with pytest.raises(IndexError, match="9"):
        towpath.copy(result, towpath.to(np.arange(4), None), src_index={0: towpath.to(np.array([0, 9]), None)})
        result.numpy()


def test_types_of_one_size_are_told_apart():
    for a, b in [(ml_dtypes.bfloat16, "f2"), (ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn), ("M8[s]", "M8[ms]")]:
        with pytest.raises(TypeError, match="converts nothing"):
            towpath.copy(np.zeros(2, a), np.zeros(2, b))


@pytest.mark.parametrize(
    "target", [b"abcd", np.broadcast_to(np.uint8(0), 4), towpath.asarray(b"abcd")[:], Producer(ADDRESS, [4], flags=1)]
)
def test_read_only_destinations(target):
    for write in (
        lambda: towpath.copy(target, b"wxyz"),
        lambda: towpath.fill(target, 1),
        lambda: towpath.use(writes=target).__enter__(),
    ):
        with pytest.raises(ValueError, match="read-only"):
            write()


def test_a_destination_that_overlaps_itself():
    with pytest.raises(ValueError, match="overlap"):
        towpath.copy(np.lib.stride_tricks.as_strided(np.zeros(4), (4,), (0,)), np.ones(4))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: towpath.empty(1, "f4", "cuda:99"), ValueError, "no device 'cuda:99'; choose from"),
        (lambda: towpath.empty(1, "f4", "tpu"), ValueError, "'tpu'"),
        (lambda: towpath.empty(1, "f4", -1), ValueError, "no device"),
        (lambda: towpath.empty(1, "f4", 1.5), TypeError, "device"),
        (lambda: towpath.empty((2, -1), "f4"), ValueError, "negative"),
        (lambda: towpath.empty((1.5,), "f4"), TypeError, "integer"),
        (lambda: towpath.empty((1,) * 33, "f4"), ValueError, "32 axes"),
        (lambda: towpath.empty((2**40, 2**40), "f4"), ValueError, "too big"),
        (lambda: towpath.empty(2**58, "f4"), MemoryError, "bytes"),
        (lambda: towpath.empty(1, "float33"), TypeError, "not a dtype"),
        (lambda: towpath.empty(1, object), TypeError, "Python objects"),
        (lambda: towpath.Stream("pinned"), ValueError, "host memory"),
        (lambda: towpath.copy(ONES, ONES, stream=7), TypeError, "native=handle"),
        (lambda: towpath.copy(ONES), TypeError, "'src'"),
        (lambda: towpath.copy(ONES, ONES, None), TypeError, "2 positional"),
        (lambda: towpath.copy(ONES, ONES, index=0), TypeError, "'index'"),
        (lambda: towpath.copy_many([ONES]), TypeError, "a pair"),
        (lambda: towpath.copy_many([(ONES,)]), ValueError, "1 items"),
        (lambda: towpath.asarray(ONES)[0, 6], IndexError, "index 6 is out of bounds for axis 1 with size 6"),
        (lambda: towpath.asarray(ONES)[0, 0, 0], IndexError, "too many"),
        (lambda: towpath.asarray(ONES)[..., ...], IndexError, "ellipsis"),
        (lambda: towpath.asarray(ONES)[[0, 1]], IndexError, "src_index"),
        (lambda: towpath.asarray(ONES)[::0], ValueError, "zero"),
        (lambda: towpath.asarray(ONES)[(None,) * 31], IndexError, "32 axes"),
        (lambda: towpath.asarray(ONES).transpose(0, 0), ValueError, "once"),
        (lambda: towpath.asarray(ONES).transpose(0, 2), towpath.AxisError, "axis 2"),
        (lambda: towpath.Array(), TypeError, "cannot create"),
        (lambda: towpath.Array.from_capsule(3, "f4"), TypeError, "towpath.view"),
    ],
)
def test_other_mistakes(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


numbers = st.integers(-8, 8) | st.sampled_from([2**31, 2**63 - 1, -(2**63), 2**64, -(2**64)])
bounds = st.none() | numbers
junk = st.recursive(
    numbers | st.none() | st.floats() | st.text(max_size=3) | st.just(...) | st.builds(slice, bounds, bounds, bounds),
    lambda inner: st.lists(inner, max_size=4) | st.tuples(inner, inner) | st.dictionaries(numbers, inner, max_size=2),
)


@given(junk, junk, junk)
def test_junk_gives_a_result_or_an_ordinary_error(a, b, c):
    array = towpath.to(ONES, None)
    for call in (
        lambda: towpath.empty(a, "u1")[b],
        lambda: array[a].numpy(),
        lambda: array.transpose(a),
        lambda: towpath.copy(array, array, dst_index=a, src_index=b),
        lambda: towpath.copy(array, Interface(shape=a, strides=b, data=c)),
        lambda: towpath.copy_many(a),
        lambda: array.__dlpack__(max_version=a, dl_device=b),
    ):
        with contextlib.suppress(TypeError, ValueError, IndexError, KeyError, MemoryError, BufferError, OverflowError):
            call()
    towpath.fill(array, 2)
    assert (array.numpy() == 2).all()


def test_arguments_that_change_while_they_are_read():
    class Meddler:
        def __index__(self):
            pairs.clear()
            index.clear()
            return 0

    result, pairs = np.zeros(2), []
    index = {0: [Meddler(), 1]}
    towpath.copy(result, np.ones(2), dst_index=index)
    assert result.all()
