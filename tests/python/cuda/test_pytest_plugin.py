"""`pytest --towpath-check` fails the tests that race, and no others."""

import os
import re
import subprocess
import sys
from pathlib import Path

from towpath._installation import PACKAGE

TESTS = """
from cuda_calls import allocate, new_stream, order, set_bytes

def fill_twice(is_ordered):
    a, one, two = allocate(64), new_stream(), new_stream()
    set_bytes(a, 1, 64, one)
    if is_ordered:
        order(one, two)
    set_bytes(a, 2, 64, two)

def test_before():
    fill_twice(True)

def test_racy():
    fill_twice(False)

def test_after():
    fill_twice(True)

def test_racy_again():
    fill_twice(False)
"""


def run_pytest(folder, *before, tests=TESTS, **settings):
    (folder / "test_mine.py").write_text(tests)
    paths = f"{os.environ['PYTHONPATH']}:{Path(__file__).parents[2] / 'support'}"
    environment = os.environ | {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | settings
    command = [*before, sys.executable, "-m", "pytest", "-p", "towpath.pytest_plugin", "--towpath-check", "-rf"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def test_the_finding_is_shown_at_the_test_that_raced(tmp_path):
    run = run_pytest(tmp_path, PACKAGE / "bin/towpath", "sim", "--check", "--")
    assert re.findall(r"FAILED test_mine.py::(\w+)", run.stdout) == ["test_racy", "test_racy_again"], run.stdout
    assert re.search(r"towpath check \[race\].*\n  A: fill at .*cuda_calls.py", run.stdout)
    assert run.returncode == 1


def test_a_suppressed_race_fails_nothing(tmp_path):
    (tmp_path / "rules").write_text("race: fill_twice\n")
    run = run_pytest(tmp_path, PACKAGE / "bin/towpath", "sim", "--check", "--suppress=rules", "--")
    assert run.returncode == 0, run.stdout


def test_alone_it_starts_the_checker(tmp_path):
    assert "towpath check:" in run_pytest(tmp_path).stderr


LONG_THEN_RACY = """
import ctypes
from cuda_calls import allocate, call, make, new_stream

PTX = b""\"
.version 7.0 .target sm_75 .address_size 64
.visible .entry store(.param .u64 to) { .reg .u64 %to; ld.param.u64 %to, [to]; st.global.u64 [%to], %to; }
""\"
one, two, word = new_stream(), new_stream(), ctypes.c_uint64(allocate(64))
kernel = make("cuModuleGetFunction", make("cuModuleLoadData", PTX), b"store")

def store(stream):
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, stream, (ctypes.c_uint64 * 1)(ctypes.addressof(word)), 0)

def test_long():
    for _ in range(50):
        store(one)

def test_racy():
    store(one)
    store(two)
"""


def test_each_test_is_recorded_however_long_the_run_has_been(tmp_path):
    checker = PACKAGE / "bin/towpath", "sim", "--check", "--predict-after=10", "--"
    run = run_pytest(tmp_path, *checker, tests=LONG_THEN_RACY)
    assert re.findall(r"FAILED test_mine.py::(\w+)", run.stdout) == ["test_racy"], run.stdout
