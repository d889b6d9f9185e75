"""Programs that work with PyTorch's own copy, under whichever allocator the environment names."""

import warnings

import torch

import towpath

warnings.filterwarnings("error", message=".*record_stream.*")
COPIES = (
    lambda dst, src: towpath.copy(dst, src),
    lambda dst, src: towpath.copy(dst, src, non_blocking=True),
    lambda dst, src: towpath.copy_many([(dst[:8], src[:8]), (dst[8:], src[8:])]),
    lambda dst, src: towpath.copy(dst, towpath.contiguous(src)),
)


def memory_is_let_go_of_at_once():
    small = torch.zeros(1024, device="cuda")
    for stream in (None, torch.cuda.Stream()):
        for copy in COPIES:
            with torch.cuda.stream(stream):
                torch.cuda._sleep(20_000_000)
                before, large = torch.cuda.memory_allocated(), torch.ones(1 << 24, device="cuda")
                storage = torch.multiprocessing.reductions.StorageWeakRef(large.untyped_storage())
                copy(small, large[:1024])
                del large
                assert storage.expired()
            torch.cuda.synchronize()
            assert torch.cuda.memory_allocated() == before or torch.cuda.get_allocator_backend() != "native"
            assert small.sum() == 1024
            small.zero_()


def temporaries_are_captured():
    x = torch.rand(64, 64, device="cuda")
    for copy in COPIES[:3]:
        y, graph = torch.zeros_like(x), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            copy(y, (x * 2).T)
            y += x * 3
        x.uniform_()
        graph.replay()
        assert torch.equal(y, (x * 2).T + x * 3)


def a_pinned_upload_is_captured():
    host, y, graph = torch.zeros(64, pin_memory=True), torch.zeros(64, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        towpath.copy(y, host, non_blocking=True)
    host += 5
    graph.replay()
    assert y.sum() == 5 * 64


def an_operator_is_compiled_into_graphs():
    @torch.library.custom_op("tests::turn", mutates_args=(), schema="(Tensor x) -> Tensor")
    def turn(x):
        y = x.new_empty(x.shape[::-1])
        towpath.copy(y, x.T)
        return y

    turn.register_fake(lambda x: x.new_empty(x.shape[::-1]))
    compiled = torch.compile(lambda x: torch.ops.tests.turn(x * 2) + 1, mode="reduce-overhead", backend="inductor")
    for _ in range(5):
        x = torch.randn(64, 32, device="cuda")
        assert torch.allclose(compiled(x), (x * 2).T + 1)


memory_is_let_go_of_at_once()
temporaries_are_captured()
a_pinned_upload_is_captured()
if torch.cuda.get_allocator_backend() == "native":  # PyTorch's compiled graphs need its own allocator
    an_operator_is_compiled_into_graphs()
print("all held")
