"""What a workload is made of."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from servers.system import Command

from . import workloads

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples" / "jobs"
JOBS = ROOT / "bench" / "jobs"
PEERS = ROOT / "bench" / "peers"
RESUMES = "resumes; no row lost or written twice"


class BenchError(Exception):
    """A failure that is reported without a traceback."""


def nothing() -> None:
    pass


@dataclass(frozen=True)
class Contender:
    """One program's way of doing a workload."""

    name: str
    command: Command
    after_crash: str
    """What it guarantees if it is killed and run again."""
    outcome: Callable[[], object] | None
    """Describes its output after its last run; all must be equal. None for a floor."""
    before: Callable[[], object] = nothing
    """Untimed set-up before each run."""
    is_peer: bool = True
    """False for a floor or a variant, which the ratio is not taken against."""
    env: Mapping[str, str] = field(default_factory=dict)
    stdout: Path | None = None
    seconds: Callable[[], float] | None = None
    """Asked after each run, for a time that counts in place of the whole process's."""


@dataclass(frozen=True)
class Target:
    """What sprag has to reach. Every part that is set must hold."""

    ratio: float | None = None
    """Times the speed of the fastest peer, or of the contender named in `against`."""
    against: str | None = None
    seconds: float | None = None
    mebibytes: float | None = None
    also: "Target | None" = None
    """Has to be reached as well."""
    otherwise: "Target | None" = None
    """Its ratio will do in place of this one's."""


@dataclass(frozen=True)
class Setting:
    """What a workload is set up with."""

    rows: int
    folder: Path
    """An empty folder on disk, deleted afterwards."""
    binary: Path
    cleanup: ExitStack
    """Closed after the last run, also on failure: drop tables and stop servers here."""
    sweep: bool = False
    """Whether peers that can be tuned take part with each of their settings."""

    @property
    def repository(self) -> Path:
        return self.folder / "repository.db"

    @property
    def env(self) -> Mapping[str, str]:
        """The environment for sprag, and for a program built on it."""
        return {"SPRAG_REPOSITORY": f"sqlite:{self.repository}"}

    def sprag(
        self,
        job: Path,
        params: Mapping[str, object],
        *,
        outcome: Callable[[], object] | None,
        before: Callable[[], object] = nothing,
        name: str = "sprag",
        options: Sequence[str] = (),
        stdout: Path | None = None,
        after_crash: str = RESUMES,
    ) -> Contender:
        """sprag running a job file afresh each time."""
        command: list[str | Path] = [self.binary, "run", job, "--again", *options]
        command += [f"{key}={value}" for key, value in params.items()]
        return Contender(
            name, command, after_crash, outcome, before, False, self.env, stdout
        )


Setup = Callable[[Setting], Sequence[Contender]]
"""Makes the inputs and returns the contenders, sprag first."""


@dataclass(frozen=True)
class Workload:
    name: str
    summary: str
    rows: int
    scalable: bool
    target: Target
    setup: Setup


_REGISTERED: dict[str, Workload] = {}


def workload(
    name: str, summary: str, *, rows: int, target: Target, scalable: bool = True
) -> Callable[[Setup], Setup]:
    """Register the decorated function. `--rows` applies if it is `scalable`."""

    def register(setup: Setup) -> Setup:
        if name in _REGISTERED:
            raise BenchError(f"two workloads are named {name}")
        _REGISTERED[name] = Workload(name, summary, rows, scalable, target, setup)
        return setup

    return register


def all_workloads() -> Mapping[str, Workload]:
    for module in pkgutil.iter_modules(workloads.__path__):
        importlib.import_module(f"{workloads.__name__}.{module.name}")
    return _REGISTERED
