"""Many arrays at once: batches with indices, prepared batches, nested arrays and stacks."""

import collections
import itertools
import mmap

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import towpath

PLACES = ["cpu", "pinned", None]


def noise(shape, dtype="u2", seed=0):
    return np.random.default_rng(seed).integers(1, 200, shape).astype(dtype)


@pytest.mark.parametrize(("pool_at", "layers_at", "index_at"), list(itertools.product(PLACES, repeat=3)))
@pytest.mark.parametrize(("width", "dtype"), [(64, "u2"), (37, "u2"), (20000, "u2"), (64, "f4")])
def test_blocks_of_every_layer_go_there_and_back(pool_at, layers_at, index_at, width, dtype):
    values = [noise((9, 2, width), seed=k) for k in range(5)]
    layers = [towpath.to(each, layers_at) for each in values]
    pool = towpath.to(np.zeros((7, 5, 2, width), dtype), pool_at)
    slots, blocks = (
        towpath.to(np.array([3, -1, 0, 5, 1]), index_at),
        towpath.to(np.array([8, 2, 0, -1, -2], "i4"), index_at),
    )
    pairs = [(pool[:, k], layer) for k, layer in enumerate(layers)]
    towpath.copy_many(pairs, dst_index={0: slots}, src_index={0: blocks}, skip_index=-1, casting="unsafe")
    wanted = np.zeros(pool.shape, dtype)
    wanted[[3, 0, 1]] = np.stack(values, 1)[[8, 0, 7]]
    assert (pool.numpy() == wanted).all()

    towpath.copy_many(
        [pair[::-1] for pair in pairs],
        dst_index={0: blocks},
        src_index={0: [1, 3, -1, 0, 0]},
        skip_index=-1,
        casting="unsafe",
    )
    for k, (layer, before) in enumerate(zip(layers, values, strict=True)):
        before[[8, 2, 7]] = wanted[[1, 3, 0], k]
        assert (layer.numpy() == before).all()


@pytest.mark.parametrize("place", PLACES)
def test_pairs_with_indices_keep_their_order(place):
    rows = [towpath.to(np.arange(4) + 10 * k, place) for k in range(4)]
    towpath.copy_many(itertools.pairwise(rows[::-1]), src_index={0: [3, 2, 1, 0]})
    towpath.copy_many([(b, a) for a, b in itertools.pairwise(rows)][1:], dst_index={0: [1, 2, 3, 0]})
    assert [row.numpy().tolist() for row in rows] == [[0, 1, 2, 3], [3, 2, 1, 0], [0, 3, 2, 1], [1, 0, 3, 2]]


@pytest.mark.parametrize("place", PLACES)
def test_small_conversions_of_one_shape(place):
    values = [noise((3, 5), "f4", k) for k in range(6)]
    halves = [towpath.empty((5, 3), "f2", place) for _ in values]
    towpath.copy_many([(a, b.T) for a, b in zip(halves, values, strict=True)], casting="same_kind", scale=[1, 2, 4])
    assert all((a.numpy() == b.T * [1, 2, 4]).all() for a, b in zip(halves, values, strict=True))


@pytest.mark.parametrize("place", PLACES)
def test_padding_in_one_copy_or_fill(place):
    array = towpath.to(np.zeros(4), place)
    towpath.fill(array, 5, dst_index={0: [99, 1]}, skip_index=99)
    towpath.copy(array, np.arange(4.0), src_index={0: [3, 0, 0, 2]}, skip_index=0)
    assert array.numpy().tolist() == [3, 5, 0, 2]


def test_a_bad_pair_or_index_is_named_before_anything_moves():
    first, second = np.zeros(2, "i8"), np.zeros(2, "i8")
    with pytest.raises(IndexError, match=r"pairs\[1\]: index 3 at position 1"):
        towpath.copy_many([(first, np.ones(4, "i8")), (second, np.ones(3, "i8"))], src_index={0: [0, 3]})
    with pytest.raises(ValueError, match=r"pairs\[1\]: dst may overlap the batch's indices"):
        towpath.copy_many([(first, np.ones(4, "i8")), (second, np.ones(4, "i8"))], src_index={0: second})
    with pytest.raises(ValueError, match=r"pairs\[1\]: dst has 2 axes"):
        towpath.copy_many([(first, np.ones(4, "i8")), (second[None], np.ones(4, "i8"))], src_index={0: [0, 1]})
    assert not first.any()


def test_a_bad_index_on_the_device_is_reported_once():
    stream = towpath.Stream()
    pairs = [(towpath.to(np.zeros(2), None), towpath.to(np.ones(3), None)) for _ in range(3)]
    towpath.copy_many(pairs, src_index={0: towpath.to(np.array([7, 0]), None)}, stream=stream)
    with pytest.raises(IndexError, match=r"index 7 at position 0.*of extent 3"):
        stream.synchronize()
    stream.synchronize()
    assert all(dst.numpy().tolist() == [0, 1] for dst, _ in pairs)


def test_a_plan_takes_new_indices_of_any_length():
    layers, pool = [towpath.to(noise((6, 8), seed=k), None) for k in range(3)], np.zeros((4, 3, 8), "u2")
    plan = towpath.prepare(
        [(pool[:, k], layer) for k, layer in enumerate(layers)], dst_index={0: [0]}, src_index={0: [5]}, skip_index=-1
    )
    assert not pool.any()
    assert plan.run() is None
    plan.run(dst_index={0: [3, -1, 1]}, src_index={0: [2, 0, 4]}, non_blocking=True).wait()
    assert (pool[[0, 3, 1]] == np.stack([layer.numpy() for layer in layers], 1)[[5, 2, 4]]).all()
    assert not pool[2].any()
    with pytest.raises(TypeError, match=r"pairs\[1\]: dst has dtype"):
        towpath.prepare([(pool, pool), (pool, pool.astype("f4"))])


