#!/usr/bin/env python3
"""Removes each wait, peer grant and HIP coherence flag of the library in turn, and checks that the tests notice.

A copy of the tree is built once, with every such call behind a switch that an environment
variable throws. One run of the tests shows which of them reach each call; those run again with
the call removed, until one fails. Exits 1 if any removal goes unnoticed.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COPIED = ["CMakeLists.txt", "cmake", "include", "src", "kernels", "protocols", "cli", "check", "sim", "tests"]
COPIED += ["bench", "examples", "python"]

# The layers that decide when to wait; the ones below only know how.
LAYERS = ["order", "memory", "exec", "api"]
WAIT_OR_GRANT = re.compile(r"^tow_status (tow__\w+_(?:wait|follow|synchronize|grant)(?:_\w+)?)\(", re.M)

# Waiting one's turn also leaves a queue, so without it the library would crash, not race.
NOT_REMOVABLE = {"tow__lease_wait_block"}

# Either of the first two makes pinned memory coherent.
HIP_DRIVER = ROOT / "src/backend/hip/driver.c"
HIP_FLAGS = ["hipHostMallocMapped | hipHostMallocCoherent", "hipEventReleaseToSystem"]

TEST_FOLDERS = ["conformance", "multi", "programs"]
TEST_LABELS = {"cpu", "sim"}
HIP_TEST = "coherence.hip-sim"
SKIPPED = 77

SWITCH = r"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static inline int is_removed(int call) {
    static _Atomic char noted[1024];
    const char *removed = getenv("REMOVED_CALL");
    const char *log = getenv("REACHED_CALLS");
    if (log && !noted[call]) {
        noted[call] = 1;
        int file = open(log, O_WRONLY | O_APPEND | O_CREAT, 0600);
        dprintf(file, "%d\n", call);
        close(file);
    }
    return removed && atoi(removed) == call;
}
"""


@dataclass
class Call:
    number: int
    place: str
    function: str


@dataclass
class Test:
    name: str
    command: list[str]
    environment: dict[str, str]
    seconds: float = 0.0
    reached: set[int] = field(default_factory=set)


def end_of_call(text: str, opening: int) -> int:
    depth = 0
    for position in range(opening, len(text)):
        depth += {"(": 1, ")": -1}.get(text[position], 0)
        if depth == 0:
            return position + 1
    raise ValueError("unbalanced parentheses")


def add_switches(source: Path, functions: set[str], calls: list[Call]) -> str:
    """Returns the file's text with each call behind a switch, and adds the calls to the list."""
    text = source.read_text()
    code = re.sub(r"/\*.*?\*/", lambda comment: " " * len(comment[0]), text, flags=re.S)
    pieces, done = [], 0
    for match in re.finditer(r"(?<!tow_status )\b(tow__\w+)\(", code):
        if match[1] not in functions:
            continue
        line = text.count("\n", 0, match.start()) + 1
        calls.append(Call(len(calls), f"{source.relative_to(ROOT)}:{line}", match[1]))
        end = end_of_call(code, match.end() - 1)
        original = text[match.start() : end]
        pieces += [text[done : match.start()], f"(is_removed({len(calls) - 1}) ? TOW_OK : {original})"]
        done = end
    return SWITCH + "".join(pieces) + text[done:] if pieces else text


def switch_hip_flags(calls: list[Call]) -> str:
    text = HIP_DRIVER.read_text()
    for flags in HIP_FLAGS:
        line = text.count("\n", 0, text.index(flags)) + 1
        text = text.replace(flags, f"(is_removed({len(calls)}) ? 0 : {flags})")
        calls.append(Call(len(calls), f"{HIP_DRIVER.relative_to(ROOT)}:{line}", flags.split()[-1]))
    return SWITCH + text


