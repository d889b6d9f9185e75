"""The checker's engine and its reports, fed by the simulator."""

import inspect
import json
import os
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

import hazards
from command import TOWPATH, CommandTest

SCRIPT = Path(hazards.__file__)
PROGRAMS = {
    name: function
    for name, function in inspect.getmembers(hazards, inspect.isfunction)
    if function.__module__ == "hazards" and name != "write"
}


class CheckerTest(CommandTest):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def check(self, *arguments, options=(), status=1, script=SCRIPT):
        return self.check_command([sys.executable, "-S", script, *arguments], options, status)

    def check_command(self, command, options=(), status=1):
        """Gives the report as JSON and as text."""
        path = self.folder / "report.json"
        run = self.towpath("sim", "--check", "--json", path, *options, "--", *command, status=status)
        return json.loads(path.read_text()), run.stderr

    def suppress(self, rules, status):
        (self.folder / "rules").write_bytes(rules)
        return self.check("write_after_read", options=["--suppress", self.folder / "rules"], status=status)

    def test_each_bug_is_found_and_each_cure_is_clean(self):
        for name, function in PROGRAMS.items():
            options = ["--host-access"] if function.__doc__ == "host-access" else []
            with self.subTest(name):
                if function.__doc__:
                    findings = self.check(name, options=options)[0]["findings"]
                    self.assertIn(("error", function.__doc__), [(f["severity"], f["kind"]) for f in findings])
                report = self.check(name, "fixed", options=["--host-access"], status=0)[0]
                self.assertEqual((report["verdict"], report["warnings"]), ("clean", name == "plain_free_relied_on"))

    def test_the_report_gives_bytes_lines_and_a_cure(self):
        report, text = self.check("one_column_shared")
        (finding,) = report["findings"]
        self.assertEqual((finding["bytes"]["count"], finding["block"]["size"]), (64, hazards.SIZE))
        lines = SCRIPT.read_text().splitlines()
        for side, words in (("first", "a, 64, 1,"), ("second", "64, 2, 16")):
            frame = next(frame for frame in finding[side]["stack"] if frame["function"] == "one_column_shared")
            self.assertIn(words, lines[frame["line"] - 1])
        self.assertRegex(text, r"(?s)missing wait.*hazards\.py:\d+ in one_column_shared.*Cure")

    def test_a_race_is_told_once_with_its_count_and_children_are_followed(self):
        twice = ["sh", "-c", '"$@"; "$@"', "sh", sys.executable, "-S", SCRIPT, "write_after_read"]
        report = self.check_command(twice)[0]
        self.assertEqual(([finding["count"] for finding in report["findings"]], len(report["processes"])), ([2], 2))

    def test_the_trace_joins_the_pair_and_odd_names_stay_text(self):
        script, trace = self.folder / 'a "quoted\\" é\n.py', self.folder / "trace.json"
        shutil.copy(SCRIPT, script)
        report = self.check("write_after_read", options=["--trace", trace], script=script)[0]
        self.assertIn(str(script), [frame.get("file") for frame in report["findings"][0]["first"]["stack"]])
        phases = [event["ph"] for event in json.loads(trace.read_text())["traceEvents"]]
        self.assertEqual((phases.count("s"), phases.count("f")), (1, 1))

    def test_suppressions_as_people_save_them(self):
        for rules in [
            b"race: write_after_read",
            b'\xef\xbb\xbfversion 1\r\n\r\n# known\r\n  Race : "write_after*"  # ours\r\n',
            "*: hazards.py && copy\n".encode("utf-16"),
        ]:
            with self.subTest(rules):
                report = self.suppress(rules, status=0)[0]
                self.assertEqual((report["errors"], len(report["suppressed"])), (0, 1))
        self.assertIn("line 2 matched nothing", self.suppress(b"\nfreed-in-use: *", status=1)[1])

    def test_a_suppression_does_not_hide_another_race_of_its_line(self):
        self.assertEqual([found["count"] for found in self.check("two_races_on_one_line")[0]["findings"]], [2])
        (self.folder / "rules").write_text("race: cuMemsetD8Async && cuMemsetD8Async")
        report = self.check("two_races_on_one_line", options=["--suppress", self.folder / "rules"])[0]
        self.assertEqual((report["errors"], len(report["suppressed"])), (1, 1))

    def test_the_set_up_of_nvidia_s_libraries_is_not_the_program_s_fault(self):
        for name, arguments, errors in [("libcufft.so.12", [], 0), ("libcufft.so.12", ["async"], 1), ("own", [], 1)]:
            with self.subTest(name=name, arguments=arguments):
                program = shutil.copy(os.environ["LIBRARY_SET_UP"], self.folder / name)
                report = self.check_command([program, *arguments], status=errors)[0]
                self.assertEqual((report["errors"], len(report["suppressed"])), (errors, 1 - errors))

    def test_bad_suppressions_and_paths_are_refused_before_the_run(self):
        for rules, cause in [(b"\nraces: x", 'line 2: "races"'), (b"kernel", "not a rule"), (b"version 2", "version")]:
            (self.folder / "rules").write_bytes(rules)
            self.assert_refused(cause, "sim", "--check", "--suppress", self.folder / "rules", "--", "echo", "ran")
        self.assert_refused("no/report", "sim", "--check", "--json", self.folder / "no/report", "--", "echo", "ran")

    def test_a_run_with_no_cuda_is_not_called_clean(self):
        report, text = self.check_command(["sh", "-c", "exit 3"], status=3)
        self.assertNotEqual(report["verdict"], "clean")
        self.assertNotIn("no errors", text)

    def test_towpath_itself_is_clean(self):
        for command in ([TOWPATH, "selftest"], [os.environ["RANDOM_PROGRAMS"], "1", "30"]):
            with self.subTest(command):
                report = self.check_command(["env", "TOWPATH_BACKEND=cuda", *command], status=0)[0]
                self.assertEqual(report["errors"], 0)
                self.assertGreater(sum(process["operations"] for process in report["processes"]), 100)

    def test_predictions_draw_no_error_from_towpath_itself(self):
        command = ["env", "TOWPATH_BACKEND=cuda", os.environ["RANDOM_PROGRAMS"], "1", "30"]
        report = self.check_command(command, ["--predict-after", "5"], status=0)[0]
        self.assertGreater(sum(process["repeats"] for process in report["processes"]), 50)

    def test_a_kernel_that_reaches_a_peer_s_pool_without_its_grant(self):
        program = os.environ["HALF_A_GRANT"]
        (finding,) = self.check_command([program])[0]["findings"]
        self.assertEqual(finding["kind"], "no-pool-grant")
        frames = [frame for side in ("first", "second") for frame in (finding[side] or {}).get("stack", [])]
        self.assertIn(("main", "half_a_grant.c"), [(f["function"], Path(f.get("file") or "").name) for f in frames])
        self.check_command([program, "fixed"], status=0)


if __name__ == "__main__":
    unittest.main()
