#!/usr/bin/env python3
"""Times converting copies beside the fastest peers, checks their values, and prints each target beside its figure.

Exits 0 if every value was right and every target is met. The suite `cpu` needs TOWPATH_THREADS=1.
"""

import argparse
import math
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import towpath
from cases import Case, read_cases
from libraries import CompiledTorch
from timing import time_action

# What programs make of an array of each item size: its type, and the type that it becomes.
PAIRS = {
    1: ("uint8", "float32"),
    2: ("bfloat16", "float32"),
    4: ("float32", "bfloat16"),
    8: ("float64", "float32"),
    16: ("complex128", "complex64"),
}
DENSE_PAIRS = [
    *PAIRS.values(),
    ("float32", "float16"),
    ("float16", "bfloat16"),
    ("uint8", "float16"),
    ("bfloat16", "float8_e4m3fn"),
    ("float8_e4m3fn", "bfloat16"),
    ("int64", "int32"),
    ("int32", "float32"),
]
DENSE_ITEMS = 1 << 27


@dataclass(frozen=True)
class Conversion:
    name: str
    case: Case
    src: str
    dst: str
    channels: int = 0  # if it normalises: the extent of axis 1


def conversions() -> Iterator[Conversion]:
    dense = Case(1, (DENSE_ITEMS,), (slice(None),), (0,), False)
    yield from (Conversion("dense", dense, *pair) for pair in DENSE_PAIRS)
    text = Path(__file__).with_name("copy-cases.tsv").read_text(encoding="utf-8")
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    for line, case in zip(lines[1:], read_cases("\n".join(lines)), strict=True):
        conversion = Conversion(line.split()[0], case, *PAIRS[case.item_size])
        yield conversion
        if case.item_size == 1 and case.view_shape[1] == 3:
            yield replace(conversion, name="normalise", channels=3)


def shrink(case: Case, items: int) -> Case:
    """Halves the longest axis that is taken whole, until the array has no more than `items`."""
    shape = list(case.shape)
    whole = [
        axis for axis, part in enumerate(case.slices) if isinstance(part, slice) and part.start is part.stop is None
    ]
    while whole and math.prod(shape) > items and shape[longest := max(whole, key=shape.__getitem__)] > 1:
        shape[longest] //= 2
    return replace(case, shape=tuple(shape))


def ends(conversion: Conversion, make: Callable[[tuple[int, ...], str], Any]) -> tuple[Any, Any]:
    """The array that the view is taken of, and the dense one."""
    case = conversion.case
    types = (conversion.dst, conversion.src) if case.view_is_destination else (conversion.src, conversion.dst)
    return make(case.shape, types[0]), make(case.view_shape, types[1])


def sides(case: Case, whole: Any, dense: Any) -> tuple[Any, Any]:
    return (case.view(whole), dense) if case.view_is_destination else (dense, case.view(whole))


class Device:
    """Shares of the rate at which a dense copy moves as many bytes as both sides have."""

    def __init__(self, compiles: bool) -> None:
        self.library, self.compiles = CompiledTorch(), compiles
        self.torch = self.library.torch
        self.spare = self.torch.empty((2, 1 << 30), dtype=self.torch.uint8, device="cuda")
        self.rate = (2 << 30) / self.time(lambda: self.spare[0].copy_(self.spare[1]))

    def time(self, action: Callable[[], object]) -> float:
        return time_action(action, self.library.wait, True)

    def make(self, shape: tuple[int, ...], dtype: str) -> Any:
        return self.torch.empty(shape, device="cuda").uniform_(0, 250).to(getattr(self.torch, dtype))

    def measure(self, conversion: Conversion) -> dict[str, float]:
        torch, case = self.torch, conversion.case
        whole, dense = ends(conversion, self.make)
        dst, src = sides(case, towpath.asarray(whole), towpath.asarray(dense))
        # Powers of two, so that the product is exact and PyTorch's two steps give the same bits as one.
        scale = (
            (0.5 ** torch.arange(conversion.channels, device="cuda")).reshape(-1, 1, 1) if conversion.channels else None
        )
        bias = None if scale is None else -scale / 3

        def change(values: Any) -> Any:
            return values if scale is None else values * scale + bias

        slices, flips = case.without_reversals()
        view = whole[slices].permute(case.axes)
        to, source = (view, dense) if case.view_is_destination else (dense, view)
        seconds = {"towpath": self.time(lambda: towpath.copy(dst, src, casting="unsafe", scale=scale, bias=bias))}
        ours = to.clone()
        seconds["torch"] = self.time(lambda: to.copy_(change(source.flip(flips) if flips else source)))
        if not torch.equal(ours, to):
            sys.exit(f"{conversion.name}: Towpath's values differ from PyTorch's")
        if self.compiles:
            seconds["torch.compile"] = self.time(self.library.compiled_copy(case, whole, dense, change))
        traffic = to.numel() * (to.element_size() + source.element_size())
        return {name: traffic / self.rate / taken for name, taken in seconds.items()}


