"""Spring Batch and spring-batch-rs as contenders."""

import shutil
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from servers.cassandra import COPY_JARS
from servers.system import Command, run

from . import tools
from .model import PEERS, ROOT, Contender, Setting

NAME = "Spring Batch 6.1.0"
RUST_NAME = "spring-batch-rs 0.4.1"
RESUMES = "resumes once its execution is marked failed; no row lost or written twice"
COUNTS = "resumes once its execution is marked failed, by skipping a count of documents"

# The chunk size and the number of threads of each job. `--sweep` tries SWEEP.
BEST = {
    "flat": (10_000, 2),
    "paging": (10_000, 2),
    "mongodb": (10_000, 2),
    "insert": (10_000, 2),
    "upsert": (10_000, 2),
}
SWEEP = [(chunk, threads) for chunk in (1_000, 10_000, 50_000) for threads in (1, 2)]
RUST_BEST = 1_000
RUST_SWEEP = [100, 1_000, 10_000]


def _classpath() -> str:
    project = PEERS / "spring-batch"

    def build(prefix: Path) -> None:
        shutil.copytree(project, prefix)
        goals = ["compile", COPY_JARS, "-DoutputDirectory=lib"]
        run(["mvn", "--batch-mode", "--quiet", *goals], cwd=prefix)

    prefix = tools.built(project.name, [project], build)
    return f"{prefix}/target/classes:{prefix}/lib/*"


def _jdbc(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme == "sqlite":
        return f"jdbc:{url}?synchronous=FULL"
    login = f"user={parts.username}&password={parts.password or ''}"
    options = f"reWriteBatchedInserts=true&{login}&{parts.query}"
    return f"jdbc:postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}?{options}"


def batch(
    setting: Setting,
    job: str,
    database: str,
    *,
    source: str | Path = "-",
    output: str | Path = "-",
    outcome: Callable[[], object],
    before: Callable[[], object],
    interval: int | None = None,
) -> list[Contender]:
    """A job of peers/spring-batch, whose repository and table `tx` are in `database`.

    With an `interval`, one thread commits after that many rows.
    """
    printed = setting.folder / "spring-seconds"

    def contender(chunk: int, threads: int, name: str = NAME) -> Contender:
        java = ["java", "-XX:+UseParallelGC", "-Xms1g", "-cp", _classpath()]
        sizes = map(str, (setting.rows, chunk, threads))
        return Contender(
            name,
            [*java, "bench.Main", job, source, output, *sizes],
            COUNTS if job == "mongodb" else RESUMES,
            outcome,
            before,
            env={"JDBC_URL": _jdbc(database)},
            stdout=printed,
            seconds=lambda: float(printed.read_text().splitlines()[-1]),
        )

    if interval:
        return [contender(interval, 1)]
    others = [sizes for sizes in SWEEP if setting.sweep and sizes != BEST[job]]
    return [
        contender(*BEST[job]),
        *(contender(c, t, f"{NAME}, chunk {c}, threads {t}") for c, t in others),
    ]


def _rust_binary() -> Path:
    crate = PEERS / "spring-batch-rs"
    shared = ROOT / "crates/sprag/examples/typed_convert/transaction.rs"

    def build(prefix: Path) -> None:
        places: Command = [
            "--manifest-path",
            crate / "Cargo.toml",
            "--target-dir",
            prefix,
        ]
        run(["cargo", "build", "--release", "--locked", *places])

    return tools.built(crate.name, [crate, shared], build) / "release" / "convert"


def rust(
    setting: Setting,
    source: Path,
    output: Path,
    outcome: Callable[[], object],
    before: Callable[[], object],
) -> list[Contender]:
    """The job of sprag's example `typed_convert`, to CSV."""

    def contender(chunk: int, name: str) -> Contender:
        command: Command = [_rust_binary(), source, output, str(chunk)]
        return Contender(name, command, "starts over", outcome, before)

    others = [chunk for chunk in RUST_SWEEP if setting.sweep and chunk != RUST_BEST]
    return [
        contender(RUST_BEST, RUST_NAME),
        *(contender(chunk, f"{RUST_NAME}, chunk {chunk}") for chunk in others),
    ]
