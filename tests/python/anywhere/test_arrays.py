"""Arrays, their protocols on the host, and the package's queries."""

import hashlib
import json
import subprocess
import sys
import time
import weakref
from pathlib import Path

import numpy as np
import pytest

import towpath
from kit import dlpack
from kit.process import eventually

DEVICE = towpath.devices()[0]


def test_attributes_and_repr():
    array = towpath.empty((2, 3), "bfloat16", DEVICE)
    assert (array.shape, array.strides, array.ndim, array.size, array.nbytes) == ((2, 3), (6, 2), 2, 6, 12)
    assert repr(array) == f"towpath.Array(shape=(2, 3), dtype=bfloat16, device='{DEVICE}')"
    assert repr(array.T) == f"towpath.Array(shape=(3, 2), dtype=bfloat16, device='{DEVICE}', strides=(2, 6))"
    assert [row.address - array.address for row in array] == [0, 6]
    assert [towpath.empty(1, "u1", place).device for place in ("cpu", "pinned", 0)] == ["cpu", "pinned", str(DEVICE)]
    assert towpath.Stream(DEVICE).device == str(DEVICE)


def test_asarray_shares_and_to_copies():
    source = np.arange(6).reshape(2, 3)
    shared, copied = towpath.asarray(source.T), towpath.contiguous(source.T)
    source[0, 1] = 9
    assert towpath.asarray(shared) is shared
    assert (shared.numpy()[1, 0], copied.numpy()[1, 0]) == (9, 1)
    assert (shared.is_contiguous, copied.is_contiguous, copied.device) == (False, True, "cpu")


@pytest.mark.parametrize("place", ["cpu", "pinned"])
@pytest.mark.parametrize("view", [np.asarray, np.from_dlpack, towpath.Array.numpy])
def test_host_arrays_are_viewed_in_place(place, view):
    array = towpath.to(np.arange(12).reshape(3, 4), place)[::-1, 1::2]
    seen, address = view(array), array.address
    del array
    towpath.fill(towpath.empty((3, 4), "i8", place), 0)  # would reuse the block, were it free
    assert (seen.ctypes.data, seen.tolist()) == (address, [[9, 11], [5, 7], [1, 3]])


def test_a_buffer_is_given_only_in_a_form_that_was_asked_for():
    array = towpath.to(b"abcdef", "cpu")
    assert hashlib.md5(array).digest() == hashlib.md5(b"abcdef").digest()
    assert bytes(array[::2]) == b"ace"
    with pytest.raises(BufferError, match="contiguous"):
        hashlib.md5(array[::2])
    assert not towpath.asarray(b"abc").numpy().flags.writeable


@pytest.mark.parametrize("kind", [dlpack.Producer, dlpack.OldProducer, dlpack.TableProducer])
def test_dlpack_tensors_are_read_and_deleted_once(kind):
    data, result = np.arange(20, dtype=np.uint8), np.zeros((2, 3), np.uint8)
    dense = kind(data.ctypes.data, [2, 3], byte_offset=4)
    towpath.copy(result, dense)
    assert result.tolist() == [[4, 5, 6], [7, 8, 9]]
    assert dense.exports == dense.deletions == 1
    backwards = kind(data.ctypes.data, [2, 3], strides=[1, -4], byte_offset=10)
    array = towpath.asarray(backwards)[1]
    assert array.numpy().tolist() == [11, 7, 3]
    assert backwards.deletions == 0
    del array
    eventually(lambda: backwards.deletions == 1)


def test_an_array_is_let_go_unasked_also_after_calls_have_let_others_go():
    data = np.zeros(4, np.uint8)
    for _ in range(10):
        time.sleep(0.01)
        towpath.copy(towpath.empty(4, "u1", "cpu"), towpath.asarray(data))
        towpath.memory_stats()
    producer = dlpack.Producer(data.ctypes.data, [4])
    time.sleep(0.01)
    towpath.asarray(producer)
    eventually(lambda: producer.deletions == 1)


