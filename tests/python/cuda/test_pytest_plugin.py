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


def run_pytest(folder, *before, **settings):
    (folder / "test_mine.py").write_text(TESTS)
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
