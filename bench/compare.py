#!/usr/bin/env python3
"""Runs `towpath bench`, times other libraries on the same rows, and prints each target beside its figure.

Exits 0 if every byte was right and every target that was measured is met, 1 if not, and 2 for bad usage.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cases import Case, read_cases
from libraries import LIBRARIES, Action, Library
from results import Row, print_suite, read_rows
from targets import TARGETS, judge
from timing import time_action

# The CPU back end on one thread. It is the suite `layouts` under other settings, so a run of its own.
CPU_SUITE = "cpu"
CPU_SETTINGS = {"TOWPATH_BACKEND": "cpu", "TOWPATH_THREADS": "1"}

CASE_SUITES = ("layouts", "layouts-1m", "layouts-16m", "pageable-layouts")

PEERS = {
    "layouts": ("torch", "torch.compile", "cupy", "jax"),
    "layouts-1m": ("torch", "cupy"),
    "layouts-16m": ("torch", "cupy"),
    "indexed": ("torch", "cupy"),
    "pinned-gather": ("torch",),
    "pageable": ("torch", "cupy", "jax"),
    "pageable-layouts": ("torch", "cupy", "jax"),
    CPU_SUITE: ("numpy",),
}


def names_from(text: str, known: list[str]) -> list[str]:
    names = known if text == "all" else [name for name in text.split(",") if name != "none"]
    for name in names:
        if name not in known:
            raise argparse.ArgumentTypeError(f"there is no {name!r}; choose from {', '.join(known)}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--towpath", default="towpath", help="the command (default: the one in PATH)")
    parser.add_argument(
        "--suite",
        type=lambda text: names_from(text, list(TARGETS)),
        default=["layouts"],
        help=f"all, or some of {', '.join(TARGETS)}, separated by commas (default: layouts)",
    )
    parser.add_argument(
        "--libraries",
        type=lambda text: names_from(text, list(LIBRARIES)),
        default=list(LIBRARIES),
        help=f"none, or some of {', '.join(LIBRARIES)} (default: all)",
    )
    parser.add_argument("--output", type=Path, help="also write every figure to this file, as JSON")
    for option in ("--cases", "--match", "--size", "--seed"):
        parser.add_argument(option, help="as for towpath bench")
    parser.add_argument("--quick", action="store_true", help="as for towpath bench")
    arguments = parser.parse_args()
    if not shutil.which(arguments.towpath):
        parser.error(f"{arguments.towpath} was not found; give its path with --towpath")
    if arguments.cases == "-":
        parser.error("--cases must name a file, since it is read more than once")
    return arguments


def run_bench(arguments: argparse.Namespace, suites: list[str], output_option: str) -> str:
    on_cpu = suites == [CPU_SUITE]
    command = [
        arguments.towpath,
        "bench",
        output_option,
        "--suite",
        "layouts" if on_cpu else ",".join(suites),
    ]
    options = ["match", "size", "seed"] + (["cases"] if on_cpu or set(suites) & set(CASE_SUITES) else [])
    command += [f"--{option}={value}" for option in options if (value := getattr(arguments, option))]
    command += ["--quick"] if arguments.quick else []
    environment = os.environ | CPU_SETTINGS if on_cpu else None
    run = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", env=environment, check=False)
    # Rows that failed come with a report, and are shown with the rest. Otherwise the cause is on stderr.
    if run.returncode < 0:
        sys.exit(f"towpath bench was ended by signal {-run.returncode}")
    if not run.stdout:
        sys.exit(run.returncode or 1)
    return run.stdout


def ways_to_copy(library: Library, suite: str, row: Row, case: Case | None) -> list[Action]:
    if suite == "pageable":
        return library.pageable(Case.dense(row.size, view_is_destination=row.name == "down"))
    if case:
        return library.pageable(case) if suite == "pageable-layouts" else library.layout(case)
    operation, row_bytes = row.name.split("-")[:2]
    count = row.size // int(row_bytes)
    if suite == "pinned-gather":
        return library.pinned_gather(count, int(row_bytes))
    return library.indexed(count, int(row_bytes), scatter=operation == "scatter")


class Peers:
    """Opens each library at its first use, and times it on rows."""

    def __init__(self, wanted: list[str]) -> None:
        self._wanted = wanted
        self._opened: dict[str, Library | None] = {}
        self.versions: dict[str, str] = {}

    def _open(self, name: str) -> Library | None:
        if name in self._wanted and name not in self._opened:
            try:
                self._opened[name] = library = LIBRARIES[name]()
                self.versions[name] = library.version
            except Exception as error:
                self._opened[name] = None
                print(f"{name} is left out: {error}", file=sys.stderr)
        return self._opened.get(name)

    def measure(self, suite: str, rows: list[Row], cases: list[Case]) -> None:
        for name in PEERS[suite]:
            if not (library := self._open(name)):
                continue
            print(f"timing {name} on {suite}", file=sys.stderr, flush=True)
            for index, row in enumerate(rows):
                if row.error:
                    continue
                try:
                    ways = ways_to_copy(library, suite, row, cases[index] if cases else None)
                    row.peers[name] = min(time_action(way, library.wait, library.compiles) for way in ways)
                except Exception as error:
                    print(f"{name} failed on {row.name}: {error!r:.300}", file=sys.stderr)


def run_suites(arguments: argparse.Namespace) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """Yields each suite's name, its results, and the report that they are part of."""
    if suites := [suite for suite in arguments.suite if suite != CPU_SUITE]:
        report = json.loads(run_bench(arguments, suites, "--json"))
        for results in report["suites"]:
            yield results["name"], results, report
    if CPU_SUITE in arguments.suite:
        report = json.loads(run_bench(arguments, [CPU_SUITE], "--json"))
        yield CPU_SUITE, report["suites"][0], report


def main() -> int:
    arguments = parse_arguments()
    peers = Peers(arguments.libraries)
    saved: dict[str, Any] = {"version": 1, "libraries": peers.versions, "suites": {}}
    verdicts = []
    all_right = True
    # Towpath runs first, to its end: the libraries hold on to memory and threads once they are loaded.
    for suite, results, report in list(run_suites(arguments)):
        rows = read_rows(results)
        on_gpu = report["backend"] == "cuda" and not report["simulated"]
        if rows and suite in PEERS and (on_gpu or suite == CPU_SUITE):
            has_cases = suite in (*CASE_SUITES, CPU_SUITE)
            peers.measure(suite, rows, read_cases(run_bench(arguments, [suite], "--print-cases")) if has_cases else [])
        print_suite(f"{suite} on {report['device_name']}", rows, results.get("skipped"))
        verdicts += judge(suite, rows, PEERS.get(suite, ()), report["staging_limit"])
        all_right &= not any(row.error for row in rows)
        saved["suites"][suite] = {"device_name": report["device_name"], "rows": [asdict(row) for row in rows]}
        if arguments.output:
            arguments.output.write_text(json.dumps(saved, indent=1) + "\n", encoding="utf-8")

    print("\nTargets" + "".join(f", {name} {version}" for name, version in peers.versions.items()))
    if arguments.quick or arguments.size or arguments.match or arguments.cases:
        print("  The targets are set for the built-in rows at their own sizes, which this run changed.")
    for verdict in verdicts:
        print(f"  {verdict}")
    if not all_right:
        print("  Some rows failed, or gave wrong bytes.")
    return 0 if all_right and all(verdict.met is not False for verdict in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
