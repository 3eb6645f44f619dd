"""Draws measured speed-ups as the README's chart."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from bench.zoo.folders import CHECKOUT

DEFAULT_CHART = CHECKOUT / "docs" / "speed-ups.svg"
TITLES = {
    "speed_up_over_faster_peer": "Over the faster of ONNX Runtime and OpenVINO",
    "speed_up_over_ort": "Applications, over ONNX Runtime",
}
INT16 = "_int16"
DEFAULT_PANELS = (("bench",), ("bench", "int16"))
# An image cannot tell the colour of its page, so these are mid-tones that show on both.
INK, FASTER, SLOWER = "#76808b", "#2f81f7", "#db6d28"
ROW, BAR = 19, 12
LABEL_WIDTH, BAR_WIDTH, VALUE_WIDTH = 175, 205, 55
PANEL_WIDTH = LABEL_WIDTH + BAR_WIDTH + VALUE_WIDTH
# One outlier would flatten the other bars, so a longer one is cut, and shows it.
LONGEST = 3


class Panel(NamedTuple):
    title: str
    speed_ups: dict[str, float]
    machine: str


def read_panel(file: Path) -> Panel:
    """Where a case was measured at several thread counts, it is shown at the largest."""
    measured = json.loads(file.read_text())
    results = measured["results"]
    key = next((key for key in TITLES if any(each.get(key) for each in results)), None)
    if key is None:
        raise SystemExit(f"{file} holds no speed-ups.")
    threads = max(each["threads"] for each in results)
    speed_ups = {
        each["case"]: each[key] for each in results if each["threads"] == threads and each[key]
    }
    title = f"{TITLES[key]}, {threads} thread{'s' * (threads > 1)}"
    if all(case.endswith(INT16) for case in speed_ups):
        title = "With --precision=int16, over the same peers in f32"
        speed_ups = {case.removesuffix(INT16): value for case, value in speed_ups.items()}
    return Panel(title, speed_ups, measured["machine"])


def draw(panels: Sequence[Panel]) -> str:
    most = max(max(panel.speed_ups.values()) for panel in panels)
    unit = BAR_WIDTH / min(max(most, 1), LONGEST)
    rows = max(len(panel.speed_ups) for panel in panels)
    cpus = dict.fromkeys(panel.machine.partition(";")[0] for panel in panels)
    width, height = PANEL_WIDTH * len(panels), ROW * (rows + 4)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{INK}">',
        "<title>Speed-ups of onnxjit</title>",
        *(part for i, each in enumerate(panels) for part in _panel(each, i * PANEL_WIDTH, unit)),
        _text(0, rows + 3, f"Their time over onnxjit's. Measured on {' and '.join(cpus)}."),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _panel(panel: Panel, left: int, unit: float) -> Iterator[str]:
    start = left + LABEL_WIDTH
    yield _text(left, 0, panel.title, 'font-weight="bold"')
    for row, (case, speed_up) in enumerate(panel.speed_ups.items(), start=1):
        length, top = min(speed_up * unit, BAR_WIDTH), row * ROW + (ROW - BAR) // 2
        point = BAR // 2 if speed_up > LONGEST else 0
        outline = f"M{start} {top}h{length:.1f}l{point} {BAR // 2}l{-point} {BAR // 2}H{start}z"
        yield _text(start - 6, row, case, 'text-anchor="end"')
        yield f'<path d="{outline}" fill="{FASTER if speed_up >= 1 else SLOWER}"/>'
        # Rounded down, so that a near miss does not read as level.
        value = f"{math.floor(round(speed_up * 100, 6)) / 100:.2f}\N{MULTIPLICATION SIGN}"
        yield _text(start + max(length, unit) + point + 5, row, value)
    rows = len(panel.speed_ups)
    yield f'<path d="M{start + unit:.1f} {ROW}v{rows * ROW + 3}" stroke="{INK}"/>'
    yield _text(start + unit, rows + 1, "level", 'text-anchor="middle"')


def _text(x: float, row: int, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{row * ROW + 14}" {attributes}>{escape(content)}</text>'


def _measured(command: Sequence[str], folder: str) -> Path:
    file = Path(folder, f"{command[-1]}.json")
    subprocess.run([sys.executable, "-m", *command, "--json", file], cwd=CHECKOUT, check=True)
    return file


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chart", description=__doc__)
    parser.add_argument(
        "results",
        nargs="*",
        type=Path,
        help="a panel for each file that --json wrote; without any, the default cases and "
        "those in int16 are measured first",
    )
    parser.add_argument("-o", "--output", type=Path, default=DEFAULT_CHART, metavar="FILE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = arguments.results or [_measured(command, folder) for command in DEFAULT_PANELS]
        arguments.output.write_text(draw([*map(read_panel, files)]), encoding="utf-8")
    print(f"Wrote {arguments.output}")


if __name__ == "__main__":
    main()
