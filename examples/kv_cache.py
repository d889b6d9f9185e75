#!/usr/bin/env python3
"""A paged KV cache that offloads pages to the host, and restores others, while a model runs.

It checks the pages, and then times the traffic and the model against plain PyTorch.
"""

import argparse
import random
import time
from collections.abc import Callable

import torch

import towpath

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
PAGE_SHAPE = (16, 8, 128)  # tokens, heads, features

Wait = Callable[[], object]


class Cache:
    """The model has a tensor for each layer, and the host keeps each page's layers together."""

    def __init__(self, layers: int, pages: int) -> None:
        self.layers = [torch.randn(2, pages, *PAGE_SHAPE, dtype=torch.bfloat16, device=DEVICE) for _ in range(layers)]
        self.on_host = torch.zeros(pages, layers, 2, *PAGE_SHAPE, dtype=torch.bfloat16, pin_memory=ON_GPU)
        pairs = [(self.on_host[:, k], layer.movedim(1, 0)) for k, layer in enumerate(self.layers)]
        # `disjoint` says that moves in flight never share a page, so an offload and a restore may run at once.
        first = {0: [0]}
        self.down = towpath.prepare(pairs, dst_index=first, src_index=first, disjoint=True)
        self.up = towpath.prepare([pair[::-1] for pair in pairs], dst_index=first, src_index=first, disjoint=True)

    # Each starts after the model's work so far, and holds back neither the model nor the host.

    def offload(self, pages: list[int], slots: list[int]) -> Wait:
        return self.down.run(dst_index={0: slots}, src_index={0: pages}, non_blocking=True).wait

    def restore(self, pages: list[int], slots: list[int]) -> Wait:
        return self.up.run(dst_index={0: pages}, src_index={0: slots}, non_blocking=True).wait


class PlainCache(Cache):
    """The same in PyTorch alone, on a side stream: the device gathers the pages, and each is then one copy."""

    def __init__(self, layers: int, pages: int) -> None:
        super().__init__(layers, pages)
        self.stream = torch.cuda.Stream()

    def _start(self, pages: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        chosen = torch.tensor(pages).pin_memory().to(DEVICE, non_blocking=True)
        return chosen, torch.empty((len(pages), *self.on_host.shape[1:]), dtype=torch.bfloat16, device=DEVICE)

    def offload(self, pages: list[int], slots: list[int]) -> Wait:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            chosen, staging = self._start(pages)
            for k, layer in enumerate(self.layers):
                staging[:, k] = layer[:, chosen].movedim(1, 0)
            for slot, page in zip(slots, staging, strict=True):
                self.on_host[slot].copy_(page, non_blocking=True)
        wait: Wait = self.stream.record_event().synchronize
        return wait

    def restore(self, pages: list[int], slots: list[int]) -> Wait:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            chosen, staging = self._start(pages)
            for slot, page in zip(slots, staging, strict=True):
                page.copy_(self.on_host[slot], non_blocking=True)
            for k, layer in enumerate(self.layers):
                layer[:, chosen] = staging[:, k].movedim(0, 1)
        wait: Wait = self.stream.record_event().synchronize
        return wait


def make_model(layers: int, width: int) -> Callable[[], object]:
    """One step of decoding for a batch of requests, reduced to its matrix products."""
    weights = [torch.randn(width, width, dtype=torch.bfloat16, device=DEVICE) / width**0.5 for _ in range(layers)]
    tokens = torch.randn(256, width, dtype=torch.bfloat16, device=DEVICE)

    def step() -> object:
        state = tokens
        for weight in weights:
            state = torch.nn.functional.gelu(state @ weight)
        return state

    return step


def check(cache: Cache, pages: list[int], slots: list[int], model: Callable[[], object]) -> None:
    model()
    # The offload must see this, though it has only been queued.
    expected = [layer.neg_().clone() for layer in cache.layers]
    cache.offload(pages, slots)()
    for layer in cache.layers:
        layer[:, pages] = 0
    cache.restore(pages, slots)()
    if not all(map(torch.equal, cache.layers, expected)):
        raise SystemExit("the pages came back changed")


def seconds_of(action: Wait, repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        torch.cuda.synchronize()
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2]


def report(name: str, cache: Cache, pages: list[int], slots: list[int], model: Callable[[], object]) -> None:
    dense_host = cache.on_host[: len(pages)]
    dense = torch.empty_like(dense_host, device=DEVICE)
    pinned = {"offload": lambda: dense_host.copy_(dense), "restore": lambda: dense.copy_(dense_host)}

    def run_model(steps: int, move: Callable[[list[int], list[int]], Wait] | None = None) -> None:
        for step in range(steps):
            model()
            if move and step == 1:  # like a server's, the host is ahead of the device by now
                move(pages, slots)
        torch.cuda.current_stream().synchronize()

    def measure(direction: str, move: Callable[[list[int], list[int]], Wait]) -> None:
        seconds = seconds_of(lambda: move(pages, slots)())
        steps = 2 + round(seconds / seconds_of(lambda: run_model(1)))  # so that pages move all the while
        alone = seconds_of(lambda: run_model(steps))
        loaded = seconds_of(lambda: run_model(steps, move))
        print(
            f"{name:8} {direction}: {dense.nbytes / seconds / 1e9:5.1f} GB/s, "
            f"{seconds_of(pinned[direction]) / seconds:.2f} of the pinned rate; the model is {loaded / alone - 1:+.1%}"
        )

    measure("offload", cache.offload)
    measure("restore", cache.restore)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=32 if ON_GPU else 2)
    parser.add_argument("--pages", type=int, default=1024 if ON_GPU else 32)
    parser.add_argument("--width", type=int, default=8192 if ON_GPU else 64)
    options = parser.parse_args()
    pages, slots = (random.sample(range(options.pages), options.pages // 2) for _ in range(2))
    model = make_model(options.layers, options.width)
    cache = Cache(options.layers, options.pages)
    check(cache, pages, slots, model)
    print(f"{len(pages)} pages went to the host and came back unchanged")
    if ON_GPU:
        report("Towpath", cache, pages, slots, model)
        report("PyTorch", PlainCache(options.layers, options.pages), pages, slots, model)


if __name__ == "__main__":
    main()
