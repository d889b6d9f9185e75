"""Which of NVIDIA's Sanitizer libraries `towpath check` offers to each driver."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from command import TOWPATH

WHEELS = {"cuda-12.8": "nvidia/cuda_sanitizer_api/lib", "cuda-13": "nvidia/cu13/lib"}


class ChoiceTest(unittest.TestCase):
    def setUp(self):
        self.prefix = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.packages = self.prefix / "lib/python3.12/site-packages"
        for folder in WHEELS.values():
            (self.packages / folder).mkdir(parents=True)
            (self.packages / folder / "libsanitizer-public.so").touch()

    def check(self, driver):
        environment = {"VIRTUAL_ENV": self.prefix, "LD_LIBRARY_PATH": os.environ["STUB_DRIVER"], "BROKEN_CUDA": driver}
        command = [TOWPATH, "check", "--", "/bin/sh", "-c", "echo $TOWPATH_SANITIZER_LIBRARY"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    def test_each_driver_gets_its_own(self):
        for driver, folder in WHEELS.items():
            self.assertEqual(self.check(driver).stdout, f"{self.packages / folder}/libsanitizer-public.so\n")

    def test_an_old_driver_is_refused_by_name(self):
        run = self.check("cuda-12.0")
        self.assertEqual((run.returncode, run.stdout), (2, ""))
        self.assertIn("CUDA 12.0, and the checker needs 12.3", run.stderr)


if __name__ == "__main__":
    unittest.main()
