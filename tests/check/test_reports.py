"""What the checker's command says and exits with, beyond the findings themselves."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

from command import TOWPATH, CommandTest

PRELUDE = """\
import ctypes, os, subprocess, sys, time
from cuda_calls import *
a = allocate(64)
"""
RACE = """
loader = new_stream()
trainer = new_stream()
set_bytes(a, 1, 64, loader)
set_bytes(a, 2, 64, trainer)
call("cuCtxSynchronize")
"""


class ReportTest(CommandTest):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        # The calls are made through a module that looks installed, as a framework is.
        packages = self.folder / "site-packages"
        packages.mkdir()
        (packages / "cuda_calls.py").write_text((Path(__file__).parents[1] / "support/cuda_calls.py").read_text())
        self.environment = os.environ | {"PYTHONPATH": str(packages)}
        self.script = self.folder / "my script.py"

    def check(self, script, *options, status, before=()):
        self.script.write_text(PRELUDE + textwrap.dedent(script))
        command = [
            *before,
            TOWPATH,
            "sim",
            "--check",
            "--json=report.json",
            *options,
            "--",
            sys.executable,
            self.script,
        ]
        with (self.folder / "errors").open("w+") as errors:
            run = subprocess.run(
                command, cwd=self.folder, env=self.environment, stdout=errors, stderr=errors, check=False
            )
            errors.seek(0)
            text = errors.read()
        self.assertEqual(run.returncode, status, text)
        return json.loads((self.folder / "report.json").read_text()), text

    def test_with_no_gpu_it_fails_since_it_could_not_attach(self):
        run = self.towpath("check", "--", "true", status=2, CUDA_VISIBLE_DEVICES="")
        self.assertRegex(run.stderr, "no GPU to attach to|built without")

    def test_a_call_that_the_simulator_refused_is_no_clean_run(self):
        report, text = self.check("try_call('cuArrayDestroy', 8)", status=2)
        self.assertEqual(report["verdict"], "incomplete")
        self.assertIn("refused a call to cuArrayDestroy", text)

    def test_a_child_that_ends_soon_is_checked(self):
        child = f"import time; time.sleep(0.5)\n{PRELUDE}{RACE}"
        self.assertEqual(self.check(f"subprocess.Popen([sys.executable, '-c', {child!r}])", status=1)[0]["errors"], 1)

    def test_a_child_that_goes_on_is_no_clean_run(self):
        report, text = self.check("print(subprocess.Popen(['sleep', '60']).pid)", status=2)
        os.kill(int(text.split()[0]), 9)
        self.assertEqual((report["verdict"], report["children_left_running"]), ("incomplete", True))

    def test_a_child_of_the_shell_is_not_the_program_s(self):
        self.check("", status=0, before=["sh", "-c", 'sleep 8 & exec "$@"', "sh"])

    def test_the_report_survives_timeout(self):
        # This sends what `timeout` does, and then more of it, once the race has surely happened.
        script = f"{RACE}\nimport signal\nsignal.signal(15, signal.SIG_IGN)\nparent = os.getppid()\n"
        script += "if os.fork():\n    os.kill(parent, 15); time.sleep(0.2); os._exit(0)\n"
        script += "for _ in range(50):\n    time.sleep(0.01); os.kill(parent, 15)\nos._exit(0)"
        self.assertIn("1 error", self.check(script, status=1)[1])

    def test_strict_fails_on_a_gap_and_on_no_cuda(self):
        unfinished = "f = HOST_FUNCTION(print); call('cuLaunchHostFunc', new_stream(), f, 0); os._exit(0)"
        self.assertTrue(self.check(unfinished, status=0)[0]["unchecked"])
        self.assertIn("--strict", self.check(unfinished, "--strict", status=2)[1])
        self.check("", "--strict", status=0)
        self.towpath("sim", "--check", "--", "true")
        self.towpath("sim", "--check", "--strict", "--", "true", status=2)

    def test_the_library_s_line_and_the_user_s_are_both_shown(self):
        report, text = self.check(RACE, status=1)
        self.assertRegex(text, r"at cuda_calls.py:\d+ in bare_call\n.*getattr.*\n +from my script.py:7 in <module>")
        self.assertEqual(report["findings"][0]["first"]["library_site"]["function"], "bare_call")

    def test_streams_have_the_names_that_the_program_gave_them(self):
        report, text = self.check(RACE, status=1)
        self.assertIn("which was made at my script.py:5", text)
        self.assertIn("cudaStreamWaitEvent(trainer, event)", report["findings"][0]["cure"])

    def test_a_pooled_stream_is_named_by_the_block_that_uses_it(self):
        script = """
            import contextlib, types
            pool, torch = [new_stream(), new_stream()], types.SimpleNamespace(cuda=types.SimpleNamespace())
            torch.cuda.stream = contextlib.nullcontext
            with torch.cuda.stream(pool[0]):
                for value in [1]:

                    set_bytes(a, value, 64, pool[0])
            set_bytes(a, 2, 64, pool[1])
        """
        (finding,) = self.check(script, status=1)[0]["findings"]
        self.assertEqual([finding[side]["stream"]["name"] for side in ("first", "second")], ["pool[0]", None])

    def test_a_surprising_rule_is_explained(self):
        script = "call('cuMemcpyHtoD_v2', a, bytes(64), 64); set_bytes(a, 1, 64, new_stream())"
        (finding,) = self.check(script, status=1)[0]["findings"]
        self.assertIn("before its bytes have landed", finding["note"])

    def test_sarif_points_at_both_lines(self):
        self.check(RACE, "--sarif=out.sarif", status=1)
        (result,) = json.loads((self.folder / "out.sarif").read_text())["runs"][0]["results"]
        places = [each["physicalLocation"] for each in (*result["locations"], result["relatedLocations"][0])]
        self.assertEqual((result["ruleId"], result["level"]), ("race", "error"))
        self.assertEqual(
            [(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in places],
            [("my%20script.py", 8), ("my%20script.py", 7)],
        )


if __name__ == "__main__":
    unittest.main()
