"""The checker's part for NVIDIA's driver, run on a stand-in that follows the documented interface."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from command import CommandTest

HERE = Path(__file__).parent
NVCC = Path(os.environ["NVCC"])
ERROR, SUSPECTED = [("race", "error")], [("race", "suspected")]
EARLY = ["--predict-after", "20"]
FIRST_WINDOW = 21  # A kernel is new until its first recording has come back, and the count starts from there.


def verdicts(report):
    return sorted({(f["kind"], "suspected" if f["suspected"] else f["severity"]) for f in report["findings"]})


class StandInTest(CommandTest):
    programs = "stand_in_programs.py"

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        library = Path(os.environ["STAND_IN"])
        os.environ.update(LD_LIBRARY_PATH=str(library.parent), TOWPATH_SANITIZER_LIBRARY=str(library))
        cls.compile("sm_90")

    @classmethod
    def compile(cls, architecture):
        os.environ["CUBIN"] = cubin = str(cls.folder / "kernels.cubin")
        subprocess.run([NVCC, "-cubin", f"-arch={architecture}", HERE / "stand_in.ptx", "-o", cubin], check=True)

    def check(self, expected, *program, options=(), status=None):
        """Returns the report, with the program's own counts and the report's text added."""
        path = self.folder / "report.json"
        command = [sys.executable, "-SB", HERE / self.programs, *program]
        status = status or int(any(severity == "error" for _, severity in expected))
        run = self.towpath("check", "--json", path, *options, "--", *command, status=status)
        report = json.loads(path.read_text())
        self.assertEqual((verdicts(report), report["program_status"]), (expected, 0), run.stderr)
        return report | json.loads(run.stdout.splitlines()[-1]) | {"text": run.stderr, "output": run.stdout}


class DriverFeedTest(StandInTest):
    def test_a_short_program_is_recorded_whole(self):
        report = self.check(ERROR, "training", "200")
        self.assertEqual((report["processes"][0]["repeats"], report["recorded"], report["unchecked"]), (0, 2000, {}))

    def test_a_correct_loop_is_recorded_only_at_first(self):
        report = self.check([], "training", options=EARLY)
        self.assertLess(report["recorded"], 40)
        self.assertEqual((report["patches"], report["processes"][0]["repeats"]), (1, 2000 - report["recorded"]))
        self.assertEqual(list(report["unchecked"]), ["repeat"])

    def test_a_late_race_that_happens_once_is_suspected(self):
        for variant in ("", "novel"):
            report = self.check(SUSPECTED, "training", "200", variant, options=EARLY)
            (finding,) = report["findings"]
            self.assertEqual(
                (finding["severity"], report["suspected"], finding["bytes"]["count"]), ("warning", 1, 65536)
            )
            self.assertEqual((finding["first"]["predicted"], finding["second"]["predicted"]), (True, not variant))
            self.assertRegex(report["text"], r"(?s)Suspected 1 of 1.*programs.py:\d+ in training.*--every-launch")
            self.assertLess(report["recorded"], 100)
        self.check(SUSPECTED, "training", "200", options=[*EARLY, "--strict"], status=2)
        self.check(ERROR, "training", "200", options=[*EARLY, "--every-launch"])

    def test_a_late_race_that_recurs_is_found_and_then_costs_nothing(self):
        for period, most_recorded in ((1, 100), (50, 400)):
            steps = " ".join(map(str, range(200, 400, period)))
            report = self.check(ERROR, "training", steps, options=EARLY)
            self.assertEqual((report["errors"], report["suspected"]), (1, 0))
            self.assertLess(report["recorded"], most_recorded)

    def test_predicted_launches_are_judged_though_no_other_call_follows(self):
        self.assertNotIn("unfinished", self.check(SUSPECTED, "launches_alone", "once", options=EARLY)["unchecked"])
        self.assertEqual(self.check([], "launches_alone", "abruptly", options=EARLY)["unchecked"]["unfinished"], 1)
        self.check(ERROR, "launches_alone", "recurs", options=EARLY)
        self.check(ERROR, "overlapping_chain", options=EARLY)

    def test_a_recording_that_failed_hides_no_later_one(self):
        self.assertEqual(self.check(ERROR, "race_after_a_failed_context")["unchecked"], {"unseen-kernel": 1})

    def test_bytes_that_follow_from_a_count_draw_no_suspicion(self):
        self.assertGreater(self.check([], "ring_buffer", options=EARLY)["processes"][0]["repeats"], 700)

    def test_changing_shapes_on_one_stream_are_not_recorded_and_hide_nothing(self):
        report = self.check([], "decoding", options=[*EARLY, "--strict"])
        self.assertEqual(report["recorded"], FIRST_WINDOW)

    def test_a_program_that_never_settles_is_still_mostly_predicted(self):
        report = self.check([], "always_new", options=EARLY)
        self.assertLess(report["recorded"], 12000 / 10)
        self.assertIn("unseen-kernel", report["unchecked"])

    def test_kernels_of_one_name_are_told_apart(self):
        for variant in ("longer", "alike"):
            with self.subTest(variant):
                report = self.check(ERROR, "namesakes", variant, options=EARLY)
                self.assertEqual((report["errors"], list(report["unchecked"])), (1, ["repeat"]))
                self.assertLess(report["recorded"], 60)

    def test_a_kernel_that_cannot_be_recorded_opens_no_windows(self):
        report = self.check([], "unreadable_code", options=EARLY)
        self.assertEqual((report["patches"], report["unchecked"]["unseen-kernel"]), (1, 400))

    def test_new_code_is_patched_before_its_first_launch(self):
        self.check(ERROR, "late_module", options=EARLY)

    def test_code_is_left_alone_under_a_kernel_that_does_not_end(self):
        self.assertEqual(self.check([], "stuck_kernel", options=EARLY)["recorded"], 60)

    def test_the_patches_come_off_behind_a_long_queue(self):
        self.assertEqual(self.check([], "slow_gpu", options=EARLY)["recorded"], 80)

    def test_the_patches_come_off_beside_a_thread_that_is_in_a_call(self):
        self.assertEqual(self.check([], "busy_thread", options=EARLY)["recorded"], FIRST_WINDOW)

    def test_code_is_patched_for_good_before_the_first_graph(self):
        for variant in ("", "busy thread", "other context"):
            with self.subTest(variant):
                report = self.check(ERROR, "graph_after_a_long_run", variant, options=EARLY)
                self.assertEqual((report["patches"], report["recorded"]), (2, FIRST_WINDOW + 401))

    def test_a_predicted_use_after_a_free_is_suspected(self):
        self.check([("use-after-free", "suspected")], "freed_under_a_prediction", options=EARLY)

    def test_a_conflict_that_a_predicted_launch_may_order_is_no_error(self):
        self.check([], "only_a_predicted_launch_signals")
        self.check(SUSPECTED, "only_a_predicted_launch_signals", options=EARLY)
        report = self.check(SUSPECTED, "unpatched_graphs_signal", options=EARLY)
        self.assertEqual(report["unchecked"]["unseen-kernel"], 2)

    def test_a_read_that_a_predicted_launch_may_allow_is_no_error(self):
        for how in ("argument", "stored pointer"):
            with self.subTest(how):
                self.check([], "signals_the_host", how)
                self.check([("host-access", "suspected")], "signals_the_host", how, options=EARLY)

    def test_cache_hints_are_told_from_flags(self):
        self.addCleanup(self.compile, "sm_90")
        for architecture in ("sm_90", "sm_100"):
            self.compile(architecture)
            self.check(ERROR, "strong_loads", "hinted")
            self.assertEqual(self.check([], "strong_loads", "hinted", "4")["unchecked"], {})
            for name in ("spins", "acquires", "reads_atomic", "reads_volatile"):
                self.assertEqual(self.check([], "strong_loads", name)["unchecked"], {"flags": 1})

    def test_only_an_atomic_of_the_system_s_scope_may_tell_the_host(self):
        self.check(ERROR, "managed_counter", "counts_for_the_device")
        for name in ("counts_for_the_host", "sums_for_the_host"):
            self.assertIn("flags", self.check([], "managed_counter", name)["unchecked"])

    def test_early_launches_and_events(self):
        self.assertEqual(self.check(ERROR, "overlapping_launch", "move")["errors"], 1)
        for name in ("awaits_previous", "product"):
            self.assertIn("early-launch", self.check([], "overlapping_launch", name)["unchecked"])
        self.check(ERROR, "overwrites_previous_input", "triggers")
        self.check([], "overwrites_previous_input", "move")
        self.check(ERROR, "completion_event", "own")
        self.check([], "completion_event", "earlier")

    def test_each_kernel_of_a_graph_gets_its_own_accesses(self):
        self.assertEqual(self.check(ERROR, "chain_of_kernels", "4")["findings"][0]["first"]["name"], "first")
        # Grids whose ids cannot be told apart still have their race found.
        self.check(ERROR, "chain_of_kernels", str(3 + 8192))

    def test_only_what_a_kernel_touched_of_hidden_memory_is_protected(self):
        for kind in ("registered", "pinned"):
            self.assertEqual(self.check([], "next_slot_is_filled", kind)["unchecked"], {})
        self.check([("host-access", "error")], "slot_is_changed")
        self.check([], "read_only_file")

    def test_pages_stay_protected_only_while_a_copy_is_pending_on_them(self):
        self.check([("host-access", "error")], "overlapping_downloads", "under the second")
        for part in ("beyond the second", "after both"):
            self.check([], "overlapping_downloads", part)

    def test_spans_that_are_joined_early_leave_no_debt(self):
        self.assertNotIn("history", self.check([], "many_hinted_launches", options=["--every-launch"])["unchecked"])

    def test_host_memory_that_the_arguments_hide_is_watched(self):
        for how in ("stored pointer", "long arguments", "flags on the device"):
            with self.subTest(how):
                self.check([("host-access", "error")], "hidden_host_memory", how)
                self.assertEqual(self.check([], "hidden_host_memory", how, "", "3")["unchecked"], {})
                self.check([("host-access", "error")], "hidden_host_memory", how, "2", "3")
                self.check([("host-access", "suspected")], "hidden_host_memory", how, "200", "400", options=EARLY)

    def test_memory_that_holds_a_flag_for_the_host_is_left_open(self):
        self.assertIn("host", self.check([], "system_call_after_a_flag", options=EARLY)["unchecked"])

    def test_launches_that_cannot_end_yet_are_let_go(self):
        self.assertEqual(self.check([], "kernels_behind_a_gate", options=["--every-launch"])["recorded"], 400)

    def test_each_wait_in_vain_lets_twice_as_many_launches_pass(self):
        # The first, second, fourth and eighth kernels are held. Then seven pass, and the next is held again.
        for waiter in ("value", "host function", "first kernel", "slow kernel"):
            with self.subTest(waiter):
                report = self.check([], "launches_after_waits_in_vain", waiter, "behind")
                self.assertEqual(report["unchecked"], {"host": 7})

    def test_waits_in_vain_let_no_launch_pass_that_follows_no_waiter(self):
        for where in ("beside", "after a wait"):
            with self.subTest(where):
                self.assertEqual(self.check([], "launches_after_waits_in_vain", "value", where)["unchecked"], {})

    def test_aliased_mappings(self):
        self.check(ERROR, "aliases", "same bytes")
        self.check([], "aliases", "other bytes")
        self.check([], "aliases", "same handle, other memory")

    def test_green_contexts(self):
        for expected, which in ((ERROR, "1"), ([], "0"), ([], "relay"), ([], "whole")):
            with self.subTest(which):
                self.check(expected, "green_event", which)

    def test_host_pools_and_the_hosts_reads(self):
        self.check([("pinned-changed", "error")], "host_pool", "changed")
        self.check([("host-access", "error")], "host_pool", "read early")
        self.check([], "host_pool", "read early", options=["--no-host-access"])
        self.check([], "host_pool", "plain download")

    def test_work_may_signal_the_host_before_its_call_returns(self):
        for cause in ("host node", "host node after a kernel", "value", "kernel"):
            with self.subTest(cause):
                self.assertIn("host", self.check([], "read_before_the_call_returns", cause)["unchecked"])
        self.check([("host-access", "error")], "read_before_the_call_returns", "nothing")

    def test_graph_memory(self):
        self.assertEqual(self.check(ERROR, "graph_memory")["errors"], 1)
        self.check([("use-after-free", "error")], "graph_with_a_new_owner", "stale")
        self.check([], "graph_with_a_new_owner", "updated")

    def test_calls_of_earlier_and_later_drivers(self):
        self.check([], "call_of_cuda_12")
        self.assertEqual(self.check([], "later_call", "cuMemcpyFasterAsync")["unchecked"], {"call": 1})
        self.assertEqual(self.check([], "later_call", "cuDeviceGetColour")["unchecked"], {})

    def test_each_call_of_the_header_is_followed_or_known_to_be_harmless(self):
        unheard = set(json.loads(self.check([], "unheard_calls")["output"].splitlines()[0]))
        lines = (HERE / "harmless_calls.txt").read_text().splitlines()
        harmless = "|".join(word for line in lines if not line.startswith("#") for word in line.split())
        folders = [Path(os.environ["CUDA_INCLUDE"])]
        folders += Path(os.environ.get("TOWPATH_CUDA_12_FOLDER", self.folder)).glob("targets/*/include")
        for folder in folders:
            for streams in ([], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]):
                header = subprocess.check_output(["cc", "-E", *streams, folder / "cuda.h"], text=True)
                declared = set(re.findall(r"CUresult (cu\w+) ?\(", header))
                self.assertGreater(len(declared), 400)
                missed = [
                    name for name in declared & unheard if not re.fullmatch(rf"cu({harmless})(_v\d)?(_ptsz)?", name)
                ]
                self.assertEqual(sorted(missed), [])

    def test_a_bad_number_of_launches_is_named(self):
        for value, words in (("0", "at least 1"), ("soon", "soon")):
            self.assertIn(words, self.towpath("check", "--predict-after", value, "--", "true", status=2).stderr)


class TensorMapTest(StandInTest):
    programs = "stand_in_maps.py"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        os.environ["HOPPER_CUBIN"] = cubin = str(cls.folder / "hopper.cubin")
        subprocess.run([NVCC, "-cubin", "-arch=sm_90a", HERE / "stand_in_hopper.ptx", "-o", cubin], check=True)

    def test_tensor_maps(self):
        for kernel, expected, gaps in (("product", SUSPECTED, {"tensor-map": 1}), ("nvjet_product", ERROR, {})):
            for what, size in (("write input", 512), ("read output", 256)):
                report = self.check(expected, "tensor_maps", what, kernel)
                self.assertEqual(report["findings"][0]["bytes"]["count"], size)
            for what in ("read input", "read beside output"):
                self.assertEqual(self.check([], "tensor_maps", what, kernel)["unchecked"], gaps)

    def test_recorded_loads_through_maps_tell_the_store(self):
        for what, size in (("write input", 32), ("read output", 256)):
            report = self.check(ERROR, "recorded_maps", "whole", what)
            self.assertEqual((report["findings"][0]["bytes"]["count"], report["unchecked"]), (size, {}))
        self.check([], "recorded_maps", "whole", "read input")

    def test_a_store_through_a_map_that_may_be_partial_is_only_suspected(self):
        for launch in ("on a part", "of the program's own", "with two outputs", "with a map in memory"):
            with self.subTest(launch):
                report = self.check(SUSPECTED, "recorded_maps", launch, "read output")
                self.assertEqual(report["unchecked"], {"tensor-map": 1})
        report = self.check(ERROR, "recorded_maps", "on a part", "write input")
        self.assertEqual(report["findings"][0]["bytes"]["count"], 16)

    def test_accesses_through_maps_are_predicted_as_others_are(self):
        report = self.check([], "recorded_maps", "whole", "read input", "200", "400", options=EARLY)
        self.assertEqual(list(report["unchecked"]), ["repeat"])
        self.check(SUSPECTED, "recorded_maps", "whole", "read output", "200", "400", options=EARLY)
        self.check(ERROR, "recorded_maps", "whole", "read output", "200 201", "400", options=EARLY)

    def test_a_use_of_the_whole_result_of_a_programs_own_product_is_an_error(self):
        for launch in ("whole", "transposed"):
            self.assertEqual(
                self.check(ERROR, "own_product", launch, "read output")["findings"][0]["bytes"]["count"], 1 << 16
            )
        self.check([], "own_product", "whole", "read input")
        self.check([], "own_product", "whole", "read input", "200", "400", options=EARLY)
        self.check(SUSPECTED, "own_product", "whole", "read output", "200", "400", options=EARLY)
        self.check(ERROR, "own_product", "whole", "read output", "200 201", "400", options=EARLY)

    def test_a_race_that_a_products_store_may_miss_is_only_suspected(self):
        for launch in ("on a part", "into a slot", "with another output", "that multiplies nothing"):
            with self.subTest(launch):
                self.check(SUSPECTED, "own_product", launch, "read output")
        for what in ("read a part", "launch again"):
            self.check(SUSPECTED, "own_product", "whole", what)
        self.check(ERROR, "own_product", "with another output", "launch again")

    def test_the_maps_that_a_kernel_makes_are_read(self):
        program = "own_product", "that makes its maps"
        self.assertEqual(self.check(ERROR, *program, "read output")["findings"][0]["bytes"]["count"], 1 << 16)
        self.check(SUSPECTED, *program, "read a part")
        for launch in ("with atomics", "that makes its maps, with atomics"):
            self.check(SUSPECTED, "own_product", launch, "read output")
        self.check([], *program, "read input", "200", "400", options=EARLY)
        self.check(SUSPECTED, *program, "read output", "200", "400", options=EARLY)
        self.check(ERROR, *program, "read output", "200 201", "400", options=EARLY)

    def test_a_kernel_may_be_given_some_maps_and_make_others(self):
        self.check(SUSPECTED, "some_maps_made", "in place", "read output")
        self.check([("freed-in-use", "suspected")], "some_maps_made", "plain", "free output")
        self.check(SUSPECTED, "some_maps_made", "plain", "read output", "80", "100", options=EARLY)
        self.check([], "some_maps_made", "plain", "read input", "80", "100", options=EARLY)
        self.check([], "some_maps_made", "with an unused input", "read unused input", "80", "100", options=EARLY)

    def test_no_map_is_sought_where_a_multicast_address_may_be(self):
        report = self.check([], "some_maps_made", "that may reach multicast memory", "read output")
        self.assertEqual(report["unchecked"], {"tensor-map": 1})

    def test_the_outputs_of_a_grouped_product_are_suspected(self):
        self.check(SUSPECTED, "grouped_product", "read output")
        for what in ("read input", "read input with no output known"):
            self.assertEqual(self.check([], "grouped_product", what)["unchecked"], {"tensor-map": 1})

    def test_the_maps_of_a_graphs_products_are_read(self):
        for shape, gaps in (
            ("chain", {}),
            ("branches", {"graph": 1}),
            ("child chain", {"graph": 1}),
            ("child branches", {"graph": 1}),
            ("conditional", {"graph": 1, "tensor-map": 1}),
        ):
            with self.subTest(shape):
                for result in ("first", "second"):
                    self.assertEqual(self.check(ERROR, "products_in_a_graph", shape, result)["unchecked"], gaps)
                self.check([], "products_in_a_graph", shape, "factor")

    def test_races_between_a_graphs_branches_of_products_are_found(self):
        for shape, gaps in (("unlike after", {}), ("unlike before", {}), ("alike", {"graph": 2})):
            with self.subTest(shape):
                self.assertEqual(self.check([], "products_on_branches", shape)["unchecked"], gaps)
                self.check(ERROR, "products_on_branches", shape, "racy")

    def test_recorded_loads_tell_like_launches_apart(self):
        self.assertEqual(self.check([], "recorded_on_branches", "factor")["unchecked"], {"graph": 2})
        for result in ("first", "second"):
            self.assertEqual(self.check(ERROR, "recorded_on_branches", result)["findings"][0]["count"], 2)

    def test_like_launches_draw_no_error_with_their_own_results(self):
        self.check([], "reads_of_own_results", "nvjet_product")
        self.check(SUSPECTED, "reads_of_own_results", "cudnn_generated_product")

    def test_a_conditional_body_does_not_keep_another_launchs_arrays(self):
        self.check(ERROR, "same_kernel_in_a_conditional", "second")
        self.check([], "same_kernel_in_a_conditional", "factor")

    def test_branches_stay_apart_where_no_arguments_are_at_stake(self):
        self.check(ERROR, "race_around_maps_in_memory")

    def test_a_flag_beside_like_products_draws_no_error(self):
        self.assertIn("flags", self.check([], "flag_beside_products", "signals", "no")["unchecked"])
        self.assertIn("flags", self.check([], "flag_beside_products", "signals", "yes")["unchecked"])
        self.check(SUSPECTED, "flag_beside_products", "waits", "yes")

    def test_changes_to_a_graphs_products_are_followed(self):
        changes = "first version", "by its kernel", "any node", "in a child", "whole child", "child as any node"
        for change in (*changes, "disabled", "disabled, then updated", "updated, then set"):
            with self.subTest(change):
                self.assertNotIn("tensor-map", self.check([], "changed_graph", change, "first")["unchecked"])
                self.check(ERROR, "changed_graph", change, "second")
        self.assertEqual(self.check([], "disabled_before_an_update")["unchecked"], {"tensor-map": 2})
        self.assertEqual(self.check([], "changed_graph", "unknown node", "first")["unchecked"], {"tensor-map": 2})


if __name__ == "__main__":
    unittest.main()
