"""How long a large file job, interrupted at 90%, takes to commit again."""

import os
import sqlite3
import subprocess
import threading
import time
import zlib
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial

from servers.system import run

from .. import filejob, inputs
from ..model import BenchError, Contender, Setting, Target, workload

# The input is this many copies of one file, and the job commits after each.
COPIES = 100
DONE = 90
COMMITTED = "SELECT max(json_extract(body, '$.metrics.read')) FROM checkpoint"


def checksum(parts: Iterable[bytes]) -> int:
    total = 0
    for part in parts:
        total = zlib.crc32(part, total)
    return total


class Interrupted:
    """A job that a bad line stops at an exact place, which a kill could not."""

    def __init__(self, setting: Setting) -> None:
        self.setting, self.each = setting, max(setting.rows // COPIES, 1)
        self.source = setting.folder / "input.csv"
        self.output = setting.folder / "output.csv"
        job = filejob.write(setting, "csv", "csv", commit={"rows": self.each})
        params = {"input": self.source, "output": self.output}
        self.sprag = setting.sprag(job, params, outcome=self.check)
        self.env = {**os.environ, **self.sprag.env}
        self.waits: list[float] = []
        self.over = threading.Event()
        setting.cleanup.callback(self.over.set)

        one = inputs.transactions(self.each).read_bytes()
        self.source.write_bytes(one)
        run(self.sprag.command, env=self.env)
        header, _, rows = self.output.read_bytes().partition(b"\n")
        self.expected = checksum([header, b"\n", *[rows] * COPIES])
        rows = one.partition(b"\n")[2]
        with self.source.open("ab") as file:
            file.writelines([rows] * (COPIES - 1))
        self.first_undone = len(one) + (DONE - 1) * len(rows)

    def set_next_id(self, digit: bytes) -> None:
        with self.source.open("r+b") as file:
            file.seek(self.first_undone)
            file.write(digit)
            file.flush()
            os.fsync(file.fileno())

    def committed(self) -> int:
        with closing(sqlite3.connect(self.setting.repository)) as repository:
            return int(repository.execute(COMMITTED).fetchone()[0])

    def interrupt(self) -> None:
        self.output.unlink()
        self.set_next_id(b"?")
        subprocess.run(
            self.sprag.command, env=self.env, capture_output=True, check=False
        )
        if (read := self.committed()) != DONE * self.each:
            raise BenchError(
                f"the job stopped after {read} rows, not {DONE * self.each}"
            )
        self.set_next_id(b"1")
        self.watcher = threading.Thread(target=self.watch, daemon=True)
        self.watcher.start()

    def watch(self) -> None:
        start = time.perf_counter()
        while self.committed() <= DONE * self.each:
            if self.over.wait(0.01):
                return
        self.waits.append(time.perf_counter() - start)

    def wait(self) -> float:
        self.watcher.join(timeout=5)
        if not self.waits:
            raise BenchError("the resumed job committed nothing")
        return self.waits.pop()

    def check(self) -> None:
        with self.output.open("rb") as file:
            if checksum(iter(partial(file.read, 1 << 20), b"")) != self.expected:
                raise BenchError("the output is not that of an uninterrupted run")


@workload(
    "resume",
    "CSV to CSV, resumed at 90%: the time to the first new commit",
    rows=100_000_000,
    target=Target(seconds=10),
)
def resume(setting: Setting) -> list[Contender]:
    job = Interrupted(setting)
    return [replace(job.sprag, before=job.interrupt, seconds=job.wait)]