@pytest.mark.parametrize("non_blocking", [False, True])
def test_nested_arrays_keep_their_form(non_blocking):
    point = collections.namedtuple("point", "x y")
    state = collections.OrderedDict(a=[noise(3), (noise((2, 2)).T, "name")], b=point(noise(()), None), step=3)
    state.metadata = "kept"
    moved = towpath.to(state, None, dtype="float32", non_blocking=non_blocking)
    assert (type(moved), moved.metadata, moved["step"], moved["a"][1][1], moved["b"].y) == (
        type(state),
        "kept",
        3,
        "name",
        None,
    )
    assert moved["a"][0].dtype == "float32"
    assert (moved["a"][1][0].numpy() == state["a"][1][0]).all()
    assert float(moved["b"].x) == state["b"].x
    assert isinstance(state["a"][0], np.ndarray)
    assert (towpath.to(noise(5), None, non_blocking=non_blocking).numpy() == noise(5)).all()


def test_an_error_in_nested_arrays_names_the_key():
    with pytest.raises(TypeError, match=r"\['b'\]\[1\]: cannot convert complex"):
        towpath.to({"a": noise(2), "b": [noise(2), noise(2, "c8")]}, "cpu", dtype="f4")
    with pytest.raises(TypeError, match=r"\['a'\]: .* holds Python objects"):
        towpath.to({"a": np.array([None])}, "cpu")


@pytest.mark.parametrize("place", PLACES)
def test_stack(place):
    ragged = [noise(shape, seed=k) for k, shape in enumerate([(2, 5), (3, 1), (0, 0), (3, 5)])]
    wanted = np.stack(
        [np.pad(each * 2.0, [(0, 3 - len(each)), (0, 5 - each.shape[1])], constant_values=-1) for each in ragged]
    )
    assert (towpath.stack(ragged, device=place, dtype="f4", pad=-1, scale=2).numpy() == wanted).all()
    out = towpath.empty((2, 3, 5), "u2", place)
    assert towpath.stack([ragged[3], ragged[3][::-1]], out) is out
    assert (out.numpy() == [ragged[3], ragged[3][::-1]]).all()
    with pytest.raises(ValueError, match=r"arrays\[1\] has shape \(3, 1\).*pass `pad`"):
        towpath.stack(ragged)
    with pytest.raises(OverflowError):
        towpath.stack(ragged[:2], out, pad=-1)
    assert (out[0].numpy() == ragged[3]).all()


def test_pin_registers_shared_memory_in_place():
    shared = np.frombuffer(mmap.mmap(-1, 1 << 16), "u2")
    pinned = towpath.pin(shared)
    assert (pinned.device, pinned.address) == ("pinned", shared.ctypes.data)
    towpath.copy(pinned, towpath.to(noise(shared.shape), None))
    assert (shared == noise(shared.shape)).all()
    assert towpath.pin(pinned) is pinned
    own = towpath.to(noise((40, 4096)), "cpu")
    assert (towpath.pin(own).device, towpath.pin(own).shape) == ("pinned", own.shape)


def test_an_object_with_the_array_interface_is_an_array():
    class Image:
        @property
        def __array_interface__(self):
            return {"version": 3, "shape": (2, 3), "typestr": "|u1", "data": bytes(range(6))}

    assert towpath.to(Image(), None).numpy().tolist() == [[0, 1, 2], [3, 4, 5]]


@settings(deadline=None)
@given(
    st.permutations(range(3)), st.sampled_from([1, 2, -1]), st.permutations([1, 2, 2, 2, 3]), st.sets(st.integers(1, 4))
)
def test_reshape_gives_a_view_exactly_when_numpy_does(axes, step, factors, cuts):
    values = np.arange(24 * abs(step)).reshape(2, 3, -1)[..., ::step].transpose(axes)
    shape = [int(np.prod(part)) for part in np.split(factors, sorted(cuts))]
    if np.shares_memory(values.reshape(shape), values):
        assert (towpath.asarray(values).reshape(-1, *shape[1:]).numpy() == values.reshape(shape)).all()
    else:
        with pytest.raises(ValueError, match="has no view"):
            towpath.asarray(values).reshape(shape)


def test_view_and_its_refusals():
    values = noise((3, 4))
    array = towpath.to(values, None)
    assert (array[::2].view("u4").numpy() == values[::2].view("u4")).all()
    assert (array.T.view("i2").numpy() == values.T).all()
    assert array[:0].reshape(4, 0, 2).shape == (4, 0, 2)
    for action, message in [
        (lambda: array.T.view("u1"), "dense"),
        (lambda: array[:, :3].view("u4"), "6 bytes"),
        (lambda: array.reshape(5, -1), "size 12"),
    ]:
        with pytest.raises(ValueError, match=message):
            action()


def test_a_dict_that_answers_for_any_attribute_is_still_a_dict():
    class Attributes(dict):
        __getattr__ = dict.get

    moved = towpath.to(Attributes(inner=Attributes(values=np.arange(3))), None)
    assert moved.inner["values"].numpy().tolist() == [0, 1, 2]
