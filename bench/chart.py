#!/usr/bin/env python3
"""Draws one suite of `compare.py --output` as an SVG chart: each library's share of the baseline, row by row."""

import argparse
import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from xml.sax.saxutils import escape

# Name, colour and marker, the last as a path around the origin. Both differ, for readers who confuse colours.
STYLES = {
    "towpath": ("Towpath", "#0b62c4", "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0"),
    "torch": ("PyTorch", "#d55e00", "M-3.5-3.5h7v7h-7z"),
    "torch.compile": ("torch.compile", "#8a6d00", "M-4-4.5h8l-4 8z"),
    "cupy": ("CuPy", "#009e73", "M0-4.5l4.5 8h-9z"),
    "jax": ("JAX", "#b0569a", "M0-5l5 5-5 5-5-5z"),
    "numpy": ("NumPy", "#6b6b6b", "M-3.5-3.5h7v7h-7z"),
}

WIDTH, MARGIN, NAME_WIDTH, ROW_HEIGHT = 760, 20, 190, 17
LEFT, RIGHT = MARGIN + NAME_WIDTH, WIDTH - 2 * MARGIN
LEGEND_TOP, LEGEND_COLUMNS, LEGEND_ROW_HEIGHT, PLOT_TOP = 66, 3, 38, 144
LONGEST_NAME = 28
MOST_TICKS = 8

Shares = dict[str, float]  # by library


def shares_of(row: dict[str, Any]) -> Shares:
    if row["error"] or not row["baseline_seconds"]:
        raise ValueError(f"the row {row['name']!r} has no share: {row['error'] or 'it has no baseline'}")
    times = {"towpath": row["seconds"]} | row["peers"]
    return {library: row["baseline_seconds"] / seconds for library, seconds in times.items()}


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}"/>'


def marker(library: str, x: float, y: float) -> str:
    _, colour, path = STYLES[library]
    return f'<path d="{path}" fill="{colour}" transform="translate({x:.1f} {y:.1f})"/>'


def draw_legend(rows: list[Shares], versions: dict[str, str]) -> Iterator[str]:
    libraries = [library for library in STYLES if any(library in row for row in rows)]
    for place, library in enumerate(libraries):
        shares = [row[library] for row in rows if library in row]
        x = MARGIN + place % LEGEND_COLUMNS * (WIDTH - 2 * MARGIN) / LEGEND_COLUMNS
        y = LEGEND_TOP + place // LEGEND_COLUMNS * LEGEND_ROW_HEIGHT
        name = f"{STYLES[library][0]} {versions.get(library, '').partition('+')[0]}".strip()
        partly = f" ({len(shares)} of {len(rows)} rows)" if len(shares) < len(rows) else ""
        yield marker(library, x + 5, y - 4)
        yield text(x + 16, y, name + partly, 'font-weight="bold"')
        yield text(x + 16, y + 16, f"geomean {geometric_mean(shares):.2f}, worst {min(shares):.2f}")


def draw_plot(names: list[str], rows: list[Shares]) -> Iterator[str]:
    largest = max(1, *(share for row in rows for share in row.values()))
    tick = 0.2 * math.ceil(largest / 0.2 / MOST_TICKS)
    scale = (RIGHT - LEFT) / largest
    bottom = PLOT_TOP + len(rows) * ROW_HEIGHT
    for index in range(int(largest / tick + 1e-9) + 1):
        x = LEFT + index * tick * scale
        yield line(x, PLOT_TOP - 4, x, bottom, "#e2e2e2")
        yield text(x, bottom + 15, f"{index * tick:.1f}", 'text-anchor="middle"')
    yield line(LEFT + scale, PLOT_TOP - 4, LEFT + scale, bottom, "#555")
    for index, (name, shares) in enumerate(zip(names, rows, strict=True)):
        y = PLOT_TOP + (index + 0.5) * ROW_HEIGHT
        shown = name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"
        yield text(LEFT - 10, y + 4, shown, 'text-anchor="end"')
        yield line(LEFT, y, RIGHT, y, "#f0f0f0")
        # Towpath's is the largest marker and is drawn first, so that it hides no other.
        yield from (marker(library, LEFT + share * scale, y) for library, share in shares.items())


def draw(figures: dict[str, Any], suite: str) -> str:
    if figures["version"] != 1:
        raise ValueError(f"it is of version {figures['version']}, and only 1 is understood")
    if not figures["suites"].get(suite, {}).get("rows"):
        raise ValueError(f"it has no rows of the suite {suite!r}; its suites are {', '.join(figures['suites'])}")
    results = figures["suites"][suite]
    rows = [shares_of(row) for row in results["rows"]]
    height = PLOT_TOP + len(rows) * ROW_HEIGHT + 30
    title = f"{suite.capitalize()}, on {results['device_name']}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img" '
        'font-family="sans-serif" font-size="12" fill="#222">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        text(MARGIN, 24, title, 'font-size="16" font-weight="bold"'),
        text(MARGIN, 42, "Speed as a share of a dense copy of as many bytes. Further right is faster."),
        *draw_legend(rows, figures["libraries"]),
        *draw_plot([row["name"] for row in results["rows"]], rows),
        "</svg>\n",
    ]
    return "\n".join(parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, help="the JSON that compare.py wrote")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    parser.add_argument("--suite", default="layouts", help="the suite to draw (default: layouts)")
    arguments = parser.parse_args()
    try:
        chart = draw(json.loads(arguments.figures.read_bytes()), arguments.suite)
        arguments.chart.write_text(chart, encoding="utf-8")
    except OSError as error:
        parser.exit(2, f"{error}\n")
    except ValueError as error:
        parser.exit(2, f"{arguments.figures}: {error}\n")
    except (KeyError, TypeError, ZeroDivisionError) as error:
        parser.exit(2, f"{arguments.figures}: this is not what compare.py writes ({error!r})\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
