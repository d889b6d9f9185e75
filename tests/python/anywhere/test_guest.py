"""Towpath beside other code: what it lets go of, what it refuses to damage, and what stays bounded."""

import ctypes
import gc
import mmap
import os
import signal
import threading
import time
import weakref

import ml_dtypes
import numpy as np
import pytest

import towpath
from kit.process import run_script

PACKED = np.dtype([("x", "f4"), ("y", "f4"), ("t", "f8")])
ALIGNED = np.dtype(PACKED.descr, align=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.zeros(2, PACKED),
        lambda: np.zeros(2, ALIGNED),
        lambda: np.zeros(32, "u1").view(PACKED),
        lambda: np.zeros(2, [("head", "i8"), ("body", PACKED)])["body"],
        lambda: np.zeros(2, [("x", "f4"), ("y", "f4"), ("t", "M8[s]")]),
    ],
)
def test_a_field_that_a_view_leaves_out_is_not_overwritten(make):
    whole, other = make(), make()
    whole["y"] = 7
    view = whole[["x", "t"]]
    for write in (lambda: towpath.copy(view, other[["x", "t"]]), lambda: towpath.fill(view, bytes(16))):
        with pytest.raises(TypeError, match="skip bytes"):
            write()
    assert (whole["y"] == 7).all()


@pytest.mark.parametrize("align", [False, True])
def test_real_padding_is_copied(align):
    dtype = np.dtype({"names": ["x", "t"], "formats": ["f4", "f8"], "offsets": [0, 8], "aligned": align})
    dst, src = np.zeros(4, dtype), np.ones(2, dtype)
    towpath.copy(dst[::2], src)
    assert dst["t"].tolist() == [1, 0, 1, 0]


def test_a_mask_is_never_dropped():
    masked, plain = np.ma.array([1, 0, 2], mask=[0, 1, 0]), np.zeros(3, int)
    for action in (
        lambda: towpath.copy(plain, masked),
        lambda: towpath.copy(masked, plain),
        lambda: towpath.copy(plain, plain, src_index={0: masked}),
        lambda: towpath.to(masked, None),
        lambda: towpath.asarray(masked),
        lambda: towpath.fill(plain, np.ma.masked),
    ):
        with pytest.raises(TypeError, match="masked"):
            action()
    towpath.copy(plain, np.ma.array([4, 5, 6], mask=False))
    assert plain.tolist() == [4, 5, 6]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ([("a", "i1"), ("b", "S2")], (1.7, "hi")),
        ([("a", "i1"), ("b", "S2")], (1, "hello")),
        ([("a", "i1"), ("b", "i1")], (1, 2, 3)),
        ([("a", "i1")], np.int64(300)),
        ([("a", "u1", (2,))], ([1, 256],)),
        ([("a", [("b", "f2")])], ((1e9,),)),
        ([("a", "i1")], np.array((300,), [("z", "i4")])[()]),
        ("V4", b"abcdefg"),
        ("M8[ns]", np.datetime64("9999-01-01")),
        ("M8[ns]", "9999-01-01"),
        ("M8[D]", np.datetime64("2020-01-01T12")),
        ("m8[s]", np.timedelta64(1500, "ms")),
        ("m8[s]", np.uint64(1 << 63)),
        ("g", np.complex128(1 + 2j)),
        ("g", "1"),
        (ml_dtypes.int4, 9),
        (ml_dtypes.float4_e2m1fn, 100.0),
    ],
)
def test_a_value_that_does_not_fit_is_refused(dtype, value):
    array = np.zeros(1, dtype)
    with pytest.raises((OverflowError, TypeError)):
        towpath.fill(array, value)
    assert not any(array.tobytes())


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ([("a", "i1"), ("b", "S2")], (-3, "hi")),
        ([("a", "i1"), ("b", "f4"), ("c", "?")], 1),
        ([("a", "u1", (2, 2)), ("b", "?")], ([1, 255], np.True_)),
        ([("a", "i1"), ("b", "?")], np.array((5, True), [("y", "i4"), ("z", "?")])[()]),
        ("V4", b"ab"),
        ("U3", "ab"),
        ("M8[ns]", "2020-02-29"),
        ("M8[D]", np.datetime64("NaT")),
        ("m8[ms]", np.timedelta64(2, "s")),
        ("m8[ms]", 7),
        (ml_dtypes.int4, -8),
        (ml_dtypes.float4_e2m1fn, 1.4),
    ],
)
def test_a_value_that_fits_is_stored_as_numpy_stores_it(dtype, value):
    array, wanted = np.zeros(2, dtype), np.zeros(2, dtype)
    towpath.fill(array, value)
    wanted[0] = wanted[1] = value
    assert array.tobytes() == wanted.tobytes()


