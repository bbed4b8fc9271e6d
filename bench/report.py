"""Saved results, and their table."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from . import tools
from .measure import Figures, Result
from .model import Target

HEADER = """\
| Workload | Rows | Program | Seconds (range) | Rows/s | CPU s | Peak MiB | Ratio | Target | After a crash |
|---|--:|---|--:|--:|--:|--:|--:|---|---|"""


def _path(workload: str, rows: int) -> Path:
    return tools.folder("results") / f"{workload}-{rows}.json"


def save(result: Result) -> None:
    _path(result.workload, result.rows).write_text(json.dumps(asdict(result), indent=2))


def load(workload: str, rows: int) -> Result | None:
    try:
        saved = json.loads(_path(workload, rows).read_text())
    except FileNotFoundError:
        return None
    saved["target"] = Target(**saved["target"])
    saved["figures"] = [Figures(**figures) for figures in saved["figures"]]
    return Result(**saved)


def _yardstick(result: Result) -> Figures | None:
    """The contender that ratios are taken against."""
    named = result.target.against
    rivals = [f for f in result.figures if (f.name == named if named else f.is_peer)]
    return min(rivals, key=lambda figures: figures.wall, default=None)


def _verdicts(result: Result) -> Iterator[tuple[str, bool]]:
    target, sprag, rival = result.target, result.figures[0], _yardstick(result)
    if target.ratio is not None:
        met = rival is not None and rival.wall / sprag.wall >= target.ratio
        yield f"{target.ratio:g}x {target.against or 'the fastest peer'}", met
    if target.seconds is not None:
        yield f"under {target.seconds * 1000:g} ms", sprag.wall < target.seconds
    if target.mebibytes is not None:
        yield f"at most {target.mebibytes:g} MiB", sprag.mebibytes <= target.mebibytes


def _lines(result: Result) -> Iterator[str]:
    rival = _yardstick(result)
    verdict = "; ".join(
        f"{goal}: {'met' if met else '**missed**'}" for goal, met in _verdicts(result)
    )
    for figures in result.figures:
        leads = figures is result.figures[0]
        cells = [
            result.workload if leads else "",
            f"{result.rows:,}" if leads else "",
            figures.name,
            f"{figures.wall:.3f} ({min(figures.walls):.3f}-{max(figures.walls):.3f})",
            f"{result.rows / figures.wall:,.0f}",
            f"{figures.cpu:.2f}",
            f"{figures.mebibytes:.0f}",
            f"{rival.wall / figures.wall:.2f}x" if rival else "",
            verdict if leads else "",
            figures.after_crash,
        ]
        yield f"| {' | '.join(cells)} |"


def table(results: Sequence[Result]) -> str:
    def listed(numbers: set[int]) -> str:
        return " or ".join(map(str, sorted(numbers)))

    runs = listed({len(result.figures[0].walls) for result in results})
    cores = listed({result.cores for result in results})
    lines = [line for result in results for line in _lines(result)]
    method = f"Whole-process medians of {runs} interleaved runs on {cores} cores."
    return "\n".join([HEADER, *lines, "", method])
