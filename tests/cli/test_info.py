"""`towpath info`, and the options that every command has."""

import os
import unittest

from command import CommandTest


class InfoTest(CommandTest):
    def test_help_and_version(self):
        self.assertIn("selftest", self.towpath("--help").stdout)
        self.assertEqual(self.towpath("--version").stdout, f"towpath {self.report('info')['towpath']}\n")
        self.assert_refused("unknown command", "nothing")
        for command in ("info", "selftest", "bench"):
            self.assertIn(f"Usage: towpath {command}", self.towpath(command, "--help").stdout)
            self.assert_refused("unknown option", command, "--nothing")

    def test_cpu(self):
        report = self.report("info", TOWPATH_THREADS="3")
        self.assertEqual((report["backend"], report["host_threads"]), ("cpu", 3))
        self.assertGreater(report["devices"][0]["total_bytes"], 0)
        self.assertEqual([backend["name"] for backend in report["backends"]], ["cuda", "hip", "cpu"])
        for backend in report["backends"]:
            self.assertTrue(backend["state"] == "available" or backend["reason"], backend)
        self.assertTrue(os.path.isfile(report["parts"]["sim-cuda"]["path"]))

    def test_a_back_end_that_does_not_exist(self):
        report = self.report("info", status=1, TOWPATH_BACKEND="abacus")
        self.assertIsNone(report["backend"])
        self.assertIn("abacus", report["error"])

    def test_a_broken_driver_is_not_replaced_by_the_cpu(self):
        run = self.towpath("info", status=1, sim="--fail cuInit:1+", TOWPATH_BACKEND="")
        self.assertRegex(run.stdout, r"cuda +broken.*cuInit")

    def test_peer_matrix(self):
        sim = "--devices 3 --peers 0-1"
        text = self.towpath("info", sim=sim).stdout
        self.assertRegex(text, r"0 +self +direct +staged\n +1 +direct +self +staged\n +2 +staged +staged +self\n")
        report = self.report("info", sim=sim)
        self.assertTrue(report["simulated"])
        states = {(peer["device"], peer["owner"]): peer["state"] for peer in report["peers"]}
        self.assertEqual((states[0, 0], states[0, 1], states[0, 2]), ("self", "direct", "not_connected"))

    def test_the_default_runtime_takes_its_devices_from_the_environment(self):
        report = self.report("info", sim="--devices 4", TOWPATH_DEVICES="3, 1")
        self.assertEqual([device["device"] for device in report["devices"]], [3, 1])
        for wrong in ("4", "1,1", "-1", "64", "1,", ",", "1 2", "all", "9" * 30, "0," * 100):
            report = self.report("info", status=1, sim="--devices 4", TOWPATH_DEVICES=wrong)
            self.assertIn(f'TOWPATH_DEVICES is "{wrong}"', report["error"])

    def test_a_failed_pair_has_its_reason(self):
        text = self.towpath("info", sim="--devices 2 --fail cuCtxEnablePeerAccess:1").stdout
        self.assertRegex(text, r"(?s)FAILED.*is staged: .*context's grant.*CUDA_ERROR_UNKNOWN")

    def test_a_device_without_kernels(self):
        self.assertIn("driver copies and host packing", self.towpath("info", sim="", TOWPATH_KERNELS="0").stdout)


if __name__ == "__main__":
    unittest.main()
