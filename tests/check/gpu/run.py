"""Runs this folder's programs under `towpath check`, and compares each verdict with the truth.

run.py BUILD [GROUP...] [--only PATTERN] [--jobs N] [--keep FOLDER] [--peers] [--simulate NVCC]
"""

import argparse
import ast
import importlib.metadata
import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
SKIPPED = 77
FAILED_CALL = 3
NEEDS_A_GPU = {
    "graph_with_loop": "the simulator has no conditional nodes",
    "event_of_another_green_context": "the simulator has no green contexts",
    "pinned_behind_long_arguments": "the simulator runs no kernel during its launch",
    "pinned_behind_a_stored_pointer": "the simulator runs no kernel during its launch",
}
PACKAGES = {"libraries": ["torch", "transformers", "accelerate", "timm"]}
# These are short enough to be recorded whole, unless the checker is told to predict early.
PREDICTED = ["--predict-after", "8"]


@dataclass
class Case:
    name: str
    command: list
    finding: str = "none"
    blamed_lines: set = field(default_factory=set)
    options: list = field(default_factory=list)
    has_repeats: bool = False


def can_patch_tensor_loads():
    """The toolkit's Sanitizer library does not tell its version, so this counts only on the one from PyPI."""
    wheels = importlib.metadata.distributions(name="nvidia-cuda-sanitizer-api")
    return any(tuple(map(int, wheel.version.split(".")[:2])) >= (13, 4) for wheel in wheels)


def python_cases(framework):
    path = HERE / f"programs_{framework}.py"
    source = path.read_text()
    marked = {number for number, line in enumerate(source.splitlines(), 1) if line.endswith("# blamed")}
    for node in ast.parse(source).body:
        if not isinstance(node, ast.FunctionDef):
            continue
        name, command = f"{framework}.{node.name}", [sys.executable, path, node.name]
        if [argument.arg for argument in node.args.args] == ["fixed"]:
            lines = {number for number in marked if node.lineno <= number <= node.end_lineno}
            finding = ast.get_docstring(node).replace("mapped-", "" if can_patch_tensor_loads() else "suspected-")
            if finding.startswith("made-") and not can_patch_tensor_loads():
                print(f"skipped: {name} needs nvidia-cuda-sanitizer-api 13.4 or later")
                continue
            finding = finding.removeprefix("made-")
            yield Case(name, command, finding, lines)
            yield Case(f"{name}.fixed", [*command, "fixed"])
        elif not node.args.args and not node.decorator_list and not isinstance(node.body[-1], ast.Return):
            yield Case(name, command)


def cuda_cases(stem, folder, arguments):
    binary, source = folder / stem, HERE / f"{stem}.cu"
    compiler, lister = ["nvcc", "-arch=native", "-lcuda"], [binary]
    if arguments.simulate:
        driver = [f"-L{arguments.build}/lib/towpath/sim", "-l:libcuda.so.1"]
        compiler = [arguments.simulate, "-arch=compute_90", "-cudart=shared", *driver]
        lister = [arguments.build / "bin/towpath", "sim", "--", binary]
    subprocess.run([*compiler, "-g", "-std=c++17", source, "-o", binary], check=True)
    for line in subprocess.check_output(lister, text=True).splitlines():
        name, finding = line.split()
        if arguments.simulate and name in NEEDS_A_GPU:
            print(f"left out: cuda.{name}, since {NEEDS_A_GPU[name]}")
            continue
        body = re.search(rf"void {name}\(.*?\n}}", source.read_text(), re.DOTALL).group()
        forms = [[]] if finding == "none" else [[], ["fixed"]]
        if "s.stall(" in body:
            forms += [[*form, "stalled"] for form in forms]
        for form in forms:
            expected = "none" if "fixed" in form else finding
            case = Case(".".join(["cuda", name, *form]), [binary, name, *form], expected)
            if stem == "long_runs":
                # A race that happens once is an error only where it is recorded.
                if expected == "race" and not name.startswith("late_"):
                    yield case
                    case = replace(case, name=f"{case.name}.predicted", finding="suspected-race")
                case = replace(case, options=PREDICTED, has_repeats=True)
            yield case


def own_cases(build):
    yield Case("towpath.selftest", [build / "bin/towpath", "selftest"])
    for source in sorted((HERE.parents[1] / "conformance").glob("test_*.c")):
        yield Case(f"towpath.{source.stem}", [build / "tests" / source.stem])


def python_lines(finding):
    frames = finding["first"]["stack"] + finding["second"]["stack"]
    return {frame["line"] for frame in frames if frame["language"] == "python" and "programs_" in frame["file"]}


