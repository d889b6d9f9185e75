#!/usr/bin/env python3
"""Times copies of many arrays beside the best plain PyTorch, and prints each target beside its figure.

Exits 0 if every target is met. It needs a GPU.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import chain

import towpath
from timing import print_targets, time_action

torch = import_module("torch")

# What is measured, its figure, the target, and whether the figure must stay below that.
Row = tuple[str, float, float, bool]


def seconds(action: Callable[[], object]) -> float:
    return time_action(action, torch.cuda.synchronize, True)


def small_tensors() -> Iterator[Row]:
    sources = [torch.randn(256, device="cuda") for _ in range(1000)]
    targets = [torch.empty_like(source) for source in sources]
    pairs = list(zip(targets, sources, strict=True))
    foreach = seconds(lambda: torch._foreach_copy_(targets, sources))
    yield (
        "copy_many of 1,000 tensors, over _foreach_copy_",
        seconds(lambda: towpath.copy_many(pairs)) / foreach,
        2,
        True,
    )
    yield "the same, prepared", seconds(towpath.prepare(pairs).run) / foreach, 0.2, True
    stacked = seconds(lambda: towpath.stack(sources)) / seconds(lambda: torch.stack(sources))
    yield "stack of them, over torch.stack", stacked, 2, True


def paged_cache(pinned_rate: float) -> Iterator[Row]:
    layers = [torch.randn(256, 4096, device="cuda", dtype=torch.float16) for _ in range(80)]
    pool = towpath.empty((256, len(layers), 4096), "float16", "pinned")
    one, many = {0: [3]}, {0: torch.randperm(256)[:128].numpy()}
    offload = towpath.prepare([(pool[:, k], layer) for k, layer in enumerate(layers)], dst_index=one, src_index=one)
    restore = towpath.prepare([(layer, pool[:, k]) for k, layer in enumerate(layers)], dst_index=one, src_index=one)
    yield "one block in each of 80 layers, microseconds", seconds(offload.run) * 1e6, 60, True
    if not all((pool[3, k].numpy() == layer[3].cpu().numpy()).all() for k, layer in enumerate(layers)):
        sys.exit("the offloaded block is wrong")
    for name, plan in (("offload", offload), ("restore", restore)):
        taken = seconds(partial(plan.run, dst_index=many, src_index=many))
        yield (
            f"{name} of 80 MiB in pieces of 8 KiB, share of the pinned rate",
            (80 << 20) / taken / pinned_rate,
            0.85,
            False,
        )


def state_dict(pinned_rate: float) -> Iterator[Row]:
    transformers = import_module("transformers")
    state = transformers.GPT2Model(transformers.GPT2Config()).state_dict()
    moved = towpath.torch.to(state, "cuda")
    size = sum(tensor.nbytes for tensor in state.values())
    up = [(moved[name], tensor) for name, tensor in state.items()]
    down = [pair[::-1] for pair in up]
    yield (
        "GPT-2's state dict up, share of the pinned rate",
        size / seconds(lambda: towpath.copy_many(up)) / pinned_rate,
        0.85,
        False,
    )
    yield "the same, down", size / seconds(lambda: towpath.copy_many(down)) / pinned_rate, 0.8, False
    leaves = {place: torch.randn(64) for place in range(20)}
    theirs = seconds(lambda: {key: leaf.to("cuda") for key, leaf in leaves.items()})
    yield (
        "a dict of 20 small leaves, lead over PyTorch",
        theirs / seconds(lambda: towpath.torch.to(leaves, "cuda")),
        1,
        False,
    )


def single_arrays(pinned_rate: float) -> Iterator[Row]:
    for mebibytes in (16, 32, 64):
        host = torch.ones(mebibytes << 20, dtype=torch.uint8)
        device = host.cuda()
        for name, pair, least in (("up", (device, host), 0.8), ("down", (host, device), 0.6)):
            share = host.nbytes / seconds(partial(towpath.copy, *pair)) / pinned_rate
            yield f"a pageable array of {mebibytes} MiB {name}, share of the pinned rate", share, least, False


def ragged_sequences() -> Iterator[Row]:
    sequences = [torch.randint(50_000, (int(length),)) for length in torch.randint(16, 1024, (512,))]
    theirs = seconds(lambda: torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True).cuda())
    yield "512 ragged sequences, lead over PyTorch", theirs / seconds(lambda: towpath.stack(sequences, pad=0)), 1, False


def overlapping_wraps() -> Iterator[Row]:
    def columns(count: int) -> float:
        dst, src = torch.zeros(2, 4, count, device="cuda")
        pairs = [(towpath.asarray(dst[:, k]), towpath.asarray(src[:, k])) for k in range(count)]
        return seconds(lambda: towpath.copy_many(pairs))

    yield "ten times the columns, each wrapped alone: growth of the time", columns(10_000) / columns(1000), 10, True


def main() -> int:
    pinned, target = (
        torch.ones(1 << 28, dtype=torch.uint8).pin_memory(),
        torch.empty(1 << 28, dtype=torch.uint8, device="cuda"),
    )
    rate = pinned.nbytes / seconds(lambda: target.copy_(pinned, non_blocking=True))
    suites = (
        small_tensors(),
        paged_cache(rate),
        state_dict(rate),
        single_arrays(rate),
        ragged_sequences(),
        overlapping_wraps(),
    )
    return 0 if print_targets(chain(*suites)) else 1


if __name__ == "__main__":
    sys.exit(main())