def prepare_tree(tree: Path) -> list[Call]:
    """Brings the copy up to date, touching only what changed, so that builds are incremental."""
    headers = "".join(header.read_text() for header in (ROOT / "src").rglob("*.h"))
    functions = set(WAIT_OR_GRANT.findall(headers)) - NOT_REMOVABLE
    calls: list[Call] = []
    wanted = set()
    for name in COPIED:
        for source in [ROOT / name, *sorted((ROOT / name).rglob("*"))]:
            if not source.is_file():
                continue
            switched = source.suffix == ".c" and source.parent in [ROOT / "src" / layer for layer in LAYERS]
            content = add_switches(source, functions, calls).encode() if switched else source.read_bytes()
            content = switch_hip_flags(calls).encode() if source == HIP_DRIVER else content
            copy = tree / source.relative_to(ROOT)
            wanted.add(copy)
            if not copy.exists() or copy.read_bytes() != content:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
    for stale in [path for path in tree.rglob("*") if path.is_file() and path not in wanted]:
        stale.unlink()
    return calls


def run_step(*command: str | Path) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\n{command[0]} failed")
    return result.stdout


def build_tests(tree: Path, build: Path, jobs: int) -> list[Test]:
    options = ["-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_C_FLAGS_DEBUG=-Og"]
    options += ["-GNinja"] if shutil.which("ninja") else []
    run_step("cmake", "-S", tree, "-B", build, *options)
    names = {"programs"}
    for folder in TEST_FOLDERS:
        names |= {path.stem.removeprefix("test_") for path in (tree / "tests" / folder).glob("test_*.c")}
    targets = ["towpath_cli", "towpath_sim_cuda", "towpath_sim_hip", *(f"test_{name}" for name in sorted(names))]
    run_step("cmake", "--build", build, f"-j{jobs}", "--target", *targets)
    tests = []
    for test in json.loads(run_step("ctest", "--test-dir", build, "--show-only=json-v1"))["tests"]:
        name, _, label = test["name"].partition(".")
        if (name in names and label in TEST_LABELS) or test["name"] == HIP_TEST:
            properties = {entry["name"]: entry["value"] for entry in test["properties"]}
            environment = dict(setting.split("=", 1) for setting in properties["ENVIRONMENT"])
            tests.append(Test(test["name"], test["command"], environment))
    return tests


def passes(test: Test, settings: dict[str, str], limit: float) -> bool | None:
    """None if it neither passed nor failed in time, which proves nothing."""
    environment = os.environ | test.environment | {"TOWPATH_TEST_SCALE": "0.1"} | settings
    quiet = subprocess.DEVNULL
    with subprocess.Popen(test.command, env=environment, stdout=quiet, stderr=quiet, start_new_session=True) as child:
        try:
            return child.wait(limit) in (0, SKIPPED)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            return None


def survey(test: Test, work: Path) -> bool:
    log = work / f"{test.name}.reached"
    log.write_text("")
    start = time.monotonic()
    passed = passes(test, {"REACHED_CALLS": str(log)}, 300)
    test.seconds = time.monotonic() - start
    test.reached = {int(number) for number in log.read_text().split()}
    return bool(passed)


def first_to_notice(call: Call, tests: list[Test]) -> Test | None:
    for test in sorted(tests, key=lambda test: test.seconds):
        settings = {"REMOVED_CALL": str(call.number)}
        if call.number in test.reached and passes(test, settings, 30 + 5 * test.seconds) is False:
            return test
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "remove-waits", help="where to build")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", default="", metavar="TEXT", help="only the calls whose place has TEXT")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    calls = [call for call in prepare_tree(work / "tree") if arguments.only in call.place]
    if not calls:
        sys.exit("no wait or grant was found")
    tests = build_tests(work / "tree", work / "build", arguments.jobs)
    unnoticed = 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        outcomes = list(pool.map(lambda test: survey(test, work), tests))
        if broken := [test.name for test, passed in zip(tests, outcomes, strict=True) if not passed]:
            sys.exit(f"these fail with nothing removed: {', '.join(broken)}")
        for call, test in zip(calls, pool.map(lambda call: first_to_notice(call, tests), calls), strict=True):
            reached = any(call.number in each.reached for each in tests)
            verdict = f"{test.name} fails" if test else "UNNOTICED" if reached else "NEVER REACHED"
            print(f"{call.place:32} {call.function:36} {verdict}", flush=True)
            unnoticed += test is None
    print(f"{len(calls) - unnoticed} of {len(calls)} removals were noticed")
    return 1 if unnoticed else 0


if __name__ == "__main__":
    sys.exit(main())
