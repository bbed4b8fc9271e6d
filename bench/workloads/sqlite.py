"""Loading a SQLite table."""

import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

from .. import inputs, tools
from ..model import EXAMPLES, Contender, Setting, Target, workload

TABLE = """
    CREATE TABLE tx (
        id INTEGER PRIMARY KEY, account TEXT, name TEXT, amount DECIMAL(12, 2),
        currency TEXT, booked_at TIMESTAMP, status TEXT, memo TEXT
    )
"""


class Sqlite:
    """The table `tx` in a file of the workload's own. `more` is SQL to run on it first."""

    def __init__(self, setting: Setting, more: str = "") -> None:
        self.setting, self.more = setting, more
        self.path = setting.folder / "target.db"
        self.url = f"sqlite:{self.path}"

    def create(self) -> None:
        for file in self.setting.folder.glob("target.db*"):
            file.unlink()
        with closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(f"{TABLE}; {self.more}")

    def digest(self) -> str:
        total = hashlib.sha256()
        columns = (
            "id, account, name, amount, currency, datetime(booked_at), status, memo"
        )
        with closing(sqlite3.connect(self.path)) as connection:
            rows = connection.execute(f"SELECT {columns} FROM tx ORDER BY id")
            while some := rows.fetchmany(10_000):
                total.update(repr(some).encode())
        return total.hexdigest()

    def loaders(self, source: Path) -> list[Contender]:
        rejects = self.setting.folder / "rejects.jsonl"
        params = {"input": source, "db": self.url, "rejects": rejects}
        job = EXAMPLES / "csv-to-sql.yaml"
        quoted = str(source).replace("\\", "\\\\").replace('"', '\\"')
        load = f'.import --csv --skip 1 "{quoted}" tx'
        return [
            self.setting.sprag(job, params, outcome=self.digest, before=self.create),
            Contender(
                f"sqlite3 {tools.SQLITE} .import",
                [tools.sqlite3(), "-bail", self.path, load],
                "one transaction: starts over",
                self.digest,
                self.create,
            ),
        ]


@workload("csv-to-sqlite", "CSV to SQLite", rows=1_000_000, target=Target(ratio=1.5))
def csv_to_sqlite(setting: Setting) -> list[Contender]:
    return Sqlite(setting).loaders(inputs.transactions(setting.rows))