def fault_in(case, report, is_simulated):
    """Says what is wrong with the report, or returns None."""
    errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
    # The simulator faults at once where a GPU lets a use before its allocation pass.
    must_fault = is_simulated and case.finding == "use-before-allocation"
    if report["program_status"] not in ((FAILED_CALL,) if must_fault else (0, SKIPPED)):
        return f"the program exited with {report['program_status']}"
    if report["program_status"] == SKIPPED and not errors:
        return None
    if case.has_repeats and not report["processes"][0]["repeats"]:
        return "no launch was predicted"
    if case.finding == "none":
        if errors:
            return f"false alarm: {errors[0]['message']}"
        return None if report["verdict"] == "clean" else f"the verdict is {report['verdict']}"
    kind = case.finding.removeprefix("suspected-")
    suspicions = [finding for finding in report["findings"] if finding["suspected"] and kind != case.finding]
    matches = [finding for finding in errors + suspicions if finding["kind"] == kind]
    if not matches:
        return f"missed: no {case.finding} among {[finding['kind'] for finding in errors]}"
    if not any(case.blamed_lines <= python_lines(finding) for finding in matches):
        return f"no finding shows lines {sorted(case.blamed_lines)}"
    return None


def run_case(case, arguments, folder):
    report_path, log_path = folder / f"{case.name}.json", folder / f"{case.name}.txt"
    checker = ["sim", "--check"] if arguments.simulate else ["check"]
    command = [arguments.build / "bin/towpath", *checker, "--json", report_path, *case.options, "--"]
    started, unchecked = time.monotonic(), {}
    with log_path.open("w") as log:
        child = subprocess.Popen([*command, *case.command], stdout=log, stderr=log, start_new_session=True)
    try:
        child.wait(arguments.timeout)
        report = json.loads(report_path.read_text())
        fault, unchecked = fault_in(case, report, arguments.simulate), report["unchecked"]
    except subprocess.TimeoutExpired:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        fault = "timed out"
    except (OSError, ValueError) as error:
        fault = f"no report: {error}"
    gaps = ", ".join(f"{gap} {count}" for gap, count in unchecked.items())
    line = f"{'FAIL' if fault else 'ok':4} {case.name:56} {case.finding:22} {time.monotonic() - started:5.1f} s"
    print(line + (f"  unchecked: {gaps}" if gaps else "") + (f"\n     {fault}" if fault else ""), flush=True)
    return not fault


def run_peers(case):
    """Prints whether the other tools notice a racy program."""
    tools = {"compute-sanitizer": ["compute-sanitizer", "--error-exitcode=1", "--track-stream-ordered-races=all"]}
    if case.name.startswith("torch."):
        tools["TORCH_CUDA_SANITIZER"] = ["env", "TORCH_CUDA_SANITIZER=1"]
    for tool, prefix in tools.items():
        run = subprocess.run([*prefix, *case.command], capture_output=True, text=True, check=False)
        found = re.search(r"ERROR SUMMARY: [1-9]|CSAN detected", run.stdout + run.stderr)
        print(f"{'found' if found else 'missed':7}{case.name:56} {tool}", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument(
        "groups", nargs="*", help="of racy, correct, long_runs, tensor_maps, torch, cupy, jax, libraries and towpath"
    )
    parser.add_argument("--only", default="", help="a regular expression for the names of cases")
    parser.add_argument("--jobs", type=int, default=min(8, os.cpu_count()))
    parser.add_argument("--timeout", type=float, default=240, help="seconds for each case")
    parser.add_argument("--keep", type=Path, help="a folder for each case's report")
    parser.add_argument("--peers", action="store_true", help="run the racy cases under other tools instead")
    parser.add_argument("--simulate", metavar="NVCC", help="run on the simulator, with CUDA programs that this builds")
    arguments = parser.parse_intermixed_args()
    has_tools = (arguments.build / "lib/towpath/check/libtowpath-check.so").exists() and shutil.which("nvcc")
    if not has_tools and not arguments.simulate:
        print("skipped: this needs nvcc, and the checker's part for NVIDIA's driver")
        return 1 if os.environ.get("TOWPATH_REQUIRE_GPU") == "1" else SKIPPED
    os.environ["TOWPATH_BACKEND"] = "cuda"
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        groups = {name: python_cases(name) for name in ("jax", "torch", "cupy", "libraries")}
        for name in list(groups):
            if missing := [each for each in PACKAGES.get(name, [name]) if not importlib.util.find_spec(each)]:
                print(f"skipped: {missing[0]} is not installed")
                del groups[name]
        for stem in ("racy", "correct", "long_runs"):
            groups[stem] = cuda_cases(stem, Path(scratch), arguments)
        if can_patch_tensor_loads():
            groups["tensor_maps"] = cuda_cases("tensor_maps", Path(scratch), arguments)
        elif "tensor_maps" in (arguments.groups or ["tensor_maps"]):
            print("skipped: tensor_maps needs nvidia-cuda-sanitizer-api 13.4 or later")
        groups["towpath"] = own_cases(arguments.build)
        runs = [
            pool.submit(run_peers, case) if arguments.peers else pool.submit(run_case, case, arguments, folder)
            for name, cases in groups.items()
            if not arguments.groups or name in arguments.groups
            for case in cases
            if re.search(arguments.only, case.name) and not (arguments.peers and case.finding == "none")
        ]
        passed = sum(run.result() for run in runs)
    print(f"{passed} of {len(runs)} cases {'ran' if arguments.peers else 'passed'}")
    return SKIPPED if not runs else int(passed < len(runs))


if __name__ == "__main__":
    sys.exit(main())
