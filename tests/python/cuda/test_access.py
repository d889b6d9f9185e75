"""Memory that a device may not touch, other contexts, failures with work queued, and interrupted waits."""

import contextlib
import ctypes
import gc
import mmap
import os
import signal
import struct
import threading
import types
import weakref

import numpy as np
import pytest

import cuda_calls as cu
import towpath
from kit import driver
from kit.driver import Gate
from kit.handoffs import SIZE, holds, ours, stalled_write
from kit.process import eventually

GRANULE = 2 << 20
NONE, READ, WRITE, GAP = 0, 1, 3, None


def words(size, *values):
    return ctypes.create_string_buffer(struct.pack(f"{len(values)}i", *values), size)


def mapped(grants, owner=0, user=0):
    """An array of bytes over one reservation, with a row for each mapping."""
    base = cu.make("cuMemAddressReserve", GRANULE * len(grants), 0, 0, 0)
    for row, grant in enumerate(grants):
        if grant is not GAP:
            handle = cu.make("cuMemCreate", GRANULE, words(32, 1, 0, 1, owner), 0)
            cu.call("cuMemMap", base + row * GRANULE, GRANULE, 0, handle, 0)
        if grant:
            cu.call("cuMemSetAccess", base + row * GRANULE, GRANULE, words(12, 1, user, grant), 1)
    interface = {"version": 3, "shape": (len(grants), GRANULE), "typestr": "|u1", "data": (base, False)}
    return towpath.asarray(types.SimpleNamespace(__cuda_array_interface__=interface))


def test_an_array_may_span_several_mappings():
    array = mapped([WRITE] * 3)[:, ::4096]
    values = np.random.default_rng(0).integers(0, 256, array.shape, np.uint8)
    towpath.copy(array, values)
    assert (array.numpy() == values).all()


def test_each_mapping_has_its_own_grant():
    array = mapped([WRITE, READ, NONE, GAP, WRITE])[:, :64:2]
    for row in (0, 4):
        towpath.fill(array[row], 5)
        assert holds(array[row], 5)
    assert array[:2].numpy().shape == (2, 32)
    for write in (
        lambda: towpath.fill(array[:2], 1),
        lambda: towpath.copy(array[1], np.zeros(32, "u1")),
        lambda: towpath.copy_many([(array[0], array[4]), (array[1], array[4])]),
    ):
        with pytest.raises(ValueError, match="read-only"):
            write()
    with pytest.raises(towpath.Error, match="cuMemSetAccess"):
        array[2].numpy()
    with pytest.raises(towpath.Error, match="cuMemSetAccess"), towpath.use(writes=array[1], stream=towpath.Stream()):
        pass
    assert holds(array[0], 5)


def test_memory_that_only_a_peer_was_granted_is_copied_by_that_peer():
    if len(towpath.devices()) < 2 or not towpath.peer_access(0, 1):
        pytest.skip("it needs two devices that are peers")
    array = mapped([WRITE], owner=1)[0, :64:2]
    towpath.fill(array, 7)
    assert holds(array, 7)
    assert holds(towpath.to(array, 1), 7)


def test_host_memory_that_is_registered_for_reading_is_written_by_the_host():
    host = np.frombuffer(mmap.mmap(-1, 4 * SIZE), np.uint8)
    cu.call("cuMemHostRegister_v2", host.ctypes.data, host.nbytes, 8 | 2)
    towpath.copy(host[::4], ours(3))
    cu.call("cuMemHostUnregister", host.ctypes.data)
    assert (host[::4] == 3).all()


def test_the_default_stream_is_that_of_the_current_context():
    dst, src, legacy = ours(0), ours(0), towpath.Stream(native=cu.LEGACY)
    flag = driver.pinned(4).view(np.uint32)
    flag[0] = 0
    cu.synchronize(cu.LEGACY)
    context = cu.make("cuCtxCreate_v2", 0, 0)
    try:
        assert cu.bare_call("cuStreamWaitValue32_v2", cu.LEGACY, flag.ctypes.data, 1, 0) == 0
        ticket = towpath.copy(dst, src, stream=legacy, non_blocking=True)
        assert not any(ticket.done() for _ in range(200))
        flag[0] = 1
        ticket.wait()
        with stalled_write(src, 1):
            assert cu.bare_call("cuCtxSetCurrent", context) == 0
            towpath.copy(dst, src, stream=legacy)
            assert all(cu.bare_call("cuStreamQuery", cu.LEGACY) == cu.NOT_READY for _ in range(200))
    finally:
        flag[0] = 1
        legacy.synchronize()
        cu.call("cuCtxDestroy_v2", context)
    assert holds(dst, 1)


@pytest.mark.parametrize("wanted", [(1, 0), (3, 0)])
@pytest.mark.parametrize("place", ["pinned", "cuda:0"])
def test_dlpack_answers_with_the_device_type_that_was_asked_for(place, wanted):
    capsule = ours(0, place).__dlpack__(dl_device=wanted)
    pointer = ctypes.pythonapi.PyCapsule_GetPointer
    pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
    assert tuple((ctypes.c_int32 * 2).from_address(pointer(capsule, b"dltensor") + 8)) == wanted
    with pytest.raises(BufferError):
        ours(0, place).__dlpack__(dl_device=(11, 0))


@contextlib.contextmanager
def ctrl_c():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    "wait",
    [
        lambda array, stream: array.numpy(),
        lambda array, stream: stream.synchronize(),
        lambda array, stream: stream.ticket().wait(),
        lambda array, stream: towpath.copy(np.zeros(SIZE, "u1"), array, stream=stream),
        lambda array, stream: towpath.use(reads=array).__enter__(),
    ],
)
def test_ctrl_c_ends_a_wait_for_the_device(wait):
    array, stream = ours(0), towpath.Stream()
    with Gate(stream.native):
        towpath.fill(array, 1, stream=stream)
        with ctrl_c():
            wait(array, stream)
    assert holds(array, 1)


def test_a_pinned_source_is_held_after_a_copy_that_failed_with_work_queued():
    array, stream, source = ours(0), towpath.Stream(), driver.pinned(SIZE)[:]
    source[:] = 9
    reference = weakref.ref(source)
    with Gate(stream.native):
        with ctrl_c():
            towpath.copy(array, source, stream=stream)
        del source
        gc.collect()
        towpath.memory_stats()
        assert reference() is not None
    eventually(lambda: reference() is None)
    assert holds(array, 9)
