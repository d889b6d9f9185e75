"""`pytest --towpath-check` runs the tests under the race checker, and fails each test in which it finds an error."""

import ctypes
import json
import os
import subprocess
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from towpath._installation import PACKAGE

COMMAND = PACKAGE / "bin" / "towpath"
FOLDER_VARIABLE = "TOWPATH_CHECK_FOLDER"
# Where the header of each process's log counts its findings.
COUNT_OFFSET, COUNT_BYTES = 8, 8
# Where it holds the number of the test. When that changes, the checker records exactly again.
TEST_OFFSET = 16

Finding = dict[str, Any]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("towpath").addoption(
        "--towpath-check", action="store_true", help="fail each test in which `towpath check` finds a CUDA stream race"
    )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """Starts anew under the checker, before any output is captured and before any code can have started CUDA."""
    if getattr(early_config.known_args_namespace, "towpath_check", False) and FOLDER_VARIABLE not in os.environ:
        sys.stdout.flush()
        os.execv(COMMAND, ["towpath", "check", "--", sys.executable, *sys.orig_argv[1:]])
    yield


def pytest_configure(config: pytest.Config) -> None:
    if not config.getoption("towpath_check"):
        return
    if FOLDER_VARIABLE not in os.environ:
        raise pytest.UsageError(
            "--towpath-check was given too late to start the checker; run pytest under `towpath check --`"
        )
    config.pluginmanager.register(Watcher(Path(os.environ[FOLDER_VARIABLE])))


def wait_for_devices() -> None:
    """The checker learns what a kernel touched only once the kernel has ended."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return
    count, flags, is_active, context = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int(), ctypes.c_void_p()
    driver.cuDeviceGetCount(ctypes.byref(count))
    for device in range(count.value):
        is_known = driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_active)) == 0
        if is_known and is_active and driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device) == 0:
            driver.cuCtxPushCurrent_v2(context)
            driver.cuCtxSynchronize()
            driver.cuCtxPopCurrent_v2(ctypes.byref(context))
            driver.cuDevicePrimaryCtxRelease_v2(device)


def places(side: Finding) -> list[str]:
    frames = [frame for frame in (side["library_site"], side["site"]) if frame]
    return [
        f"{frame['file']}:{frame['line']}" if frame["file"] else f"{frame['binary']}+{frame['offset']}"
        for frame in frames
    ]


def describe(finding: Finding) -> str:
    lines = [f"towpath check [{finding['kind']}]: {finding['message']}"]
    for label, side in (("A", finding["first"]), ("B", finding["second"])):
        lines.append(f"  {label}: {side['operation']} at {', from '.join(places(side)) or 'an unknown place'}")
    lines += [f"  {key.title()}: {finding[key]}".replace("\n", "\n     ") for key in ("note", "cure") if finding[key]]
    return "\n".join(lines)


class Watcher:
    """Gives each error to the test during which it happened."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.total = self.tests = 0
        self.counts: dict[str, int] = {}
        # The workers of pytest-xdist run tests side by side, so each answers only for its own process.
        self.process = os.getpid() if "PYTEST_XDIST_WORKER" in os.environ else None

    def pytest_runtest_logstart(self) -> None:
        self.tests += 1
        for path in self.folder.glob(f"{os.getpid():010d}-*"):
            with path.open("r+b") as log:
                os.pwrite(log.fileno(), self.tests.to_bytes(COUNT_BYTES, sys.byteorder), TEST_OFFSET)

    def has_news(self) -> bool:
        before, self.total = self.total, 0
        for path in self.folder.glob(f"{self.process:010d}-*" if self.process else "*"):
            with path.open("rb") as log:
                self.total += int.from_bytes(os.pread(log.fileno(), COUNT_BYTES, COUNT_OFFSET), sys.byteorder)
        return self.total != before

    def new_errors(self) -> list[Finding]:
        wait_for_devices()
        if not self.has_news():
            return []
        command = [str(COMMAND), "check", "--so-far", *([str(self.process)] if self.process else [])]
        errors = []
        for finding in json.loads(subprocess.check_output(command))["findings"]:
            key = json.dumps(
                [finding["kind"], finding["first"]["stack"], finding["second"]["stack"], finding["message"]]
            )
            if finding["severity"] == "error" and finding["count"] > self.counts.get(key, 0):
                errors.append(finding)
                self.counts[key] = finding["count"]
        return errors

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        text = "\n\n".join(map(describe, self.new_errors()))
        if text and report.failed:
            report.sections.append(("towpath check", text))
        elif text:
            report.outcome, report.longrepr = "failed", text
            vars(report).pop("wasxfail", None)
