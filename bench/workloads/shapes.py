"""Inputs that sprag is not tuned to. On none may it fall behind the fastest peer."""

from functools import partial

from .. import filejob, inputs
from ..model import Contender, Setting, Target, workload
from .files import TO_JSONL, Conversion
from .sql import Postgres
from .sqlite import Sqlite

LEVEL = Target(ratio=1)
INDEXES = "; ".join(
    f"CREATE INDEX tx_{column} ON tx ({column})"
    for column in ("account", "amount", "booked_at")
)


def same_columns(shape: str, setting: Setting) -> list[Contender]:
    source = inputs.shaped(setting.rows, shape)
    return Conversion(setting, source, "jsonl").against_peers(TO_JSONL)


for shape, title, rows in [
    ("quoted", "every field quoted, with line breaks", 1_000_000),
    ("mostly-null", "six columns of eight 95% NULL", 2_000_000),
    ("non-latin", "Cyrillic and Chinese text", 1_000_000),
    ("long-text", "a text field of 1 MB in each row", 200),
]:
    workload(
        f"shape-{shape}",
        f"CSV to JSON Lines, {title}",
        rows=rows,
        target=LEVEL,
        scalable=shape != "long-text",
    )(partial(same_columns, shape))


@workload("shape-ten-rows", "CSV to JSON Lines", rows=10, target=LEVEL, scalable=False)
def ten_rows(setting: Setting) -> list[Contender]:
    source = inputs.transactions(setting.rows)
    return Conversion(setting, source, "jsonl").against_peers(TO_JSONL)


@workload("shape-wide", "CSV to JSON Lines, 300 columns", rows=50_000, target=LEVEL)
def wide(setting: Setting) -> list[Contender]:
    kinds = ["bigint", "decimal(12,2)", "text"]
    types = filejob.COLUMNS | {f"c{n}": kinds[n % 3] for n in range(292)}
    reader = {"columns": {name: {"type": kind} for name, kind in types.items()}}
    job = Conversion(setting, inputs.shaped(setting.rows, "wide"), "jsonl", reader)
    return job.against_peers(filejob.write(setting, "csv", "jsonl", reader))


@workload(
    "shape-windows-1252",
    "CSV in windows-1252 to JSON Lines",
    rows=1_000_000,
    target=LEVEL,
)
def windows_1252(setting: Setting) -> list[Contender]:
    reader = {"encoding": "windows-1252"}
    source = inputs.shaped(setting.rows, "windows-1252")
    job = Conversion(setting, source, "jsonl", reader)
    # DuckDB would have to download an extension for this encoding.
    return [
        job.sprag(filejob.write(setting, "csv", "jsonl", reader)),
        job.peer("polars"),
    ]


@workload(
    "shape-nested", "JSON Lines, 33 levels deep, to CSV", rows=200_000, target=LEVEL
)
def nested(setting: Setting) -> list[Contender]:
    columns = {
        name: {"type": kind, "path": "in." * 4 * place + name}
        for place, (name, kind) in enumerate(filejob.COLUMNS.items())
    }
    reader, source = (
        {"columns": columns},
        inputs.shaped(setting.rows, "nested", "jsonl"),
    )
    job = Conversion(setting, source, "csv", reader)
    # Polars needs most of a millisecond for each row of this depth.
    return [
        job.sprag(filejob.write(setting, "jsonl", "csv", reader)),
        job.peer("duckdb"),
    ]


class IndexedPostgres(Postgres):
    def create(self) -> None:
        super().create()
        self.sql(INDEXES)


@workload(
    "shape-indexed-postgres",
    "CSV in random key order to PostgreSQL, three secondary indexes",
    rows=200_000,
    target=LEVEL,
)
def indexed_postgres(setting: Setting) -> list[Contender]:
    table = IndexedPostgres(setting)
    table.source = inputs.shaped(setting.rows, "shuffled")
    return [table.load(table.source), table.peer("psql \\copy", table.copy_in())]


@workload(
    "shape-indexed-sqlite",
    "CSV in random key order to SQLite, three secondary indexes",
    rows=200_000,
    target=LEVEL,
)
def indexed_sqlite(setting: Setting) -> list[Contender]:
    return Sqlite(setting, INDEXES).loaders(inputs.shaped(setting.rows, "shuffled"))
