"""Ordering with stand-ins for the frameworks, one for each protocol."""

import gc
import threading
import types
import weakref

import numpy as np
import pytest

import cuda_calls as cu
import towpath
from kit import dlpack, driver
from kit.driver import Gate
from kit.handoffs import SIZE, Handoffs, holds, ours, stalled_write, while_alive
from kit.process import eventually, run_script


class Interface:
    def __init__(self, address, stream):
        fields = {"version": 3, "shape": (SIZE,), "typestr": "|u1", "data": (address, False), "stream": stream}
        self.__cuda_array_interface__ = fields


class Framework:
    def __init__(self, protocol, stream):
        self.protocol, self.stream = protocol, stream
        dlpack.TableProducer.current_stream = None if stream == cu.LEGACY else stream

    def array(self):
        address = cu.allocate(SIZE)
        if self.protocol == "interface":
            return Interface(address, self.stream), address
        return dlpack.TableProducer(address, [SIZE], device=(dlpack.CUDA, 0)), address

    watch = staticmethod(while_alive)


class TestHandoffs(Handoffs):
    @pytest.fixture(params=["interface", "table", "interface, legacy stream", "table, legacy stream"])
    def framework(self, request):
        protocol, _, legacy = request.param.partition(",")
        return Framework(protocol, cu.LEGACY if legacy else cu.new_stream())


class Stranger(dlpack.Producer):
    """Has only __dlpack__(), so its own stream stays unknown."""

    def __init__(self):
        self.address, self.stream = cu.allocate(SIZE), cu.new_stream()
        super().__init__(self.address, [SIZE], device=(dlpack.CUDA, 0))

    def __dlpack__(self, *, stream=None, max_version=None):
        event = cu.make("cuEventCreate", 2)
        cu.call("cuEventRecord", event, self.stream)
        cu.call("cuStreamWaitEvent", stream, event, 0)
        return super().__dlpack__(stream=stream)


@pytest.mark.parametrize("how", ["plain", "stream", "wrapped"])
def test_a_stranger_s_pending_work_is_followed(how):
    theirs, result, stream = Stranger(), ours(0), towpath.Stream()
    with Gate(theirs.stream) as gate:
        cu.set_bytes(theirs.address, 2, SIZE, theirs.stream)
        source = towpath.asarray(theirs) if how == "wrapped" else theirs
        ticket = towpath.copy(result, source, stream=None if how == "plain" else stream, non_blocking=True)
        assert not ticket.done()
        gate.open_soon()
        assert holds(result, 2)
    assert (theirs.streams == [stream.native]) == (how == "stream")


def test_a_copy_to_a_stranger_is_complete_on_return():
    theirs, source = Stranger(), ours(0)
    with stalled_write(source, 3) as gate:
        gate.open_soon()
        towpath.copy(theirs, source)
        assert gate.is_open


def test_an_interface_with_no_stream_waits_for_nothing():
    theirs, result = Interface(cu.allocate(SIZE), None), ours(1)
    with Gate(cu.LEGACY):
        towpath.copy(theirs, result)
        towpath.copy(result, theirs)
        assert holds(result, 1)


def test_foreign_pinned_memory_is_done_with_on_return():
    host, array = driver.pinned(SIZE), ours(0)
    with stalled_write(array, 4) as gate:
        gate.open_soon()
        towpath.copy(host, array)
        assert (host == 4).all()
    with stalled_write(array, 5) as gate:
        gate.open_soon()
        towpath.copy(array, host, stream=towpath.Stream())
        host[:] = 6
    assert holds(array, 4)


def test_non_blocking_leaves_the_host_free():
    host, array = driver.pinned(SIZE), ours(0)
    with stalled_write(array, 4):
        ticket = towpath.copy(host, array, non_blocking=True)
        assert not ticket.done()
    ticket.wait()
    assert (host == 4).all()


def test_our_pinned_memory_is_asynchronous_unless_the_host_has_a_view():
    host, array = ours(0, "pinned"), ours(0)
    with stalled_write(array, 4) as gate:
        towpath.copy(host, array)
        gate.open_soon()
        view = host.numpy()
        assert (view == 4).all()
    with stalled_write(array, 5) as gate:
        gate.open_soon()
        towpath.copy(host, array)
        assert (view == 5).all()


def test_a_graph_keeps_its_arrays_and_garbage_harms_no_capture():
    framework = Framework("table", cu.new_stream())
    theirs, source, side = framework.array()[0], ours(7), towpath.Stream()
    garbage = [ours(0), towpath.asarray(framework.array()[0]), ours(0).__dlpack__(stream=side.native), side.ticket()]
    garbage += [towpath.Stream(), garbage]
    temporary = framework.array()[0]
    is_kept = while_alive(temporary)
    with driver.capture(framework.stream) as graph:
        towpath.copy(temporary, source[::-1])
        del garbage
        gc.collect()
        towpath.copy(theirs, temporary, stream=side)
        del temporary
        towpath.memory_stats()
    cu.call("cuGraphLaunch", graph[0], framework.stream)
    assert holds(theirs, 7)
    assert is_kept()
    cu.call("cuGraphExecDestroy", graph[0])
    eventually(lambda: not is_kept())


