#!/usr/bin/env python3
"""Times Towpath's Python calls and its allocator beside PyTorch's, on a GPU. Exits 1 if a target is missed."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import towpath
from timing import time_action

ROUNDS = 7


def seconds_of(*actions: Callable[[], object]) -> list[float]:
    """Takes the actions in turn, several times, since a host's speed drifts."""
    rounds = [[time_action(action, torch.cuda.synchronize, False) for action in actions] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def serve_training(allocator: str) -> None:
    """Prints the seconds of a training step for each line that it reads."""
    if allocator == "towpath":
        towpath.torch.use_allocator()
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(512, 512), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer, batch = torch.optim.Adam(model.parameters()), torch.randn(256, 512, device="cuda")
    for _ in sys.stdin:
        start = time.perf_counter()
        for _ in range(20):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
        torch.cuda.synchronize()
        print((time.perf_counter() - start) / 20, flush=True)


def training_seconds() -> list[float]:
    """A process has one allocator for life, so several processes take turns."""
    children = [
        subprocess.Popen([sys.executable, __file__, "--serve", name], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for name in ("towpath", "torch") * 3
    ]

    def ask(child: Any) -> None:
        child.stdin.write(b"\n")
        child.stdin.flush()

    def answer(child: Any) -> float:
        return float(child.stdout.readline())

    for child in children:
        ask(child)
    for child in children:
        answer(child)
    times: list[list[float]] = [[], []]
    for _ in range(2 * ROUNDS):
        for place, child in enumerate(children):
            ask(child)
            times[place % 2].append(answer(child))
    for child in children:
        child.communicate()
    return [statistics.median(each) for each in times]


def bare_launch_seconds() -> float:
    command = [sys.executable, "-m", "towpath", "bench", "--json", "--suite", "calls", "--match", "small-copy"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return float(report["suites"][0]["rows"][0]["baseline_seconds"])


def judge(what: str, ours: float, baseline: float, bound: float) -> bool:
    met = ours / baseline <= bound
    print(
        f"{'met' if met else 'MISSED':7}{what:58}{ours * 1e6:10.2f} us {baseline * 1e6:10.2f} us "
        f"{ours / baseline:6.3f} <= {bound:.2f}",
        flush=True,
    )
    return met


def small_copies() -> list[bool]:
    dst, src = torch.empty(32, 32, device="cuda"), torch.ones(32, 32, device="cuda").T
    our_dst, our_src = towpath.empty((32, 32), "float32"), towpath.empty((32, 32), "float32").T
    actions = (lambda: towpath.copy(dst, src), lambda: dst.copy_(src))
    on_default = seconds_of(*actions)
    with torch.cuda.stream(torch.cuda.Stream()):
        on_side = seconds_of(*actions)
    turns = [(seconds_of(lambda: towpath.copy(our_dst, our_src))[0], bare_launch_seconds()) for _ in range(ROUNDS)]
    ours, bare = (statistics.median(times) for times in zip(*turns, strict=True))
    return [
        judge("small transposed copy of tensors, over copy_", on_default[0], on_default[1], 1),
        judge("the same on a side stream", on_side[0], on_side[1], 1),
        judge("small transposed copy of Arrays, over a bare launch", ours, bare, 1.5),
    ]


def large_copies() -> list[bool]:
    dst, src = torch.empty(16384, 16384, device="cuda"), torch.ones(16384, 16384, device="cuda")
    pinned, pageable = torch.ones(16384, 16384, pin_memory=True), np.ones((16384, 16384), np.float32)
    transposed, dense = seconds_of(lambda: towpath.copy(dst, src.T), lambda: dst.copy_(src))
    up, link = seconds_of(lambda: towpath.copy(dst, pageable), lambda: dst.copy_(pinned))
    return [
        judge("transposing 1 GiB, over a dense copy", transposed, dense, 1 / 0.80),
        judge("uploading 1 GiB from NumPy, over pinned memory", up, link, 1 / 0.85),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    if allocator := parser.parse_args().serve:
        serve_training(allocator)
        return 0
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    results = small_copies() + large_copies()
    ours, usual = training_seconds()
    results.append(judge("a training step on our allocator, over PyTorch's", ours, usual, 1.05))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
