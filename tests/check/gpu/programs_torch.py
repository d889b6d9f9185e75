"""PyTorch programs, racy and correct."""

import os
import sys
import tempfile
import threading

import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from support import run_program

COUNT = 1 << 20


def missing_wait_stream(fixed):
    """race"""
    side = torch.cuda.Stream()
    ones = torch.ones(COUNT, device="cuda")  # blamed
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        doubled = ones * 2  # blamed
    torch.cuda.synchronize()
    return doubled


def missing_record_stream(fixed):
    """race"""
    side = torch.cuda.Stream()
    ones = torch.ones(COUNT, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        doubled = ones * 2  # blamed
    if fixed:
        ones.record_stream(side)
    del ones
    reused = torch.full((COUNT,), 3.0, device="cuda")  # blamed
    torch.cuda.synchronize()
    return doubled, reused


def pinned_batch_rewritten(fixed):
    """pinned-changed"""
    batch = torch.zeros(COUNT).pin_memory()
    for step in range(3):
        batch.fill_(step)
        batch.to("cuda", non_blocking=True)  # blamed
        if fixed:
            torch.cuda.synchronize()
    torch.cuda.synchronize()


def first_side_stream_comes_late(fixed):
    """race"""
    total = torch.zeros(COUNT, device="cuda")
    for _ in range(5000):
        total.add_(1)  # blamed
    side = torch.cuda.Stream()
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        total.sum().item()  # blamed


def replay_read_early(fixed):
    """race"""
    source = torch.ones(COUNT, device="cuda")
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        result = source * 2
    graph.replay()  # blamed
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        result.sum().item()  # blamed


def download_read_early(fixed):
    """host-access"""
    result = torch.ones(COUNT, device="cuda").to("cpu", non_blocking=True)  # blamed
    if fixed:
        torch.cuda.synchronize()
    return result[0].item()  # blamed


def product_read_early(fixed):
    """race"""
    matrix, side = torch.ones(2048, 2048, device="cuda", dtype=torch.bfloat16), torch.cuda.Stream()
    product = matrix @ matrix  # blamed
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        product.sum().item()  # blamed


def factor_rewritten_early(fixed):
    """race"""
    layer, side = torch.nn.Linear(1024, 3072, device="cuda", dtype=torch.bfloat16), torch.cuda.Stream()
    batch = torch.ones(512, 1024, device="cuda", dtype=torch.bfloat16)
    side.wait_stream(torch.cuda.current_stream())
    torch.nn.functional.linear(batch, layer.weight, layer.bias)  # blamed
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        batch[-1].zero_()  # blamed
    torch.cuda.synchronize()


def attention_read_early(fixed):
    """mapped-race"""
    keys, side = torch.ones(2, 8, 512, 64, device="cuda", dtype=torch.bfloat16), torch.cuda.Stream()
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.CUDNN_ATTENTION):
        output = torch.nn.functional.scaled_dot_product_attention(keys, keys, keys)  # blamed
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        output.sum().item()  # blamed


def convolution_read_early(fixed):
    """mapped-race"""
    layer = nn.Conv2d(256, 256, 3, padding=1, bias=False).to("cuda", torch.bfloat16, memory_format=torch.channels_last)
    images = torch.ones(32, 256, 28, 28).to("cuda", torch.bfloat16, memory_format=torch.channels_last)
    side = torch.cuda.Stream()
    output = layer(images)  # blamed
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        output.sum().item()  # blamed


def replayed_product_read_early(fixed):
    """race"""
    matrix, side = torch.ones(2048, 2048, device="cuda", dtype=torch.bfloat16), torch.cuda.Stream()
    graph = torch.cuda.CUDAGraph()
    (matrix @ matrix).sum().item()
    with torch.cuda.graph(graph):
        product = (matrix + 1) @ matrix
    graph.replay()  # blamed
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        product.sum().item()  # blamed


def products_on_branches_of_a_graph():
    """Each branch uses its own result, so that mistaking one's tensor maps for the other's would draw an error."""
    matrix, side = torch.ones(1024, 1024, device="cuda", dtype=torch.bfloat16), torch.cuda.Stream()
    graph = torch.cuda.CUDAGraph()
    (matrix @ matrix).sum().item()
    with torch.cuda.graph(graph):
        side.wait_stream(torch.cuda.current_stream())
        first = ((matrix + 1) @ matrix).add_(1)
        with torch.cuda.stream(side):
            second = ((matrix + 2) @ matrix).add_(1)
        torch.cuda.current_stream().wait_stream(side)
    graph.replay()
    assert first[0, 0].item() < second[0, 0].item()