def test_a_wait_for_the_host_is_refused_in_a_capture():
    stream, host, array = towpath.Stream(), driver.pinned(SIZE), ours(0)
    with driver.capture(stream.native), pytest.raises(towpath.Error) as raised:
        towpath.copy(array, host, stream=stream)
    assert raised.value.status == "capture"


def test_a_non_blocking_copy_holds_back_no_other_copy():
    stalled, other = cu.new_stream(), cu.new_stream()
    source, dst = Interface(cu.allocate(SIZE), stalled), Interface(cu.allocate(SIZE), other)
    first, second = ours(0), ours(0)
    towpath.copy(first, source, non_blocking=True).wait()
    with Gate(stalled):
        ticket = towpath.copy(first, source, non_blocking=True)
        towpath.fill(second, 2)
        towpath.copy(dst, second)
        cu.synchronize(other)
        assert not ticket.done()


def test_an_array_is_let_go_while_another_thread_keeps_calling():
    stream, host, stop = cu.new_stream(), np.zeros(4), threading.Event()

    def keep_calling():
        while not stop.is_set():
            towpath.asarray(host)

    thread, dst = threading.Thread(target=keep_calling), ours(0)
    source = Interface(cu.allocate(SIZE), stream)
    alive = weakref.ref(source)
    thread.start()
    try:
        with Gate(stream):
            towpath.copy(dst, source, non_blocking=True)
            del source
            assert alive()
        eventually(lambda: alive() is None)
    finally:
        stop.set()
        thread.join()


def test_an_empty_array_and_a_bare_stream_keep_their_device():
    for device in range(len(towpath.devices())):
        name = f"cuda:{device}"
        assert towpath.contiguous(towpath.empty((0, 3), "u1", name).__dlpack__()).device == name
        stream = towpath.Stream(name)
        assert towpath.Stream(types.SimpleNamespace(__cuda_stream__=stream.__cuda_stream__)).device == name


@pytest.mark.parametrize("dtype", [np.dtype("u1,i4", align=True), np.dtype("u1,i4"), np.dtype("V4")])
def test_the_interface_carries_records(dtype):
    source = np.frombuffer(bytes(range(2 * dtype.itemsize)), dtype)
    array, dst = towpath.to(source, 0), np.zeros_like(source)
    towpath.copy(dst, types.SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__))
    assert dst.tobytes() == source.tobytes()


def test_a_batch_wraps_overlapping_arrays_as_one():
    """A wrap for each would take time by the square of their number."""
    matrix, result = np.zeros((64, 64), np.uint8), ours(0)
    before = driver.simulated_calls("cuPointerGetAttributes")
    towpath.copy_many((result[64 * i : 64 * (i + 1)], matrix[:, i]) for i in range(64))
    assert driver.simulated_calls("cuPointerGetAttributes") - before == 1


def test_a_batch_keeps_each_overlapping_array_until_it_has_run():
    matrix, result, stream = driver.pinned(SIZE).reshape(64, 64), ours(0), towpath.Stream()
    matrix[:] = np.arange(64)
    pairs = [(result[64 * i : 64 * (i + 1)], matrix[:, i]) for i in range(64)]
    columns = [while_alive(column) for _, column in pairs]
    with Gate(stream.native):
        towpath.copy_many(pairs, stream=stream, non_blocking=True)
        del pairs
        assert driver.is_held(stream.native) and all(is_alive() for is_alive in columns)
    assert np.array_equal(result.numpy(), matrix.T.ravel())
    eventually(lambda: not any(is_alive() for is_alive in columns))


def test_a_process_can_leave_out_device_0():
    if len(towpath.devices()) < 2:
        pytest.skip("there is one device")
    script = """
        import types
        import towpath

        assert list(map(str, towpath.devices())) == ["cuda:1"] == list(towpath.memory_stats())[:-2]
        assert [towpath.empty(1, "u1", device).device for device in (None, "cuda", 1)] == ["cuda:1"] * 3
        assert towpath.Stream(types.SimpleNamespace(__cuda_stream__=lambda: (0, 1))).device == "cuda:1"
        empty = {"version": 3, "shape": (0,), "typestr": "|u1", "data": (0, False)}
        assert towpath.asarray(types.SimpleNamespace(__cuda_array_interface__=empty)).device == "cuda:1"
        pinned = towpath.empty(3, "u1", "pinned")
        towpath.copy(pinned, towpath.to(towpath.to(b"abc", None), "pinned")[::-1], non_blocking=True).wait()
        assert bytes(pinned) == b"cba"
    """
    run_script(script, TOWPATH_DEVICES="1")