def test_a_negative_stride_that_was_divided_as_unsigned():
    data = np.arange(3, dtype=np.uint32)
    backwards = dlpack.Producer(data.ctypes.data, [3], strides=[(2**64 - 4) // 4], byte_offset=8, bits=32)
    assert towpath.asarray(backwards).numpy().tolist() == [2, 1, 0]


def test_a_capsule_is_used_once():
    capsule = np.arange(3).__dlpack__()
    assert towpath.asarray(capsule).numpy().tolist() == [0, 1, 2]
    with pytest.raises(TypeError, match="unused"):
        towpath.asarray(capsule)


def test_dlpack_exports():
    array, new = towpath.to(np.arange(4, dtype=np.int16), None), {"max_version": (1, 0)}
    assert '"dltensor"' in repr(array.__dlpack__())
    capsule = array[1:].__dlpack__(**new)
    managed = dlpack.inside(capsule)
    assert (managed.flags, managed.tensor.data, managed.tensor.bits) == (0, array.address + 2, 16)
    capsule = array.__dlpack__(copy=True, **new)
    assert dlpack.inside(capsule).flags == dlpack.IS_COPIED
    assert dlpack.inside(capsule).tensor.data != array.address
    assert np.from_dlpack(array, device="cpu").tolist() == [0, 1, 2, 3]

    read_only = towpath.asarray(b"abc")
    capsule = read_only.__dlpack__(**new)
    assert dlpack.inside(capsule).flags == dlpack.READ_ONLY
    for refused, cause in [
        (read_only, "read-only"),
        (towpath.asarray(np.zeros(2, ">f4")), ">f4"),
        (towpath.asarray(np.zeros(2, "u1,f4")["f1"]), "whole items"),
    ]:
        with pytest.raises(BufferError, match=cause):
            refused.__dlpack__()


def test_a_host_array_is_let_go_on_return():
    source = bytearray(8)
    towpath.copy(towpath.empty(8, "u1"), source)
    source.extend(b"resizing fails while a buffer is held")
    assert len(source) > 8


def test_explain_moves_nothing():
    dst = towpath.to(np.zeros((64, 64)), None)
    route = towpath.explain(dst, np.ones((64, 64)).T)
    assert (route.route, route.bytes) == ("host" if str(DEVICE) == "cpu:0" else "pipeline", 64 * 64 * 8)
    assert towpath.explain(dst, dst.T).temporary_bytes == route.bytes
    assert not dst.numpy().any()


def test_pools():
    towpath.trim_memory()
    before = towpath.memory_stats()["pinned"]
    array = towpath.empty(1 << 20, "u1", "pinned")
    assert towpath.memory_stats()["pinned"].used_bytes == before.used_bytes + (1 << 20)
    del array
    towpath.set_memory_limit("pinned", 1 << 20)
    try:
        with pytest.raises(MemoryError, match="limit"):
            towpath.empty(2 << 20, "u1", "pinned")
    finally:
        towpath.set_memory_limit("pinned", before.limit_bytes)
    towpath.trim_memory("pinned")
    assert towpath.memory_stats()["pinned"].cached_bytes == 0


def test_the_package_and_the_command_agree():
    run = subprocess.run([sys.executable, "-m", "towpath", "info", "--json"], capture_output=True, check=True)
    report = json.loads(run.stdout)
    assert (report["towpath"], report["backend"]) == (towpath.__version__, DEVICE.backend)
    for field, value in report["devices"][0].items():
        assert field == "free_bytes" or value == getattr(DEVICE, "ordinal" if field == "device" else field)
    for peer in report["peers"]:
        assert towpath.peer_access(peer["device"], peer["owner"]).state == peer["state"]
    assert Path(towpath.get_include(), "towpath.h").exists()
    assert Path(towpath.get_library()).exists()
    assert towpath.peer_access(DEVICE, 0).state == "self"
    assert all(towpath.peer_access(DEVICE, other) for other in towpath.devices())


@pytest.mark.parametrize("non_blocking", [False, True])
def test_a_batch_of_overlapping_arrays(non_blocking):
    matrix = np.arange(40 * 40).reshape(40, 40)
    expected, frozen = matrix.copy(), matrix.view()
    frozen.flags.writeable = False
    keys = [np.s_[:: 1 if i % 2 else -1, i * 7 % 40] for i in range(40)] + [np.s_[i] for i in range(40)]
    steps = list(zip(keys, keys[3:], strict=False))
    pairs = [(matrix[to], (frozen if i % 3 else matrix)[key]) for i, (to, key) in enumerate(steps)]
    views = [weakref.ref(view) for pair in pairs for view in pair]
    ticket = towpath.copy_many(pairs, non_blocking=non_blocking)
    del pairs
    if ticket:
        ticket.wait()
    for to, key in steps:
        expected[to] = expected[key].copy()
    assert np.array_equal(matrix, expected)
    eventually(lambda: not any(view() is not None for view in views))
