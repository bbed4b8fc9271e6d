"""Loading a SQLite table."""

import hashlib
import sqlite3
from contextlib import closing

from .. import inputs, tools
from ..model import EXAMPLES, Contender, Setting, Target, workload

TABLE = """
    CREATE TABLE tx (
        id INTEGER PRIMARY KEY, account TEXT, name TEXT, amount DECIMAL(12, 2),
        currency TEXT, booked_at TIMESTAMP, status TEXT, memo TEXT
    )
"""


@workload("csv-to-sqlite", "CSV to SQLite", rows=2_000_000, target=Target(ratio=1.5))
def csv_to_sqlite(setting: Setting) -> list[Contender]:
    source = inputs.transactions(setting.rows)
    database = setting.folder / "target.db"

    def create() -> None:
        for file in setting.folder.glob("target.db*"):
            file.unlink()
        with closing(sqlite3.connect(database)) as connection:
            connection.execute(TABLE)

    def digest() -> str:
        total = hashlib.sha256()
        with closing(sqlite3.connect(database)) as connection:
            rows = connection.execute("SELECT * FROM tx ORDER BY id")
            while some := rows.fetchmany(10_000):
                total.update(repr(some).encode())
        return total.hexdigest()

    rejects = setting.folder / "rejects.jsonl"
    params = {"input": source, "db": f"sqlite:{database}", "rejects": rejects}
    job = EXAMPLES / "csv-to-sql.yaml"
    quoted = str(source).replace("\\", "\\\\").replace('"', '\\"')
    load = f'.import --csv --skip 1 "{quoted}" tx'
    return [
        setting.sprag(job, params, outcome=digest, before=create),
        Contender(
            f"sqlite3 {tools.SQLITE} .import",
            [tools.sqlite3(), "-bail", database, load],
            "one transaction: starts over",
            digest,
            create,
        ),
    ]
