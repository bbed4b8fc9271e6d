"""One job from Jakarta Batch job XML and from YAML, at the same commit interval."""

from collections.abc import Callable, Mapping
from functools import partial

from .. import inputs
from ..model import JOBS, Contender, Setting, Target, workload
from .sql import Postgres, file_digest

YAML = "sprag, from YAML"
TARGET = Target(ratio=0.95, against=YAML)


def both(
    setting: Setting,
    job: str,
    params: Mapping[str, object],
    outcome: Callable[[], object],
    before: Callable[[], object],
) -> list[Contender]:
    run = partial(setting.sprag, params=params, outcome=outcome, before=before)
    return [run(JOBS / f"{job}.xml"), run(JOBS / f"{job}.yaml", name=YAML)]


def to_file(interval: int, setting: Setting) -> list[Contender]:
    source, output = inputs.transactions(setting.rows), setting.folder / "output.json"
    params = {"input": source, "output": output, "rows": interval}
    clear = partial(output.unlink, missing_ok=True)
    return both(setting, "xml-to-file", params, partial(file_digest, output), clear)


for name, rows, interval in [
    ("xml-to-file", 2_000_000, 10_000),
    ("xml-to-file-by-ten", 20_000, 10),
]:
    summary = f"Job XML: CSV to JSON, {interval:,} rows a commit"
    workload(name, summary, rows=rows, target=TARGET)(partial(to_file, interval))


@workload(
    "xml-to-postgres",
    "Job XML: CSV to PostgreSQL, 10,000 rows a commit",
    rows=1_000_000,
    target=TARGET,
)
def to_postgres(setting: Setting) -> list[Contender]:
    database = Postgres(setting)
    params = {"input": database.source, "db": database.url, "rows": 10_000}
    return both(setting, "xml-to-table", params, database.digest, database.create)