class Upload(Device):
    """Shares of the pinned rate, counting the source's bytes."""

    def __init__(self) -> None:
        super().__init__(compiles=False)
        pinned = self.torch.ones(1 << 30, dtype=self.torch.uint8).pin_memory()
        self.rate = (1 << 30) / self.time(lambda: self.spare[0].copy_(pinned, non_blocking=True))

    def measure(self, conversion: Conversion) -> dict[str, float]:
        source = self.make((1 << 20,), conversion.src).cpu()
        source = source.repeat((1 << 10) // source.element_size())
        to = self.make(source.shape, conversion.dst)
        seconds = {"towpath": self.time(lambda: towpath.copy(to, source, casting="unsafe"))}
        ours = to.clone()
        seconds["torch"] = self.time(lambda: to.copy_(source))
        if not self.torch.equal(ours, to):
            sys.exit(f"{conversion.src} to {conversion.dst}: Towpath's values differ from PyTorch's")
        return {name: source.nbytes / self.rate / taken for name, taken in seconds.items()}


def measure_on_cpu(conversion: Conversion) -> dict[str, float]:
    """The rate as a multiple of NumPy's. The two take turns, since the memory's speed may drift."""
    numpy = import_module("numpy")
    import_module("ml_dtypes")
    noise = numpy.random.default_rng(0).uniform(0, 250, 1 << 16)
    case = shrink(conversion.case, 1 << 24)
    dst, src = sides(
        case, *ends(replace(conversion, case=case), lambda shape, dtype: numpy.resize(noise.astype(dtype), shape))
    )
    scale = (0.5 ** numpy.arange(conversion.channels)).astype("f4").reshape(-1, 1, 1) if conversion.channels else None
    bias = None if scale is None else -scale / 3

    def by_numpy() -> object:
        if scale is None:
            return numpy.copyto(dst, src, casting="unsafe")
        return numpy.add(numpy.multiply(src, scale, out=dst), bias, out=dst)

    ours, theirs = [], []
    for _ in range(2):
        ours.append(time_action(lambda: towpath.copy(dst, src, casting="unsafe", scale=scale, bias=bias), int, False))
        got = dst.copy()
        theirs.append(time_action(by_numpy, int, False))
    # ml_dtypes rounds as Towpath does for all of these pairs.
    if not numpy.array_equal(got, dst):
        sys.exit(f"{conversion.name}: Towpath's values differ from NumPy's")
    return {"towpath": min(theirs) / min(ours)}


def judge(suite: str, rows: list[dict[str, float]]) -> Iterator[tuple[str, float, float]]:
    """Yields what is measured, its figure, and the least that meets its target."""
    ours = [row["towpath"] for row in rows]
    if suite != "upload":
        yield "geomean", geometric_mean(ours), 0.9 if suite == "device" else 2
    yield "worst", min(ours), {"device": 0.75, "upload": 0.85, "cpu": 1}[suite]
    if "torch.compile" in rows[0]:
        yield "lead over torch.compile, worst", min(row["towpath"] / row["torch.compile"] for row in rows), 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["device", "upload", "cpu"])
    parser.add_argument("--match", default="", help="only the rows whose name contains this")
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    arguments = parser.parse_args()
    chosen = [each for each in conversions() if arguments.match in each.name]
    if arguments.suite == "upload":
        chosen = [each for each in chosen if each.name == "dense"][: len(PAIRS) - 1]
    if not chosen:
        parser.error(f"no row matches {arguments.match!r}")
    if arguments.suite == "cpu" and os.environ.get("TOWPATH_THREADS") != "1":
        parser.error("the suite cpu needs TOWPATH_THREADS=1")
    measure = (
        measure_on_cpu
        if arguments.suite == "cpu"
        else (Upload() if arguments.suite == "upload" else Device(not arguments.no_compile)).measure
    )

    rows = []
    for each in chosen:
        rows.append(measure(each))
        figures = "  ".join(f"{name} {figure:.3f}" for name, figure in rows[-1].items())
        print(f"{each.name:18} {each.src:>13} to {each.dst:13} {figures}", flush=True)
    for peer in list(rows[0])[1:]:
        print(f"{peer}, geomean: {geometric_mean(row[peer] for row in rows):.3f}")
    verdicts = list(judge(arguments.suite, rows))
    for what, figure, least in verdicts:
        print(f"{what}: {figure:.3f}, which {'meets' if figure >= least else 'misses'} {least}")
    return 0 if all(figure >= least for _, figure, least in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
