"""Saved results, their table, and the page that publishes it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from . import chart, tools
from .goals import goals, yardstick
from .measure import Figures, Result
from .model import ROOT, BenchError, Target

PAGE = ROOT / "docs" / "performance.md"
BEGIN, END = (
    "<!-- results: scripts/bench --report --write -->",
    "<!-- end of results -->",
)
HEADER = """\
| Workload | Program | Seconds (range) | Runs | Rows/s | CPU s | Peak MiB | Ratio | Target | After a crash |
|---|---|--:|--:|--:|--:|--:|--:|---|---|"""


def _path(workload: str, rows: int) -> Path:
    return tools.folder("results") / f"{workload}-{rows}.json"


def save(result: Result) -> None:
    _path(result.workload, result.rows).write_text(json.dumps(asdict(result), indent=2))


def _target(saved: dict[str, Any]) -> Target:
    inner = {key: _target(part) for key, part in saved.items() if type(part) is dict}
    saved.update(inner)
    return Target(**saved)


def load(workload: str, rows: int) -> Result | None:
    """The saved result, unless there is none or it was saved with other fields."""
    try:
        saved = json.loads(_path(workload, rows).read_text())
        saved["target"] = _target(saved["target"])
        saved["figures"] = [Figures(**figures) for figures in saved["figures"]]
        return Result(**saved)
    except (FileNotFoundError, TypeError):
        return None


def _lines(result: Result) -> Iterator[str]:
    rival = yardstick(result, result.target)
    title = f"`{result.workload}`<br>{result.summary}<br>{result.rows:,} rows"
    verdict = "<br>".join(
        f"{goal.text}, {'met' if goal.met else '**missed**'}" for goal in goals(result)
    )
    is_a_wait = result.target.seconds is not None and result.target.ratio is None
    for figures in result.figures:
        leads, walls = figures is result.figures[0], figures.walls
        spread = f" ({min(walls):.3f}-{max(walls):.3f})" if len(walls) > 1 else ""
        cells = [
            title if leads else "",
            figures.name,
            f"{figures.wall:.3f}{spread}",
            str(len(walls)),
            "" if is_a_wait else f"{result.rows / figures.wall:,.0f}",
            f"{figures.cpu:.2f}",
            f"{figures.mebibytes:.0f}",
            f"{rival.wall / figures.wall:.2f}x" if rival else "",
            verdict if leads else "",
            figures.after_crash,
        ]
        yield f"| {' | '.join(cells)} |"


def table(results: Sequence[Result]) -> str:
    verdicts = [goal.met for result in results for goal in goals(result)]
    machines = sorted(
        {f"{result.cores} cores ({result.machine})" for result in results}
    )
    lines = [line for result in results for line in _lines(result)]
    tally = f"{sum(verdicts)} of {len(verdicts)} targets are met, on {' or '.join(machines)}."
    return "\n".join([HEADER, *lines, "", tally])


def publish(results: Sequence[Result]) -> None:
    """Replace the table and the chart of the page."""
    above, begin, rest = PAGE.read_text().partition(BEGIN)
    _, end, below = rest.partition(END)
    if not (begin and end):
        raise BenchError(f"{PAGE} needs the lines {BEGIN} and {END}")
    picture = PAGE.with_suffix(".svg")
    picture.write_text(chart.svg(results))
    link = f"![sprag's speed over each rival's, against its target]({picture.name})"
    PAGE.write_text(f"{above}{begin}\n\n{link}\n\n{table(results)}\n\n{end}{below}")