@pytest.mark.parametrize(
    "action",
    [
        lambda memory: towpath.to(memory, "cpu"),
        lambda memory: towpath.to(memory, None),
        lambda memory: towpath.contiguous(memory),
        lambda memory: towpath.copy(towpath.empty(4096, "u1"), memory, non_blocking=True),
        lambda memory: towpath.fill(towpath.asarray(memory), 1),
        lambda memory: (lambda use: (use.__enter__(), use.__exit__()))(towpath.use(reads=memory)),
    ],
)
def test_host_memory_is_let_go_of_on_return(action):
    memory = mmap.mmap(-1, 4096)
    action(memory)
    memory.close()  # raises while anything still holds its buffer
    assert memory.closed


def test_types_and_dtypes_are_let_go_of():
    kind = type("Bytes", (bytearray,), {})
    towpath.copy(bytearray(3), kind(3))
    array = towpath.to(np.zeros(2, "S123"), "cpu")
    assert array.dtype is towpath.DType("S123")
    references = weakref.ref(kind), weakref.ref(array.dtype)
    del kind, array
    towpath.copy(bytearray(3), (ctypes.c_ubyte * 3)())
    gc.collect()
    assert [reference() for reference in references] == [None, None]


@pytest.mark.parametrize("positions", [range(10**15), range(10**30), np.broadcast_to(np.int8(0), 10**15)])
def test_a_huge_index_is_refused_before_it_is_expanded(positions):
    dst, src = np.zeros(3), np.broadcast_to(0.0, 10**15)
    with pytest.raises((IndexError, ValueError), match=r"broadcast|out of range"):
        towpath.copy(dst, src, src_index={0: positions})


def test_each_of_many_arrays_in_one_use_is_found():
    matrix = towpath.to(np.zeros((4, 300), "i4"), "pinned")
    arrays = [towpath.empty(4, "i4", "pinned") for _ in range(300)] + [matrix[:, i] for i in range(300)]
    with towpath.use(writes=arrays):
        for i, array in enumerate(arrays):
            array.numpy()[:] = i
        with pytest.raises(towpath.Error, match="already holds"):
            matrix.numpy()
    assert [int(array[3]) for array in arrays] == list(range(600))


def test_a_thread_with_a_small_stack_can_copy():
    run_script("""
        import threading, numpy as np, towpath
        a, rows, done = np.arange(250000).astype("u1").reshape(500, 500), np.arange(500)[::-1], []
        def work():
            for place in ("cpu", "pinned", None):
                b = towpath.empty((500, 500), "u1", place)
                towpath.copy(b, a.T), towpath.copy(b, b.T), towpath.fill(b[:, ::2], 1, dst_index={0: rows})
                towpath.copy_many([(b[i], a[:, i]) for i in range(500)] + [(b, b.T)])
                towpath.copy(b, b.T, dst_index={0: towpath.to(rows, None)}, src_index={1: rows})
                halves = towpath.empty((500, 500), "f2", place)
                towpath.copy(halves, b.T, src_index={0: rows}, casting="safe", scale=rows)
                done.append((b.numpy()[::-1] == a.T[:, ::-1]).all())
        towpath.devices()
        threading.stack_size(int(65536 * (4 if "asan" in open("/proc/self/maps").read() else 1)))
        thread = threading.Thread(target=work)
        thread.start(), thread.join()
        assert done == [True] * 3, done
    """)


class Interrupted(Exception):
    pass


def test_a_signal_ends_the_wait_for_a_lease():
    array, is_held, may_go = towpath.to(np.ones(4), "cpu"), threading.Event(), threading.Event()

    def hold():
        with towpath.use(writes=array):
            is_held.set()
            may_go.wait(20)

    def interrupt(*_):
        raise Interrupted

    holder, result = threading.Thread(target=hold), np.zeros(4)
    holder.start()
    is_held.wait()
    previous = signal.signal(signal.SIGUSR1, interrupt)
    threading.Thread(target=lambda: (time.sleep(0.1), os.kill(os.getpid(), signal.SIGUSR1))).start()
    with pytest.raises(Interrupted):
        towpath.copy(result, array)
    signal.signal(signal.SIGUSR1, previous)
    assert holder.is_alive()
    assert not result.any()
    may_go.set()
    towpath.copy(result, array)
    assert result.all()
