"""The manual's examples in Python. Each is a whole program."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


def examples(use_torch):
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))):
        for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S), 1):
            if ("import torch" in code) == use_torch:
                yield pytest.param(code, id=f"{page.name}-{number}")
