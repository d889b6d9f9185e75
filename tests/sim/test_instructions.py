"""The simulator's instructions give the right results, on edge and random inputs.

    towpath sim -- python test_instructions.py    compares with exact arithmetic, and with any results of a GPU
    python test_instructions.py --record FILE     writes the results of the GPU that it runs on
    python test_instructions.py --beside-gpu      records them, and then runs the first command on them

A GPU's results are read from the file that GPU_RESULTS names, or else from instructions.json.xz.
"""

import ctypes
import json
import lzma
import math
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from exact import expected_result
from instructions import THREADS, all_forms, as_float, inputs_of, kernel_text

from cuda_calls import allocate, call, make

RECORDED = Path(os.environ.get("GPU_RESULTS", Path(__file__).with_name("instructions.json.xz")))


def run(kind, forms):
    """Gives each form's results."""
    # A register may not have the name of a type.
    text = re.sub(r"(?<![.\w])([abcr](16|32|64))\b", r"%\1", kernel_text(forms))
    function = make("cuModuleGetFunction", make("cuModuleLoadData", text.encode()), b"run")
    inputs = (ctypes.c_uint64 * (3 * THREADS))(*(number for row in inputs_of(kind) for number in row))
    results = (ctypes.c_uint64 * (len(forms) * THREADS))()
    addresses = [ctypes.c_uint64(allocate(ctypes.sizeof(each))) for each in (inputs, results)]
    call("cuMemcpyHtoD_v2", addresses[0], inputs, ctypes.sizeof(inputs))
    arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, addresses))
    call("cuLaunchKernel", function, 1, 1, 1, THREADS, 1, 1, 0, 0, arguments, 0)
    call("cuMemcpyDtoH_v2", results, addresses[1], ctypes.sizeof(results))
    return {form: results[number * THREADS : (number + 1) * THREADS] for number, form in enumerate(forms)}


def is_close(form, kind, given, expected, found):
    """Whether an approximate instruction is within the error that the PTX manual allows it, on both sides."""
    if kind.endswith("x2"):
        halves = [[number >> shift & 0xFFFF for number in (given, expected, found)] for shift in (0, 16)]
        return all(is_close(form, kind[:-2], *half) for half in halves)
    given, expected, found = (as_float(kind, number) for number in (given, expected, found))
    if math.isnan(expected) or math.isnan(found):
        return math.isnan(expected) and math.isnan(found)
    relative = {"f16": 2**-9, "bf16": 2**-6}.get(kind, 2**-10 if "tanh" in form else 2**-19)
    if form.startswith(("sin", "cos")):
        return abs(found - expected) <= 2**-20 * max(1, abs(given))
    smallest = {"f16": 2**-24, "bf16": 2**-133, "f32": 2**-149}.get(kind, 0)
    return math.isclose(found, expected, rel_tol=relative, abs_tol=2**-21 if "lg2" in form else smallest)


class InstructionTest(unittest.TestCase):
    def test_arithmetic_and_conversions_are_exact(self):
        compared = 0
        for kind, forms in all_forms().items():
            inputs = inputs_of(kind)
            for form, results in run(kind, forms).items():
                wanted = [expected_result(form, *given) for given in inputs]
                wrong = [
                    f"{' '.join(map(hex, given))}: {found:#x}, not {expected:#x}"
                    for given, expected, found in zip(inputs, wanted, results, strict=True)
                    if expected is not None and found != expected
                ]
                compared += any(expected is not None for expected in wanted)
                with self.subTest(form):
                    self.assertFalse(wrong[:3], f"{len(wrong)} results differ")
        self.assertGreater(compared, 500)

    @unittest.skipUnless(RECORDED.exists(), "no GPU's results have been recorded")
    def test_results_are_those_of_the_gpu(self):
        recorded = json.loads(lzma.decompress(RECORDED.read_bytes()))
        for kind, forms in all_forms().items():
            inputs = inputs_of(kind)
            for form, results in run(kind, forms).items():
                is_approximate = "approx" in form or "div.full" in form
                wrong = [
                    f"{' '.join(map(hex, given))}: {found:#x}, not {expected:#x}"
                    for given, expected, found in zip(inputs, recorded[form], results, strict=True)
                    if found != expected and not (is_approximate and is_close(form, kind, given[0], expected, found))
                ]
                with self.subTest(form):
                    self.assertFalse(wrong[:3], f"{len(wrong)} results differ")


def record(path):
    everything = {form: row for kind, forms in all_forms().items() for form, row in run(kind, forms).items()}
    Path(path).write_bytes(lzma.compress(json.dumps(everything, separators=",:").encode()))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--record"]:
        record(sys.argv[2])
    elif sys.argv[1:] == ["--beside-gpu"]:
        with tempfile.NamedTemporaryFile() as file:
            record(file.name)
            command = [os.environ["TOWPATH_COMMAND"], "sim", "--", sys.executable, __file__]
            sys.exit(subprocess.run(command, env=os.environ | {"GPU_RESULTS": file.name}, check=False).returncode)
    else:
        unittest.main(verbosity=2)