def product_on_a_branch_read_early(fixed):
    """race"""
    matrix, side = torch.ones(1024, 1024, device="cuda", dtype=torch.bfloat16), torch.cuda.Stream()
    graph = torch.cuda.CUDAGraph()
    (matrix @ matrix).sum().item()
    with torch.cuda.graph(graph):
        side.wait_stream(torch.cuda.current_stream())
        products = [matrix @ matrix]
        with torch.cuda.stream(side):
            products.append(matrix @ matrix)
        torch.cuda.current_stream().wait_stream(side)
    graph.replay()  # blamed
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        products[1].sum().item()  # blamed


def make_factors():
    return [torch.ones(shape, device="cuda", dtype=torch.bfloat16) for shape in ((512, 256), (256, 1024))]


def triton_product_read_early(fixed):
    """mapped-race"""
    from triton_product import multiply

    left, right = make_factors()
    side = torch.cuda.Stream()
    product = multiply(left, right)  # blamed
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        assert product.min().item() == 256 or not fixed  # blamed


def triton_product_by_made_maps_read_early(fixed):
    """made-race"""
    from triton_product import multiply_by_made_maps

    left, right = make_factors()
    side = torch.cuda.Stream()
    product = multiply_by_made_maps(left, right)  # blamed
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        assert product.min().item() == 256 or not fixed  # blamed


def triton_product_replaces_its_map():
    """The map that the kernel leaves describes an array that it never writes."""
    from triton_product import TILE, multiply_into_the_first

    left, right, products = (
        torch.ones(rows, TILE, device="cuda", dtype=torch.bfloat16) for rows in (TILE, TILE, 2 * TILE)
    )
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    multiply_into_the_first[(1,)](products, left, right, 2, TILE)
    with torch.cuda.stream(side):
        assert products[TILE:].max().item() == 1
    assert products[:TILE].min().item() == TILE


def grouped_product_read_early(fixed):
    """made-suspected-race"""
    tokens, experts = (torch.ones(shape, device="cuda", dtype=torch.bfloat16) for shape in ((4096, 256), (8, 256, 512)))
    side, ends = torch.cuda.Stream(), torch.arange(512, 4097, 512, device="cuda", dtype=torch.int32)
    side.wait_stream(torch.cuda.current_stream())
    product = torch._grouped_mm(tokens, experts, ends)  # blamed
    with torch.cuda.stream(side):
        tokens.sum(), experts.sum()
        if fixed:
            side.wait_stream(torch.cuda.default_stream())
        assert product.min().item() == 256 or not fixed  # blamed


def triton_factor_rewritten_early(fixed):
    """mapped-race"""
    from triton_product import multiply

    left, right = make_factors()
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    multiply(left, right)  # blamed
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        right[-1].zero_()  # blamed


