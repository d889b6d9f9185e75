"""Real PyTorch, on a GPU."""

from pathlib import Path

import numpy as np
import pytest
import torch

import cuda_calls as cu
import towpath
from kit import driver
from kit.driver import Gate
from kit.handoffs import SIZE, Handoffs, holds, ours, stalled_write
from kit.process import run_script


class Torch:
    def __init__(self):
        self.stream = torch.cuda.current_stream().cuda_stream or cu.LEGACY

    def array(self):
        tensor = torch.empty(SIZE, dtype=torch.uint8, device="cuda")
        return tensor, tensor.data_ptr()

    def watch(self, tensor):
        address = tensor.data_ptr()

        def is_kept():
            torch.empty(1, device="cuda")  # the allocator looks at its events only now
            blocks = (block for segment in torch.cuda.memory_snapshot() for block in segment["blocks"])
            return any(block["address"] == address and block["state"] != "inactive" for block in blocks)

        return is_kept


@pytest.fixture(params=["default stream", "side stream"])
def framework(request):
    with torch.cuda.stream(torch.cuda.Stream() if request.param == "side stream" else None):
        torch.ones(SIZE, dtype=torch.uint8, device="cuda").add_(1).clone()  # loading may wait for the device
        torch.cuda.synchronize()
        yield Torch()


class TestHandoffs(Handoffs):
    pass


def test_from_dlpack_is_ordered_both_ways(framework):
    array = ours(0)
    with stalled_write(array, 1):
        first = torch.from_dlpack(array).clone()
        assert driver.is_held(framework.stream)
    with Gate(framework.stream):
        second = torch.from_dlpack(array).clone()
        ticket = towpath.fill(array, 2, non_blocking=True)
        assert not ticket.done()
    assert first.tolist() == second.tolist() == [1] * SIZE


def test_a_pinned_tensor_s_pending_download_is_followed(framework):
    pinned, source = torch.zeros(SIZE, dtype=torch.uint8, pin_memory=True), framework.array()[0].fill_(3)
    with Gate(framework.stream) as gate:
        pinned.copy_(source, non_blocking=True)
        gate.open_soon()
        assert holds(pinned, 3)


def test_a_graph_replays_a_copy():
    dst, src, graph = torch.zeros(8, 8, device="cuda"), torch.zeros(8, 8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        towpath.copy(dst, (src + 1).T, stream=torch.cuda.Stream())
        dst *= 2
    src.copy_(torch.arange(64).reshape(8, 8))
    graph.replay()
    assert torch.equal(dst, (src.T + 1) * 2)


def test_a_tensor_that_takes_over_a_recent_one_s_memory_is_kept(framework):
    first, address = framework.array()
    result = ours(0)
    towpath.copy(result, first)
    result.numpy()
    first.untyped_storage().resize_(0)
    second = framework.array()[0]
    assert second.data_ptr() == address
    is_kept = framework.watch(second)
    with stalled_write(result, 0):
        towpath.copy(result, second, non_blocking=True)
        del second
        assert is_kept()


def test_streams_pass_both_ways():
    theirs, mine = torch.cuda.Stream(), towpath.Stream()
    assert towpath.Stream(theirs).native == theirs.cuda_stream
    assert torch.cuda.ExternalStream(mine.native).cuda_stream == mine.native


def test_the_allocator():
    assert run_script(Path(__file__).with_name("torch_allocator.py")).stdout == "all held\n"
    torch.cuda.init()
    with pytest.raises(towpath.Error, match="before it does"):
        towpath.torch.use_allocator()


def test_a_tensor_that_is_dropped_under_a_copy_on_another_stream_is_not_reused():
    side, result = torch.cuda.Stream(), ours(0)
    tensor = torch.full((SIZE,), 4, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    with Gate(side.cuda_stream):
        with torch.cuda.stream(side):
            towpath.copy(result, tensor)
        address = tensor.data_ptr()
        del tensor
        assert address not in [torch.empty(SIZE, dtype=torch.uint8, device="cuda").data_ptr() for _ in range(3)]
    assert holds(result, 4)


def test_as_tensor_is_ordered_both_ways(framework):
    array = ours(0)
    with stalled_write(array, 1):
        tensor = torch.as_tensor(array)
        first = tensor.clone()
        assert driver.is_held(framework.stream)
    with Gate(framework.stream):
        second = tensor.clone()
        assert not towpath.fill(array, 2, non_blocking=True).done()
    assert first.tolist() == second.tolist() == [1] * SIZE


@pytest.mark.parametrize("own_stream", [False, True])
def test_a_green_context_s_work_is_followed(own_stream):
    from torch.cuda.green_contexts import GreenContext

    tensor, result = torch.zeros(SIZE, device="cuda"), np.zeros(SIZE // 2, np.float32)
    green = GreenContext.create(num_sms=16, device_id=0)
    torch.cuda.synchronize()
    green.set_context()
    try:
        with torch.cuda.stream(green.Stream() if own_stream else None):
            for value in (1, 2):  # the first round loads the kernels, which may wait
                torch.cuda._sleep(200_000_000)
                tensor.fill_(value)
                assert not torch.cuda.current_stream().query()
                towpath.copy(result, tensor[::2])
                assert (result == value).all()
    finally:
        green.pop_context()


@pytest.mark.parametrize("allocator", ["backend:native", "backend:cudaMallocAsync", "expandable_segments:True"])
def test_it_stands_in_for_copy_(allocator):
    script = Path(__file__).with_name("torch_stand_in.py")
    assert run_script(script, PYTORCH_CUDA_ALLOC_CONF=allocator).stdout == "all held\n"
