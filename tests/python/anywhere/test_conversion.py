"""Converting copies, beside NumPy and ml_dtypes."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import towpath

INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
NARROW = [np.dtype(kind) for kind in (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, np.float16, ml_dtypes.bfloat16)]
FLOATS = [*NARROW, np.dtype("float32"), np.dtype("float64")]
REALS = [np.dtype(bool), *INTEGERS, *FLOATS]
PLACES = ["cpu", None]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def values_of(dtype):
    """Every value of a narrow type; of a wide one, random bits and the neighbours of each tie."""
    if dtype.itemsize <= 2:
        return (
            np.array([False, True] * 2)
            if dtype.kind == "b"
            else np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)
        )
    bits = np.frombuffer(np.random.default_rng(1).bytes(8000 * dtype.itemsize), dtype)
    powers = np.array([sign * 2.0**power for sign in (1, -1) for power in range(65)]).astype(dtype)
    steps = [np.unique(values_of(kind).astype("f8"))[:: 1 if kind.itemsize == 1 else 61] for kind in NARROW]
    ties = [((step[1:] + step[:-1]) / 2).astype(dtype) for step in steps]
    edges = np.concatenate([powers, *ties, np.array([464, 61440, 65520, np.inf, -np.inf, np.nan]).astype(dtype)]).view(
        f"u{dtype.itemsize}"
    )
    return np.concatenate([bits, *((edges + shift - 1).view(dtype) for shift in range(3))])


def round_to_odd(values):
    """ml_dtypes rounds a wide value twice, by way of float32. Rounding to odd on the way makes that harmless."""
    near = values.astype("f4")
    exact = values.astype(np.longdouble)
    bits = near.view("u4") - (abs(near) > abs(exact)).astype("u4")
    return (bits | (near != exact).astype("u4")).view("f4")


def expected(values, dtype, saturate):
    if dtype in INTEGERS and (values.dtype in FLOATS or saturate):
        limits = np.iinfo(dtype)
        wide = np.nan_to_num(
            values.astype("f8").astype(np.longdouble) if values.dtype in NARROW else values.astype(np.longdouble)
        )
        return np.clip(wide, np.longdouble(limits.min), np.longdouble(limits.max)).astype(dtype)
    values = round_to_odd(values) if dtype in NARROW and values.itemsize > 2 else values
    values = values.astype("f4") if dtype in FLOATS and values.itemsize <= 2 else values
    if saturate and dtype in FLOATS and values.dtype in FLOATS:
        largest = np.float64(ml_dtypes.finfo(dtype).max)
        values = np.clip(values.astype("f8"), -largest, largest)
    return values.astype(dtype)


def assert_same_bits(got, wanted):
    same = got.view(f"u{got.itemsize}") == wanted.view(f"u{got.itemsize}")
    if got.dtype in FLOATS:
        same |= np.isnan(got) & np.isnan(wanted)
    assert same.all(), (got.dtype, got[~same][:5], wanted[~same][:5])


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("source", REALS, ids=str)
def test_every_pair_of_types(place, source):
    values = values_of(source)
    values = values[: len(values) // 4 * 4]
    array = towpath.to(values, place)
    for dtype, saturate in itertools.product(REALS, (False, True)):
        assert_same_bits(
            towpath.to(array, place, dtype=dtype, saturate=saturate).numpy(), expected(values, dtype, saturate)
        )


@pytest.mark.parametrize(("source", "dtype"), [("f4", "f2"), ("f4", ml_dtypes.bfloat16), ("f8", "f4")])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((256, 384), (1, 0)),
        ((301, 263), (1, 0)),
        ((3, 30011), (1, 0)),
        ((30011, 3), (1, 0)),
        ((7, 9, 61, 19), (3, 2, 0, 1)),
    ],
)
@pytest.mark.parametrize("margin", [0, 3])
def test_floats_are_halved_while_they_are_permuted(source, dtype, shape, axes, margin):
    values = np.resize(values_of(np.dtype(source)), shape)
    wanted = np.zeros([shape[axis] + margin * (axis == axes[-1]) for axis in axes], dtype)
    got = towpath.to(wanted, None)
    towpath.copy(got[..., margin:], towpath.to(values, None).transpose(axes), casting="same_kind")
    wanted[..., margin:] = values.transpose(axes)
    assert_same_bits(got.numpy(), wanted)


def allows(source, dtype, casting):
    try:
        towpath.copy(np.empty(2, dtype), np.zeros(2, source), casting=casting)
    except TypeError:
        return False
    return True


@pytest.mark.parametrize("casting", ["no", "equiv", "safe", "same_kind", "unsafe"])
def test_casting_follows_numpy(casting):
    reals = ["?", *INTEGERS, "f2", "f4", "f8", ">f4", ">i2"]
    for kinds in (reals, ["c8", "c16", ">c8"]):
        for source, dtype in itertools.product(kinds, kinds):
            assert allows(source, dtype, casting) == np.can_cast(source, dtype, casting), (source, dtype)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("coefficients", ["cpu", "pinned", None])
def test_images_are_normalised_on_the_way(place, coefficients):
    images = np.random.default_rng(2).integers(0, 256, (6, 50, 60, 3), np.uint8).transpose(0, 3, 1, 2)
    mean, std = np.array([123.7, 116.3, 103.5]).reshape(3, 1, 1), np.array([58.4, 57.1, 57.4]).reshape(3, 1, 1)
    batch = towpath.empty(images.shape, "float32", place)
    towpath.copy(batch, images, casting="safe", scale=towpath.to(1 / std, coefficients), bias=-mean / std)
    fused = images * (1 / std).astype("f4").astype("f8") + (-mean / std).astype("f4")
    assert_same_bits(batch.numpy(), fused.astype("f4"))


@pytest.mark.parametrize("place", PLACES)
def test_numbers_lists_indices_batches_and_overlap(place):
    values = np.arange(12, dtype="f4").reshape(4, 3)
    array, out = towpath.to(values, place), towpath.empty((2, 3), "float16", place)
    towpath.copy(array, array, scale=2, bias=[1, 2, 3])
    values = values * 2 + [1, 2, 3]
    towpath.copy(out, array, src_index={0: [3, 1]}, casting="same_kind", scale=np.float32(0.5))
    assert (out.numpy() == values[[3, 1]] / 2).all()
    towpath.copy(array[1:], array[:-1], bias=1.0)
    values[1:] = values[:-1] + 1
    wide, swapped = np.empty((3, 4), "f8"), np.empty((4, 3), ">i2")
    towpath.copy_many([(wide, array.T), (swapped, array)], casting="unsafe", scale=-1)
    assert (wide == -values.T).all()
    assert (swapped == -values).all()
    assert (towpath.to(values.astype(">c16") * 1j, place, dtype="complex64", scale=2).numpy() == values * 2j).all()


def test_explain_names_the_side_that_converts():
    dst, src = np.empty(4, "f8"), np.ones(4, "f4")
    assert towpath.explain(dst, src, casting="safe").converted_by == "host"
    assert towpath.explain(dst, dst[::-1]).converted_by is None


@pytest.mark.parametrize(
    ("dtype", "arguments", "error", "message"),
    [
        ("f2", {"casting": "safe"}, TypeError, "float32 to float16"),
        ("c8", {"casting": "unsafe"}, TypeError, "float32 to complex64"),
        ("M8[s]", {"casting": "unsafe"}, TypeError, "datetime64"),
        ("f4", {"casting": "any"}, ValueError, "casting is 'any'"),
        ("f4", {"scale": np.ones(2)}, ValueError, "scale has extent 2"),
        ("f4", {"bias": np.ones((2, 3))}, ValueError, "bias varies along axes 0 and 1"),
        ("f4", {"bias": np.ones((1, 2, 3))}, ValueError, "bias has rank 3"),
        ("f4", {"scale": 1j}, TypeError, "scale must be a real"),
        ("f4", {"scale": np.ones(3, "c8")}, TypeError, "scale has the type complex64"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(dtype, arguments, error, message):
    dst = np.zeros((2, 3), dtype)
    with pytest.raises(error, match=message):
        towpath.copy(dst, np.ones((2, 3), "f4"), **arguments)
    assert not dst.view("u1").any()
