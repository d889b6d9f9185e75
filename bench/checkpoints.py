#!/usr/bin/env python3
"""Times loads and saves of a model's weights beside the fastest peers, and prints each target beside its figure.

Exits 0 if every target is met. With no GPU it times only the disk's rows, to and from host memory.
"""

import argparse
import mmap
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import towpath
from timing import Target, print_targets

torch = import_module("torch")
safetensors = import_module("safetensors.torch")

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
BLOCK_BYTES = 16 << 20

State = dict[str, Any]


def decoder(layers: int, width: int = 2048) -> State:
    """The shapes of a Llama-like model. 24 layers make 219 tensors and 2.6 GB."""
    shapes: dict[str, tuple[int, ...]] = {"embed": (32000, width), "head": (32000, width), "norm": (width,)}
    for k in range(layers):
        shapes |= {f"{k}.{name}": (width, width) for name in "qkvo"}
        shapes |= {f"{k}.gate": (5504, width), f"{k}.up": (5504, width), f"{k}.down": (width, 5504)}
        shapes |= {f"{k}.norm{which}": (width,) for which in (1, 2)}
    return {name: torch.randn(shape, device=DEVICE, dtype=torch.bfloat16) for name, shape in shapes.items()}


def size_of(state: State) -> int:
    return sum(tensor.nbytes for tensor in state.values())


