"""A result held against its target."""

from collections.abc import Iterator
from dataclasses import dataclass

from .measure import Figures, Result
from .model import Target


@dataclass(frozen=True)
class Goal:
    text: str
    met: bool


@dataclass(frozen=True)
class Comparison:
    """sprag's speed over a rival's, as reached and as wanted."""

    rival: str
    reached: float
    wanted: float

    @property
    def met(self) -> bool:
        return self.reached >= self.wanted

    def __str__(self) -> str:
        return f"{self.wanted:g}x {self.rival}: {self.reached:.2f}x"


def yardstick(result: Result, target: Target) -> Figures | None:
    """The contender that a target's ratio is taken against."""
    named = target.against
    rivals = [f for f in result.figures if (f.name == named if named else f.is_peer)]
    return min(rivals, key=lambda figures: figures.wall, default=None)


def _parts(target: Target | None) -> Iterator[Target]:
    while target:
        yield target
        target = target.also


def _choices(result: Result, target: Target | None) -> Iterator[Comparison]:
    while target and target.ratio is not None:
        rival = yardstick(result, target)
        reached = rival.wall / result.figures[0].wall if rival else 0
        name = rival.name if rival else f"{target.against or 'a peer'} (not run)"
        yield Comparison(name, reached, target.ratio)
        target = target.otherwise


def comparisons(result: Result) -> Iterator[Comparison]:
    """One for each ratio that has to be reached: of several that would do, the nearest."""
    for part in _parts(result.target):
        if choices := list(_choices(result, part)):
            yield max(choices, key=lambda choice: choice.reached / choice.wanted)


def goals(result: Result) -> Iterator[Goal]:
    sprag = result.figures[0]
    for part in _parts(result.target):
        if choices := list(_choices(result, part)):
            yield Goal(", or ".join(map(str, choices)), any(c.met for c in choices))
        if part.seconds is not None:
            yield Goal(f"under {part.seconds:g} s", sprag.wall < part.seconds)
        if part.mebibytes is not None:
            met = sprag.mebibytes <= part.mebibytes
            yield Goal(f"at most {part.mebibytes:g} MiB", met)
