"""Real PyTorch, on a GPU."""

from pathlib import Path

import pytest
import torch
from torch.multiprocessing.reductions import StorageWeakRef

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
        reference = StorageWeakRef(tensor.untyped_storage())
        return lambda: not reference.expired()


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


def test_a_tensor_that_takes_over_a_recent_one_s_memory_is_held(framework):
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
