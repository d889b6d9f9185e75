"""Real CuPy, on a GPU."""

import cupy
import numpy as np
import pytest

import cuda_calls as cu
import towpath
from kit import driver
from kit.driver import Gate
from kit.handoffs import SIZE, Handoffs, holds, ours, stalled_write, while_alive


class CuPy:
    def __init__(self):
        self.stream = cupy.cuda.get_current_stream().ptr or cu.LEGACY

    def array(self):
        array = cupy.empty(SIZE, "u1")
        return array, array.data.ptr

    def watch(self, array):
        pool = cupy.get_default_memory_pool()
        towpath.memory_stats()
        used = pool.used_bytes()
        return lambda: pool.used_bytes() >= used


@pytest.fixture(params=["default stream", "side stream"])
def framework(request):
    with cupy.cuda.Stream(non_blocking=True) if request.param == "side stream" else cupy.cuda.Stream.null as stream:
        cupy.ones(SIZE, "u1").copy()  # loading may wait for the device
        stream.synchronize()
        yield CuPy()


class TestHandoffs(Handoffs):
    pass


def test_layouts():
    source = np.arange(60).reshape(3, 4, 5)
    array = cupy.zeros((5, 3, 4), int)
    towpath.copy(array[::-1], source.transpose(2, 0, 1))
    assert np.array_equal(array.get()[::-1], source.transpose(2, 0, 1))
    assert np.array_equal(cupy.asarray(towpath.contiguous(array)[::-1, 1]).get(), source[1].T)


def test_from_dlpack_is_ordered_both_ways(framework):
    array = ours(0)
    with stalled_write(array, 1):
        first = cupy.from_dlpack(array).copy()
        assert driver.is_held(framework.stream)
    with Gate(framework.stream):
        second = cupy.from_dlpack(array).copy()
        assert not towpath.fill(array, 2, non_blocking=True).done()
    assert first.tolist() == second.tolist() == [1] * SIZE


def test_the_allocator_orders_a_block_s_next_owner():
    first, second, seen = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True), ours(0)
    size = 7 * SIZE
    towpath.trim_memory()
    towpath.cupy.use_allocator()
    towpath.set_memory_limit("cuda:0", towpath.memory_stats()["cuda:0"].used_bytes + size + SIZE)
    try:
        with first:
            array = cupy.empty(size, "u1")
        address = array.data.ptr
        cu.set_bytes(address, 1, size, first.ptr)
        with Gate(first.ptr):
            cu.call("cuMemcpyDtoDAsync_v2", seen.address, address, SIZE, first.ptr)
            del array, first
            with second:
                assert cupy.zeros(size, "u1").data.ptr == address
            assert driver.is_held(second.ptr)
    finally:
        towpath.set_memory_limit("cuda:0", 0)
        cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)
    second.synchronize()
    assert holds(seen, 1)


def test_an_array_is_let_go_of_at_once_on_the_default_stream():
    result, array = ours(0), cupy.full(SIZE, 3, "u1")
    is_kept = while_alive(array)
    with stalled_write(result, 0):
        towpath.copy(result, array)
        del array
        assert not is_kept()
    assert holds(result, 3)
