"""`towpath sim`: its options, its seeds, and how hostile its driver is."""

import re
import shlex
import signal
import sys
import textwrap
import unittest

from command import CommandTest

PRELUDE = """
import ctypes, sys, time
from cuda_calls import *
one, two, a, pinned = new_stream(), new_stream(), allocate(64), allocate_pinned(64)
"""

# Prints the order in which three streams' host functions ran.
SCHEDULE = """
ran = []
note = HOST_FUNCTION(ran.append)
for number, stream in enumerate([one, two, new_stream()] * 3, 1):
    call("cuLaunchHostFunc", stream, note, number)
call("cuCtxSynchronize")
print(ran)
"""

# Wrong only if the second fill runs first.
RACE = """
set_bytes(a, 1, 64, one)
set_bytes(a, 2, 64, two)
call("cuCtxSynchronize")
call("cuMemcpyDtoH_v2", pinned, a, 64)
sys.exit(0 if ctypes.string_at(pinned, 1) == b"\\2" else 7)
"""


class SimTest(CommandTest):
    def simulate(self, script, *options, status=0):
        command = [sys.executable, "-S", "-c", PRELUDE + textwrap.dedent(script)]
        return self.towpath("sim", *options, "--", *command, status=status)

    def test_a_seed_replays_exactly_and_others_differ(self):
        orders = [self.simulate(SCHEDULE, f"--seed={seed}").stdout for seed in (1, 1, 2, 3)]
        self.assertEqual(orders[0], orders[1])
        self.assertEqual(len(set(orders)), 3)
        for order in orders:
            self.assertEqual([n for n in map(int, re.findall(r"\d", order)) if n % 3 == 1], [1, 4, 7])

    def test_seeds_stop_at_a_failure_and_print_its_command(self):
        report = self.simulate(RACE, "--seeds", "50", status=7).stderr
        words = shlex.split(re.search(r"^ *(\S*towpath sim .*--seed.*)", report, re.M | re.S)[1])
        self.assertEqual(self.towpath(*words[1:], status=7).returncode, 7)

    def test_the_command_s_status_is_passed_on(self):
        self.towpath("sim", "--", "sh", "-c", "exit 9", status=9)
        self.towpath("sim", "--seeds", "3", "--", "true")

    def test_a_call_can_be_made_to_fail(self):
        script = "print([try_call('cuStreamQuery', one) for _ in range(3)])"
        self.assertEqual(self.simulate(script, "--fail", "cuStreamQuery:2:999").stdout, "[0, 999, 0]\n")
        self.assertEqual(self.simulate(script, "--fail", "cuStreamQuery:2+:999").stdout, "[0, 999, 999]\n")

    def test_a_deadlock_says_who_waits_for_what(self):
        script = "ctypes.memset(pinned, 0, 4); call('cuStreamWaitValue32_v2', one, pinned, 1, 0); synchronize(one)"
        self.assertRegex(self.simulate(script, "--patience=1", status=86).stderr, r"(?s)deadlock.*cuStreamSynchronize")

    def test_a_slow_host_function_is_no_deadlock(self):
        script = "f = HOST_FUNCTION(lambda _: time.sleep(1.5)); call('cuLaunchHostFunc', one, f, 0); synchronize(one)"
        self.simulate(script, "--patience=1")

    def test_an_unmodelled_call_fails_loudly(self):
        run = self.simulate("print(try_call('cuArrayDestroy', 8))")
        self.assertNotEqual(run.stdout, "0\n")
        self.assertIn("cuArrayDestroy", run.stderr)

    def test_the_host_cannot_read_device_memory(self):
        self.simulate("ctypes.string_at(a, 1)", status=128 + signal.SIGSEGV)

    def test_blocks_and_handles_are_reused_at_once(self):
        script = """
            call("cuMemsetD8_v2", a, 1, 64)
            call("cuCtxSynchronize")
            call("cuMemFree_v2", a)
            call("cuStreamDestroy_v2", one)
            again = allocate(64)
            call("cuMemcpyDtoH_v2", pinned, again, 1)
            print(again == a, new_stream() == one, ctypes.string_at(pinned, 1).hex())
        """
        self.assertEqual(self.simulate(script).stdout, "True True db\n")

    def test_topologies(self):
        script = "print([make('cuDeviceCanAccessPeer', *pair) for pair in [(0, 1), (1, 0), (2, 3), (3, 2), (0, 2)]])"
        self.assertEqual(self.simulate(script, "--devices=4", "--peers=0-1,2>3").stdout, "[1, 1, 1, 0, 0]\n")

    def test_bad_options(self):
        for cause, *options in [
            ("17", "--devices", "17"),
            ("not there", "--peers", "0-5"),
            ("x", "--seed", "x"),
            ("cuInit", "--fail", "cuInit"),
            ("intel", "--vendor", "intel"),
            ("7.0 to 9.0", "--capability", "9.1"),
            ("7.0 to 9.0", "--capability", "80"),
            ("--fast", "--fast"),
            ("--check", "--json", "report.json"),
        ]:
            with self.subTest(options):
                self.assert_refused(cause, "sim", *options, "--", "true")
        self.assert_refused("command", "sim", "--")

    def test_a_stale_read_under_hip_is_the_driver_s_fault(self):
        self.towpath("selftest", sim="--vendor hip")
        run = self.towpath("selftest", sim="--vendor hip --devices 1 --lie stale-read", status=1)
        self.assertRegex(run.stdout, "FAILED +second-upload +the driver is at fault")

    def test_an_older_compute_capability(self):
        self.assertIn("sm_75", self.towpath("info", sim="--capability 7.5").stdout)
        self.assertRegex(self.towpath("info", sim="--capability 7.0", status=1).stdout, "sm_75 or later")

    def test_an_amd_gpu_with_no_code_object(self):
        self.assertRegex(self.towpath("info", sim="--vendor hip --hip-arch gfx803").stdout, "(?i)no kernels")


if __name__ == "__main__":
    unittest.main()
