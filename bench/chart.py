"""The chart of docs/performance.md: each ratio against its target, as SVG."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from .goals import Comparison, comparisons
from .measure import Result

WIDTH, TOP, STEP = 960, 72, 20
RIVALS, LEFT, RIGHT = 232, 500, 900
MET, MISSED, FAINT = "#1b6ca8", "#c8501e", "#5f6670"


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, fill: str) -> str:
    size = f'width="{width:.1f}" height="{height}"'
    return f'<rect x="{x:.1f}" y="{y}" {size} fill="{fill}"/>'


def _legend() -> Iterator[str]:
    title = "sprag's speed as a multiple of the other program's"
    yield _text(12, 26, title, 'font-size="15" font-weight="bold"')
    marks = [("met", 16, MET), ("missed", 16, MISSED), ("target", 2, "#000")]
    for place, (word, width, fill) in enumerate(marks):
        x = LEFT + 20 + 90 * place
        yield _box(x - width, 16, width, 12, fill) + _text(x + 6, 26, word)
    yield _text(12, TOP - 8, "Workload", 'font-weight="bold"')
    yield _text(RIVALS, TOP - 8, "Against", 'font-weight="bold"')


def _plot(bars: Sequence[tuple[str, Comparison]]) -> Iterator[str]:
    # The scale is logarithmic, so bars start at 1x: twice and half are equally long.
    ratios = [1.0, 2.0, *(r for _, bar in bars for r in (bar.reached, bar.wanted))]
    low, high = math.floor(math.log2(min(ratios))), math.ceil(math.log2(max(ratios)))

    def x(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - low) / (high - low)

    for row in range(0, len(bars), 2):
        yield _box(6, TOP + row * STEP, WIDTH - 12, STEP, "#f4f5f7")
    for tick in (2.0**power for power in range(low, high + 1)):
        yield _box(x(tick), TOP, 1, len(bars) * STEP, FAINT if tick == 1 else "#d5d8dd")
        label = f"{tick:g}x" if tick >= 1 else f"1/{1 / tick:g}"
        yield _text(x(tick), TOP - 8, label, f'text-anchor="middle" fill="{FAINT}"')
    for row, (workload, bar) in enumerate(bars):
        y, fill = TOP + row * STEP, MET if bar.met else MISSED
        start, end = sorted((x(1), x(bar.reached)))
        yield _text(12, y + 14, workload)
        yield _text(RIVALS, y + 14, bar.rival, f'fill="{FAINT}"')
        yield _box(start, y + 5, max(end - start, 2), 10, fill)
        yield _box(x(bar.wanted) - 1, y + 2, 2, STEP - 4, "#000")
        style = f'text-anchor="end" fill="{fill}" font-weight="bold"'
        yield _text(WIDTH - 10, y + 14, f"{bar.reached:.2f}x", style)


def svg(results: Sequence[Result]) -> str:
    bars = [
        (result.workload, comparison)
        for result in results
        for comparison in comparisons(result)
        if comparison.reached
    ]
    height = TOP + len(bars) * STEP + 12
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        f'width="{WIDTH}" font-family="Helvetica, Arial, sans-serif" font-size="12">'
    )
    ground = _box(0, 0, WIDTH, height, "#fff")
    return "\n".join([opening, ground, *_legend(), *_plot(bars), "</svg>", ""])
