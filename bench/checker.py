#!/usr/bin/env python3
"""Times PyTorch workloads under `towpath check`, compute-sanitizer and PyTorch's own sanitizer, on a GPU.

The targets are for a loop that waits for the GPU every 20 steps. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

STEPS_PER_WAIT = 20
FLAT = 1.02  # peak memory after ten times the steps, over that before


def make_training(loads_on_side_stream: bool) -> Callable[[], object]:
    import torch

    layers = [layer for _ in range(3) for layer in (torch.nn.Linear(512, 512), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer, data = torch.optim.Adam(model.parameters()), torch.randn(128, 512).pin_memory()
    main = torch.cuda.current_stream()
    loader = torch.cuda.Stream() if loads_on_side_stream else main

    def step() -> None:
        with torch.cuda.stream(loader):
            batch = data.cuda(non_blocking=True)
        if loads_on_side_stream:
            main.wait_stream(loader)
            batch.record_stream(main)
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return step


def make_transformer(width: int, trains: bool) -> Callable[[], object]:
    import torch

    layer = torch.nn.TransformerEncoderLayer(
        width, 16, 4 * width, batch_first=True, device="cuda", dtype=torch.bfloat16
    )
    tokens = torch.randn(8, 512, width, device="cuda", dtype=torch.bfloat16)
    layer.train(trains).requires_grad_(trains)
    return (lambda: layer(tokens).sum().backward()) if trains else (lambda: layer(tokens))


# Each with the most that it may be slowed.
WORKLOADS: dict[str, tuple[Callable[[], Callable[[], object]], float]] = {
    "training": (lambda: make_training(False), 2),
    "training-2-streams": (lambda: make_training(True), 2),
    "layer-1024-forward": (lambda: make_transformer(1024, False), 4),
    "layer-1024-training": (lambda: make_transformer(1024, True), 4),
    "layer-4096-forward": (lambda: make_transformer(4096, False), 4),
    "layer-4096-training": (lambda: make_transformer(4096, True), 4),
}


def work(name: str, seconds: float) -> dict[str, float]:
    """Gives the time of a step in both kinds of loop, and the peak memory after a tenth of the run and at its end."""
    import torch

    step = WORKLOADS[name][0]()

    def sample(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            step()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps

    sample(3)
    waiting = statistics.median(sample(1) for _ in range(9))
    loops = max(1, round(seconds / 10 / STEPS_PER_WAIT / sample(STEPS_PER_WAIT)))
    times, peaks = [], []
    for _ in range(10):
        times += [sample(STEPS_PER_WAIT) for _ in range(loops)]
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    steps = STEPS_PER_WAIT * len(times)
    return {
        "seconds": statistics.median(times),
        "waiting": waiting,
        "steps": steps,
        "early": peaks[0],
        "late": peaks[-1],
    }


def measure(prefix: list[str], names: list[str], seconds: float) -> dict[str, dict[str, float]]:
    command = [*prefix, sys.executable, __file__, "--here", f"--seconds={seconds}", *names]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    lines = [line for line in run.stdout.splitlines() if line.startswith("{")]
    if not lines:
        sys.exit(f"{' '.join(command)} failed:\n{run.stdout}{run.stderr}")
    if run.returncode:
        print(f"{' '.join(prefix)} exited with {run.returncode}", file=sys.stderr)
    figures: dict[str, dict[str, float]] = json.loads(lines[0])
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--towpath", default="towpath", help="the command (default: the one in PATH)")
    parser.add_argument("--seconds", type=float, default=1.5, help="of each workload under Towpath (default: 1.5)")
    parser.add_argument("--no-peers", action="store_true", help="time Towpath alone")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {min(unknown)!r}")
    if options.here:
        print(json.dumps({name: work(name, options.seconds) for name in options.workloads}))
        return 0
    os.environ.pop("TORCH_CUDA_SANITIZER", None)
    plain = measure([], options.workloads, options.seconds / 4)
    all_met = True
    for name, ours in measure([options.towpath, "check", "--"], options.workloads, options.seconds).items():
        slowdown, target = ours["seconds"] / plain[name]["seconds"], WORKLOADS[name][1]
        met = slowdown <= target and ours["late"] <= FLAT * ours["early"]
        all_met &= met
        print(
            f"{'met' if met else 'MISSED':7}{name:20} {plain[name]['seconds'] * 1e3:6.2f} ms a step, {slowdown:5.2f} "
            f"times that (target {target}), or {ours['waiting'] / plain[name]['waiting']:5.2f} with a wait after each; "
            f"{ours['early']:.0f} MiB after {ours['steps'] // 10} steps, "
            f"{ours['late']:.0f} after {ours['steps']}",
            flush=True,
        )
    peers = {"TORCH_CUDA_SANITIZER": ["env", "TORCH_CUDA_SANITIZER=1"]}
    if shutil.which("compute-sanitizer"):
        peers["compute-sanitizer"] = ["compute-sanitizer", "--track-stream-ordered-races", "all"]
    for peer, prefix in {} if options.no_peers else peers.items():
        for name, theirs in measure(prefix, options.workloads, options.seconds / 4).items():
            print(f"{'':7}{name:20} {theirs['seconds'] / plain[name]['seconds']:5.2f} times under {peer}", flush=True)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
