"""Ordinary CUDA programs that go wrong on the simulator, and those that it must refuse."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from command import CommandTest

SOURCES = Path(__file__).with_name("programs")
PROGRAMS = Path(os.environ["PROGRAMS"])
NVCC = Path(os.environ["NVCC"]).resolve()
STOPPED, WRONG_DATA = 86, 3
ON_GPU = "ON_GPU" in os.environ

SMALL_PROGRAM = """
__global__ void answer(int *out) { *out = 42; }
int main() { int *out; cudaMallocHost(&out, 4); answer<<<1, 1>>>(out); cudaDeviceSynchronize(); return *out; }
"""
KERNEL = 'extern "C" __global__ void answer(int *out) { *out = 42; }'

# Loads each image that is named, and prints its error or its kernel's answer.
LOADER = """
import ctypes, sys
from cuda_calls import *
for path in sys.argv[1:]:
    module, out = ctypes.c_uint64(), ctypes.c_uint64(allocate_pinned(4))
    code = try_call("cuModuleLoadData", ctypes.byref(module), open(path, "rb").read())
    if not code:
        kernel = make("cuModuleGetFunction", module, b"answer")
        call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, 0, (ctypes.c_void_p * 1)(ctypes.addressof(out)), 0)
        call("cuCtxSynchronize")
    print(code or ctypes.c_int.from_address(out.value).value)