def seconds(action: Callable[[], object], before: Callable[[], object] = int, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        before()
        start = time.perf_counter()
        action()
        if ON_GPU:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def check(got: State, wanted: State) -> None:
    if got.keys() != wanted.keys() or not all(torch.equal(got[name], wanted[name]) for name in wanted):
        sys.exit("the loaded values are wrong")


def by_instanttensor(path: Path) -> object:
    with import_module("instanttensor").safe_open(str(path), framework="pt", device=0) as file:
        return dict(file.tensors())


def by_fastsafetensors(path: Path) -> object:
    with import_module("fastsafetensors").fastsafe_open([str(path)], nogds=True, device="cuda:0") as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def cached_loads(state: State, path: Path, pinned_rate: float) -> Iterator[Target]:
    size = size_of(state)
    safetensors.save_file(state, path)
    check(towpath.torch.load(path, DEVICE), state)
    ours = seconds(lambda: towpath.torch.load(path, DEVICE))
    yield Target(f"load at {size / ours / 1e9:.1f} GB/s, share of the pinned rate", size / ours / pinned_rate, 0.8)
    yield Target("lead over safetensors", seconds(lambda: safetensors.load_file(path, DEVICE)) / ours, 1)
    for name, peer in (("instanttensor", by_instanttensor), ("fastsafetensors", by_fastsafetensors)):
        if find_spec(name):
            yield Target(f"lead over {name}", seconds(lambda peer=peer: peer(path)) / ours, 1)  # type: ignore[misc]
        else:
            print(f"{name} is not installed, so it was not timed")
    check(towpath.torch.load(path, DEVICE, dtype=torch.float16), {name: each.half() for name, each in state.items()})
    converting = seconds(lambda: towpath.torch.load(path, DEVICE, dtype=torch.float16))
    yield Target("load as float16, share of the pinned rate", size / converting / pinned_rate, 0.7)

    def quarter(arrays: Any) -> State:
        return {name: each[len(each) // 4 : len(each) // 2] for name, each in arrays.items()}

    check(towpath.torch.to(quarter(towpath.open(path)), DEVICE), quarter(state))
    sharded = seconds(lambda: towpath.torch.to(quarter(towpath.open(path)), DEVICE))
    yield Target("load of a quarter of the rows, share of the pinned rate", size / 4 / sharded / pinned_rate, 0.7)


def pause(state: State, path: Path, pinned_rate: float) -> Iterator[Target]:
    tickets = [towpath.save(state, path, non_blocking=True)]
    taken = seconds(lambda: tickets.append(towpath.save(state, path, non_blocking=True)), lambda: tickets[-1].wait())
    tickets[-1].wait()
    check(safetensors.load_file(path, DEVICE), state)
    yield Target("pause for a save, over a pinned download", taken * pinned_rate / size_of(state), 1.25, True)


def growth(layers: int, path: Path) -> Iterator[Target]:
    rates, staging = [], []
    for count in (layers // 4, layers // 4 * 10):
        state = {name: each for name, each in decoder(count).items() if name[0].isdigit()}
        towpath.save(state, path, sync=False)
        rates.append(size_of(state) / seconds(lambda state=state: towpath.load_into(state, path)))  # type: ignore[misc]
        staging.append(towpath.memory_stats()["pinned"].staging_peak_bytes)
    yield Target("ten times the model: its rate, over the smaller one's", rates[1] / rates[0], 1)
    yield Target("its staging", staging[1] / staging[0], 1, True)


def disk(state: State, path: Path) -> Iterator[Target]:
    size, block = size_of(state), os.urandom(BLOCK_BYTES)

    def write_plainly() -> None:
        with path.open("wb", buffering=0) as file:
            for done in range(0, size, BLOCK_BYTES):
                file.write(memoryview(block)[: size - done])
            os.fsync(file.fileno())

    def remove() -> None:
        path.unlink(missing_ok=True)

    plain, ours = seconds(write_plainly, remove), seconds(lambda: towpath.save(state, path), remove)
    yield Target(f"save at {size / ours / 1e9:.2f} GB/s, share of plain writes with a flush", plain / ours, 0.9)

    def evict() -> None:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def read_directly(readers: int) -> None:
        def read(first: int) -> None:
            memory = mmap.mmap(-1, BLOCK_BYTES)
            for offset in range(first * BLOCK_BYTES, size, readers * BLOCK_BYTES):
                os.preadv(descriptor, [memory], offset)

        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
        with ThreadPoolExecutor(readers) as pool:
            list(pool.map(read, range(readers)))
        os.close(descriptor)

    direct = min(seconds(lambda readers=readers: read_directly(readers), evict) for readers in (1, 8))  # type: ignore[misc]
    filled = {name: torch.zeros_like(each) for name, each in state.items()}
    ours = seconds(lambda: towpath.load_into(filled, path), evict)
    check(filled, state)
    yield Target(f"cold load at {size / ours / 1e9:.2f} GB/s, share of direct reads", direct / ours, 0.9)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help="of cached, pause, growth and disk (default: all)")
    parser.add_argument("--layers", type=int, default=24)
    parser.add_argument("--memory", default="/dev/shm", help="a folder on tmpfs")
    parser.add_argument("--disk", default=".", help="a folder on the disk to time")
    options = parser.parse_args()
    state, rates = decoder(options.layers), [0.0, 0.0]
    if ON_GPU:
        device = torch.empty(1 << 30, dtype=torch.uint8, device=DEVICE)
        pinned = device.cpu().pin_memory()
        rates = [
            pinned.nbytes / seconds(lambda: device.copy_(pinned)),
            pinned.nbytes / seconds(lambda: pinned.copy_(device)),
        ]
        print(f"pinned: up {rates[0] / 1e9:.1f} GB/s, down {rates[1] / 1e9:.1f} GB/s")
    with tempfile.TemporaryDirectory(dir=options.memory) as fast, tempfile.TemporaryDirectory(dir=options.disk) as slow:
        path = Path(fast, "model.safetensors")
        suites = {
            "cached": cached_loads(state, path, rates[0]),
            "pause": pause(state, path, rates[1]),
            "growth": growth(options.layers, path),
            "disk": disk(state, Path(slow, path.name)),
        }
        chosen = options.suites or (suites if ON_GPU else ["disk"])
        if unknown := set(chosen) - suites.keys():
            parser.error(f"there is no suite {min(unknown)!r}")
        return 0 if print_targets(target for name in chosen for target in suites[name]) else 1


if __name__ == "__main__":
    sys.exit(main())