def convolutions_on_two_streams():
    """cuDNN splits some of these among kernels on streams of its own."""
    images = torch.ones(16, 128, 28, 28).to("cuda", torch.bfloat16, memory_format=torch.channels_last)
    shapes = [(1, 1, 1), (1, 2, 1), (3, 1, 1), (3, 2, 1), (3, 2, 2)]
    layers = [nn.Conv2d(128, 256, size, stride, size // 2, groups=groups) for size, stride, groups in shapes]
    layers = [layer.to("cuda", torch.bfloat16, memory_format=torch.channels_last) for layer in layers]
    torch.cuda.synchronize()
    for layer in layers:
        with torch.cuda.stream(torch.cuda.Stream()):
            layer(images.detach().requires_grad_()).sum().backward()
    torch.cuda.synchronize()


def products_share_their_factors():
    """Each stream reads both factors, whole or in part, and writes its own columns of one result."""
    left, right, result = (torch.ones(2048, 2048, device="cuda", dtype=torch.bfloat16) for _ in range(3))
    streams = [torch.cuda.Stream() for _ in range(2)]
    for half, stream in zip((slice(1024), slice(1024, None)), streams, strict=True):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            torch.mm(left, right[:, half], out=result[:, half])
            torch.addmm(right, left, left.T), left[:8] @ right, left.half() @ right.half().T
            torch.bmm(*(side.view(2048, 16, 128).transpose(0, 1)[:, :128] for side in (left, right)))
    torch.cuda.synchronize()


def race_from_step_200(fixed):
    """race"""
    side, weights = torch.cuda.Stream(), torch.ones(64 * COUNT, device="cuda")
    for step in range(300):
        weights.mul_(0.5)  # blamed
        if fixed or step < 200:
            side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            weights.sum().item()  # blamed
        torch.cuda.synchronize()


def small_network():
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    return nn.Sequential(*layers, nn.Dropout(), nn.Linear(16 * 15 * 15, 10)).cuda()


def pictures(**options):
    data = TensorDataset(torch.randn(256, 3, 32, 32), torch.randint(10, (256,)))
    return DataLoader(data, batch_size=32, pin_memory=True, **options)


def on_device(batches):
    for batch in batches:
        yield [part.cuda(non_blocking=True) for part in batch]


def train(model, batches):
    optimizer = torch.optim.AdamW(model.parameters())
    for inputs, labels in batches:
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(inputs), labels)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    assert loss.isfinite()


def pinning_loader():
    train(small_network(), on_device(pictures(num_workers=2)))


def prefetch_on_side_stream():
    side, main = torch.cuda.Stream(), torch.cuda.current_stream()

    def prefetched():
        for batch in pictures():
            with torch.cuda.stream(side):
                inputs, labels = (part.cuda(non_blocking=True) for part in batch)
                inputs = inputs.flip(3) * 0.5
            main.wait_stream(side)
            inputs.record_stream(main)
            labels.record_stream(main)
            yield inputs, labels

    train(small_network(), prefetched())


def expandable_segments():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    prefetch_on_side_stream()
    torch.cuda.empty_cache()


def stream_ordered_allocator():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync"
    os.execv(sys.executable, [sys.executable, __file__, "prefetch_on_side_stream"])


def two_models_on_two_threads():
    def work():
        with torch.cuda.stream(torch.cuda.Stream()):
            train(small_network(), on_device(pictures()))

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def transformer_branches():
    layers = [nn.TransformerEncoderLayer(256, 4, batch_first=True).cuda() for _ in range(2)]
    streams, main = [torch.cuda.Stream() for _ in layers], torch.cuda.current_stream()
    inputs = torch.randn(4, 128, 256, device="cuda")
    for _ in range(3):
        outputs = []
        for layer, stream in zip(layers, streams, strict=True):
            stream.wait_stream(main)
            with torch.cuda.stream(stream), torch.autocast("cuda", torch.bfloat16):
                outputs.append(layer(inputs))
        for stream in streams:
            main.wait_stream(stream)
        sum(outputs).sum().backward()
        torch.cuda.synchronize()


def halves_of_one_tensor():
    matrix = torch.zeros(1000, 1001, device="cuda", dtype=torch.half)
    torch.cuda.synchronize()
    for part in (matrix[:500, :333], matrix[:500, 333:], matrix[500:, ::2], matrix[500:, 1::2]):
        with torch.cuda.stream(torch.cuda.Stream()):
            part.add_(1)
    torch.cuda.synchronize()
    assert matrix.eq(1).all()


def libraries_on_two_streams():
    matrix = torch.randn(256, 256, device="cuda")
    recurrent = nn.LSTM(256, 64, num_layers=2, bidirectional=True).cuda()
    torch.cuda.synchronize()
    for stream in (torch.cuda.Stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            torch.fft.rfft2(matrix @ matrix)
            matrix.flatten().sort().values.cumsum(0).topk(5)
            recurrent(matrix.view(16, 16, 256))
    torch.cuda.synchronize()
    torch.linalg.solve(matrix, matrix)


def libraries_first_used_on_a_side_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        matrix = torch.randn(96, 96, device="cuda", requires_grad=True)
        torch.fft.fft(matrix.flatten()[:1009]).abs().sum().backward()
        torch.linalg.eigh(matrix @ matrix.T)
        torch.linalg.qr(torch.linalg.inv(matrix))
        matrix.detach().to_sparse_csr() @ matrix.detach()
        functional.conv2d(matrix.view(1, 9, 32, 32), matrix.flatten()[:324].view(4, 9, 3, 3)).sum().backward()
    torch.cuda.synchronize()


def captured_training():
    model, side = small_network(), torch.cuda.Stream()
    optimizer = torch.optim.Adam(model.parameters(), capturable=True)
    inputs, labels = next(on_device(pictures()))

    def step():
        optimizer.zero_grad()
        functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()

    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    for batch, _ in pictures():
        inputs.copy_(batch, non_blocking=True)
        graph.replay()
    torch.cuda.synchronize()


def compiled_with_graphs():
    model = torch.compile(nn.Sequential(nn.Linear(64, 64), nn.GELU()).cuda(), mode="reduce-overhead")
    for _ in range(5):
        model.zero_grad()
        model(torch.randn(32, 64, device="cuda")).sum().backward()
    torch.cuda.synchronize()


def data_parallel_over_nccl():
    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
        train(nn.parallel.DistributedDataParallel(small_network()), on_device(pictures()))
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    run_program(globals())
