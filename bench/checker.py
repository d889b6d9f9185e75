#!/usr/bin/env python3
"""Times real models, in the loops that people write, with and without `towpath check`, on a GPU.

It needs PyTorch, transformers and torchvision, and downloads nothing. Exits 1 if a target is missed, or if the checker
reports anything, since these programs are correct.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Step = Callable[[], object]

WHOLE_RUN_TARGET = 1.5
FLAT = 1.02  # the peak memory at the end, over that half-way
TURNS = 30  # that each process takes
TOKENS = 32  # in one step of decoding


def make_gpt2() -> Step:
    import torch
    import transformers

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).to("cuda", torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters())
    text = torch.randint(model.config.vocab_size, (8, 1024)).pin_memory()

    def step() -> float:
        tokens = text.to("cuda", non_blocking=True)
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    return step


def make_resnet() -> Step:
    import torch
    import torchvision

    model = torchvision.models.resnet50().to("cuda")
    optimizer, scaler = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9), torch.amp.GradScaler()
    source = torch.randn(64, 3, 224, 224).pin_memory(), torch.randint(1000, (64,)).pin_memory()
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()

    def fetch() -> list[Any]:
        with torch.cuda.stream(side):
            return [part.to("cuda", non_blocking=True) for part in source]

    batch = fetch()

    def step() -> float:
        nonlocal batch
        main.wait_stream(side)
        images, labels = batch
        images.record_stream(main)
        labels.record_stream(main)
        batch = fetch()
        with torch.autocast("cuda"):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return float(loss.item())

    return step


def make_decoding() -> Step:
    """The cache grows for the whole run, so no shape of the attention comes twice."""
    import torch
    import transformers

    config = transformers.LlamaConfig(
        hidden_size=1024, intermediate_size=2816, num_hidden_layers=12, num_attention_heads=16
    )
    model = transformers.LlamaForCausalLM(config).to("cuda", torch.bfloat16).eval()
    token, cache = 1, None

    def step() -> None:
        nonlocal token, cache
        with torch.no_grad():
            for _ in range(TOKENS):
                output = model(torch.tensor([[token]], device="cuda"), past_key_values=cache, use_cache=True)
                token, cache = int(output.logits[0, -1].argmax()), output.past_key_values

    return step


# Each with its number of steps, and the most that a step may be slowed once the run is under way.
WORKLOADS: dict[str, tuple[Callable[[], Step], int, float]] = {
    "gpt2": (make_gpt2, 300, 1.15),
    "resnet50": (make_resnet, 300, 1.15),
    "decoding": (make_decoding, 8, 1.5),
}


def serve(name: str) -> None:
    """Runs as many steps as each line of the input asks, and answers with their times and the peak memory."""
    step = WORKLOADS[name][0]()
    for line in sys.stdin:
        times = []
        for _ in range(int(line)):
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
        print(
            json.dumps({"times": times, "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}), flush=True
        )


def take_turn(child: "subprocess.Popen[str]", steps: int) -> Any:
    print(steps, file=child.stdin, flush=True)
    answer = next((line for line in child.stdout or () if line.startswith("{")), None)
    return json.loads(answer) if answer else sys.exit(f"{child.args!r} failed")


def measure(prefixes: list[list[str]], name: str, steps: int) -> list[dict[str, float]]:
    """Runs a process for each prefix. They take turns, since the host's speed drifts by more than the checker costs.

    `whole` includes the first step, with its loading of kernels. `steady` is the mean of the second half.
    """
    command = [sys.executable, __file__, "--here", name]
    children = [
        subprocess.Popen([*prefix, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for prefix in prefixes
    ]
    most = -(-steps // TURNS)
    sizes = [0, *(min(most, steps - done) for done in range(0, steps, most))]
    rounds = [[take_turn(child, size) for child in children] for size in sizes]
    figures = []
    for child, turns in zip(children, zip(*rounds, strict=True), strict=True):
        child.communicate()
        times = [each for turn in turns for each in turn["times"]]
        steady, early = statistics.mean(times[steps // 2 :]), turns[len(turns) // 2]["peak"]
        figures.append({"whole": sum(times), "steady": steady, "early": early, "late": turns[-1]["peak"]})
    return figures


def compare(name: str, steps: int, towpath: str, has_peers: bool) -> bool:
    target = WORKLOADS[name][2]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        plain, ours = measure([[], [towpath, "check", "--json", str(path), "--"]], name, steps)
        report = json.loads(path.read_text())
    steady, whole = (ours[key] / plain[key] for key in ("steady", "whole"))
    is_clean = report["verdict"] == "clean" and not report["findings"]
    is_met = is_clean and steady <= target and whole <= WHOLE_RUN_TARGET and ours["late"] <= FLAT * ours["early"]
    print(
        f"{'met' if is_met else 'MISSED':7}{name:10} {plain['steady'] * 1e3:6.1f} ms a step, slowed {steady:.2f} times "
        f"(target {target}); all {steps} steps {whole:.2f} times (target {WHOLE_RUN_TARGET}); "
        f"{ours['early']:.0f} MiB half-way, {ours['late']:.0f} at the end; "
        f"{report['verdict']} with {len(report['findings'])} findings; unchecked {report['unchecked']}",
        flush=True,
    )
    peers = {"--every-launch": [towpath, "check", "--every-launch", "--"]}
    peers["TORCH_CUDA_SANITIZER"] = ["env", "TORCH_CUDA_SANITIZER=1"]
    if shutil.which("compute-sanitizer"):
        peers["compute-sanitizer"] = ["compute-sanitizer", "--track-stream-ordered-races", "all"]
    for peer, prefix in peers.items() if has_peers else ():
        slowdown = measure([prefix], name, 4)[0]["steady"] / plain["steady"]
        print(f"{'':7}{name:10} slowed {slowdown:.2f} times under {peer}", flush=True)
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--towpath", default="towpath", help="the command (default: the one in PATH)")
    parser.add_argument("--steps", type=int, help=f"of each workload (default: 300, or 8 of {TOKENS} tokens)")
    parser.add_argument("--no-peers", action="store_true", help="time Towpath alone")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {min(unknown)!r}")
    if options.steps is not None and options.steps < 1:
        parser.error("--steps must be at least 1")
    if options.here:
        serve(options.workloads[0])
        return 0
    os.environ.pop("TORCH_CUDA_SANITIZER", None)
    results = [
        compare(name, options.steps or WORKLOADS[name][1], options.towpath, not options.no_peers)
        for name in options.workloads
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
