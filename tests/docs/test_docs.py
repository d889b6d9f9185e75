"""The manual is true to the tree: its C compiles and runs, its commands run, and its names and links exist."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD"])
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("examples/*.md")]
FOLDERS = [
    ".ci",
    "bench",
    "check",
    "cli",
    "cmake",
    "docs",
    "examples",
    "include",
    "kernels",
    "python",
    "sim",
    "src",
    "tests",
]
COMPILE = [os.environ["CC"], "-std=c11", "-Wall", "-Wextra", f"-I{ROOT}/include", f"-I{ROOT}/sim", "-x", "c", "-"]
COMPILE_CXX = ["c++", "-std=c++17", "-Wall", "-Wpedantic", f"-I{ROOT}/include", "-x", "c++", "-"]

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)
TOWPATH_COMMAND = re.compile(r"((?:\w+=\S+ )*)(?:build/bin/)?(towpath \S.*)")

# What the fragments of C take for granted.
FRAGMENT_CONTEXT = """
#include <stdio.h>
#include <towpath.h>
#include <towpath_sim.h>
extern tow_view a, b, dst, src, input, output, on_device, batch, table, row_numbers;
extern tow_stream *stream;
extern tow_lease *lease;
extern tow_footprint *footprint;
"""


def fenced(*languages):
    for page in PAGES:
        for language, code in FENCE.findall(page.read_text()):
            if language in languages:
                yield page.name, textwrap.dedent(code)


def prose(page):
    return FENCE.sub("", page.read_text())


def commands():
    """Each `towpath` command that stands on a line of code, or in a table's cell."""
    blocks = [code for _, code in fenced("sh", "console", "")]
    blocks += [code for page in PAGES for code in re.findall(r"(?<=\n\n)(?:    .*\n)+", prose(page))]
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    lines += [cell for page in PAGES for cell in re.findall(r"\| `([^`]* --[^`]*)` \|", prose(page))]
    matches = (TOWPATH_COMMAND.fullmatch(line.strip().removeprefix("$ ")) for line in lines)
    # "towpath check: ..." is a line of output.
    return sorted({match.groups() for match in matches if match and not match[2].split()[1].endswith(":")})


def made_small(words):
    """The same options, on small arrays, and on a program that is surely there."""
    if words[1] == "check":
        # With no driver it could not check anything. It reads the options that come before --help.
        return [*words[: words.index("--") if "--" in words else None], "--help"]
    if "--" in words:
        words = [*words[: words.index("--") + 1], "true"]
    rows = [] if "--cases" in words or "--peers" in words else ["--match=odd"]
    return [*words, "--quick", "--size=4K", *rows] if words[1] == "bench" and "--help" not in words else words


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


class DocsTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def succeed(self, command, **settings):
        run = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False, **settings)
        self.assertEqual(run.returncode, 0, f"{command}\n{run.stdout}\n{run.stderr}")
        return run.stdout

    def test_programs_print_what_their_comments_say(self):
        in_c = [(page, code) for page, code in fenced("c") if "int main(" in code]
        self.assertTrue(in_c)
        programs = [(*each, COMPILE) for each in in_c] + [(*each, COMPILE_CXX) for each in [*in_c, *fenced("cpp")]]
        for page, code, compiler in programs:
            with self.subTest(page, compiler=compiler[0]):
                if not shutil.which(compiler[0]):
                    self.skipTest(f"{compiler[0]} was not found")
                link = [f"-L{BUILD}/lib", "-ltowpath", f"-Wl,-rpath,{BUILD}/lib", "-ldl"]
                self.succeed([*compiler, "-Werror", *link, "-o", "program"], input=code)
                printed = self.succeed(["./program"]).splitlines()
                for line in re.findall(r"printf\(.*/\* (.*) \*/", code):
                    self.assertIn(line, printed)

    def test_fragments_of_c_call_the_api_rightly(self):
        for page, code in fenced("c"):
            if "int main(" in code or "#include" in code:
                continue
            with self.subTest(page):
                code = re.sub(r"^ *(\.\.\.|\w+<<<.*|cu(da)?[A-Z]\w+\(.*)$", ";", code, flags=re.M)
                options = ["-fsyntax-only", "-Werror", "-Wno-unused"]
                self.succeed([*COMPILE, *options], input=f"{FRAGMENT_CONTEXT}int main(void) {{\n{code}}}\n")

    @unittest.skipUnless(os.environ.get("NVCC"), "nvcc was not found")
    def test_fragments_that_launch_kernels_compile_as_cuda(self):
        launches = [code.replace("(...)", "()") for _, code in fenced("c") if "<<<" in code]
        functions = "".join(f"void f{i}(dim3 grid, dim3 block) {{\n{code}}}\n" for i, code in enumerate(launches))
        (self.folder / "launches.cu").write_text(f"{FRAGMENT_CONTEXT}__global__ void my_kernel() {{}}\n{functions}")
        self.succeed([os.environ["NVCC"], f"-I{ROOT}/include", f"-I{ROOT}/sim", "-c", "launches.cu"])

    def test_commands_are_accepted(self):
        case_file = re.search(r"^    name +dtype.*\n(?:    .*\n)+", (ROOT / "docs/command.md").read_text(), re.M)
        (self.folder / "mine.tsv").write_text(case_file[0])
        (self.folder / "bench").symlink_to(ROOT / "bench")
        self.assertTrue(commands())
        for settings, command in commands():
            with self.subTest(command):
                words = made_small(shlex.split(re.split(r" [|>] ", command)[0], comments=True))
                environment = os.environ | dict(setting.split("=", 1) for setting in settings.split())
                self.succeed([BUILD / "bin/towpath", *words[1:]], env=environment | {"TOWPATH_BACKEND": "cpu"})

    def test_names_exist(self):
        files = [ROOT / "CMakeLists.txt", *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))]
        source = b"\n".join(path.read_bytes() for path in files if path.is_file() and path.suffix != ".md")
        name = r"\b(?:tow|TOW|TOWPATH)_\w*[^\W_]\b(?!\*)"
        known = set(re.findall(name, source.decode(errors="replace")))
        for page in PAGES:
            with self.subTest(page.name):
                self.assertEqual(set(re.findall(name, page.read_text())) - known, set())

    def test_paths_and_links_lead_somewhere(self):
        for page in PAGES:
            for path in re.findall(rf"`((?:{'|'.join(FOLDERS)})/[a-z0-9_./*-]*)[` ]", prose(page)):
                with self.subTest(f"{page.name}: {path}"):
                    self.assertTrue(list(ROOT.glob(path)))
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
                with self.subTest(f"{page.name}: {path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))


if __name__ == "__main__":
    unittest.main()