"""

# Compiles its first argument as a program with a GPU would, after the driver has started, and saves the result.
COMPILER = """
import ctypes, sys
from cuda_calls import *
source, library, form, path = sys.argv[1:]
nvrtc, program, size = ctypes.CDLL(library), ctypes.c_void_p(), ctypes.c_size_t()
assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), None, 0, None, None) == 0
assert nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=sm_90")) == 0
getattr(nvrtc, f"nvrtcGet{form}Size")(program, ctypes.byref(size))
image = ctypes.create_string_buffer(size.value)
getattr(nvrtc, f"nvrtcGet{form}")(program, image)
open(path, "wb").write(image.raw)
"""


def place_of(remark):
    lines = (SOURCES / "faults.cu").read_text().splitlines()
    return f"faults.cu:{next(number for number, line in enumerate(lines, 1) if line.endswith(remark))}"


class FaultTest(CommandTest):
    def run_case(self, name, *options, status=0):
        return self.towpath("sim", *options, "--", PROGRAMS / "faults", name, status=status)

    def test_a_fault_is_sticky_and_names_its_kernel_and_line(self):
        for name, error, words in [
            ("out_of_bounds", "IllegalAddress", ["store(int*, int)", "past the end", place_of("the store")]),
            ("after_a_free", "IllegalAddress", ["after its free", place_of("the store")]),
            ("without_a_grant", "IllegalAddress", ["no peer access", place_of("the store")]),
            ("misaligned", "MisalignedAddress", [place_of("the store")]),
            ("out_of_shared_bounds", "IllegalAddress", ["shared memory", place_of("the shared store")]),
            ("failed_assertion", "Assert", ["insist", "value == 1"]),
            ("stuck_warp", "LaunchTimeout", ["miss_the_shuffle", "never come"]),
        ]:
            with self.subTest(name):
                run = self.run_case(name)
                self.assertEqual(run.stdout, f"cudaError{error}\n")
                for word in words:
                    self.assertIn(word, run.stderr)

    def test_a_kernel_that_polls_for_ever_is_a_deadlock(self):
        run = self.run_case("flag_never_set", "--patience=1", status=STOPPED)
        self.assertRegex(run.stderr, f"(?s)deadlock.*wait_for_flag.*{place_of('the poll')}")

    def test_what_is_not_modelled_stops_the_run(self):
        self.assertRegex(self.run_case("tensor_cores", status=STOPPED).stderr, "cannot run multiply_tiles.*wmma")
        self.assertIn("cudaDestroyTextureObject", self.run_case("texture", status=STOPPED).stderr)

    def test_an_event_that_fires_inside_a_kernel_is_counted_as_unchecked(self):
        run = self.run_case("programmatic_event", "--check", "--strict", status=2)
        self.assertIn("fire an event early", run.stderr)

    def test_a_call_of_the_runtime_can_be_made_to_fail(self):
        run = self.run_case("two_allocations", "--fail=cudaMalloc:2")
        self.assertEqual(run.stdout.split(), ["cudaSuccess", "cudaErrorMemoryAllocation"])

    def test_a_kernel_prints_as_on_a_gpu(self):
        run = self.towpath("sim", "--", PROGRAMS / "kernels", "a_kernel_prints")
        self.assertEqual(run.stdout, "text|  -12|0   |0x10000000000|1.00|2.500000e-07|z|%|global\n")


class HazardTest(CommandTest):
    def test_each_bites_and_is_reported_until_it_is_fixed(self):
        for name, finding in [
            ("staging_freed_under_a_peer_copy", "freed-in-use"),
            ("half_a_peer_grant", "no-pool-grant"),
            ("a_blocking_copy_that_does_not_wait", "race"),
            ("an_event_that_moved", "freed-in-use"),
        ]:
            program = ["--", PROGRAMS / "hazards", name]
            with self.subTest(name):
                failed = self.towpath("sim", "--seeds=20", *program, status=WRONG_DATA)
                seed = re.search(r"seed (\d+) failed", failed.stderr)[1]
                replayed = self.towpath("sim", "--seed", seed, *program, status=WRONG_DATA)
                self.assertEqual(re.findall("line .*", replayed.stderr), re.findall("line .*", failed.stderr))
                self.assertRegex(self.towpath("sim", "--check", *program, status=1).stderr, rf"Error .*\[{finding}\]")
                self.towpath("sim", "--seeds=20", *program, "fixed")
                self.assertIn("no errors", self.towpath("sim", "--check", *program, "fixed").stderr)


class HostAccessTest(CommandTest):
    def test_the_host_is_watched_with_no_option(self):
        checker = ["check"] if ON_GPU else ["sim", "--check"]
        for name in re.findall(r"^CASE\((\w+)\)", (SOURCES / "managed.cu").read_text(), re.M):
            program = ["--", PROGRAMS / "managed", name]
            with self.subTest(name):
                self.assertIn("Error 1 of 1 [host-access]", self.towpath(*checker, *program, status=1).stderr)
                self.assertIn("no errors in", self.towpath(*checker, *program, "fixed").stderr)

    def test_what_is_not_watched_is_counted(self):
        for name in ("a_result_is_read_early", "a_download_is_read_early"):
            run = self.towpath("sim", "--check", "--no-host-access", "--", PROGRAMS / "managed", name)
            self.assertIn("own accesses were not watched", run.stderr)


class ImageTest(CommandTest):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def compile(self, text, name, *options):
        (self.folder / "source.cu").write_text(text)
        subprocess.run([NVCC, self.folder / "source.cu", "-o", self.folder / name, *options], check=True)
        return self.folder / name

    def load(self, *images, status=0):
        paths = [self.folder / f"image-{number}" for number in range(len(images))]
        for path, image in zip(paths, images, strict=True):
            path.write_bytes(image)
        return self.towpath("sim", "--", sys.executable, "-S", "-c", LOADER, *paths, status=status)

    def test_a_static_runtime_stops_the_run(self):
        run = self.towpath("sim", "--", self.compile(SMALL_PROGRAM, "static"), status=STOPPED)
        self.assertIn("-cudart shared", run.stderr)

    def test_a_driver_function_that_is_missing_is_named(self):
        source = """int main() {
            void *function;
            cudaGetDriverEntryPointByVersion("cuTexObjectCreate", &function, 12000, 0);
            return function != nullptr;
        }"""
        run = self.towpath("sim", "--", self.compile(source, "entry_point", "-cudart=shared"))
        self.assertIn("cuTexObjectCreate is not modelled", run.stderr)

    def test_the_driver_picks_the_block_that_the_runtime_does(self):
        source = """#include <cuda.h>
        #include <cassert>
        __global__ void __launch_bounds__(640) bounded() {}
        int main() {
            CUfunction function;
            assert(cudaGetFuncBySymbol(&function, (void *)bounded) == cudaSuccess);
            for (int limit : {0, 100, 600}) {
                int blocks[2], threads[2];
                assert(!cudaOccupancyMaxPotentialBlockSize(blocks, threads, bounded, 20000, limit));
                assert(!cuOccupancyMaxPotentialBlockSize(blocks + 1, threads + 1, function, nullptr, 20000, limit));
                assert(blocks[0] == blocks[1] && threads[0] == threads[1]);
            }
        }"""
        stubs = f"-L{NVCC.parents[1] / 'lib64/stubs'}"
        self.towpath("sim", "--", self.compile(source, "occupancy", "-cudart=shared", stubs, "-lcuda"))

    def test_machine_code_alone_stops_the_run(self):
        program = self.compile(SMALL_PROGRAM, "no_ptx", "-cudart=shared", "-gencode=arch=compute_90,code=sm_90")
        self.assertRegex(self.towpath("sim", "--", program, status=STOPPED).stderr, "answer.*no PTX.*-arch")

    def test_each_compression_is_read_and_damage_is_an_error(self):
        for mode in ("size", "speed", "none"):
            image = self.compile(KERNEL, mode, "--fatbin", "-arch=compute_75", f"--compress-mode={mode}").read_bytes()
            too_long = image[:8] + (1 << 30).to_bytes(8, "little") + image[16:]
            scrambled = image[:-120] + bytes(byte ^ 0x55 for byte in image[-120:])
            with self.subTest(mode):
                answer, *errors = self.load(image, too_long, scrambled).stdout.split()
                self.assertEqual(answer, "42")
                self.assertLessEqual(set(errors), {"200", "218"})

    def compile_by_nvrtc(self, form):
        library, path = NVCC.parents[1] / "lib64/libnvrtc.so", self.folder / form
        self.towpath("sim", "--", sys.executable, "-S", "-c", COMPILER, KERNEL, library, form, path)
        return path.read_bytes()

    def test_what_nvrtc_makes_is_run(self):
        text = self.compile_by_nvrtc("PTX").rstrip(b"\0")
        self.assertEqual(self.load(text, text[:-12], b"no code").stdout.split(), ["42", "218", "218"])

    def test_nvrtc_s_machine_code_stops_the_run(self):
        self.assertIn("nvrtcGetPTX", self.load(self.compile_by_nvrtc("CUBIN"), status=STOPPED).stderr)


if __name__ == "__main__":
    unittest.main()
