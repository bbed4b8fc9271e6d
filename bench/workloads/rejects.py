"""A file job that rejects 1% of its rows. The database's turn is in sql.py."""

import re
from dataclasses import replace
from functools import partial

from .. import filejob, inputs
from ..model import BenchError, Contender, Setting, Target, workload
from .files import Conversion

CLEAN = "sprag, clean input"
AMOUNT = re.compile(rb",(\d+\.\d\d),")


def rejecting(name: str, amount: bytes, setting: Setting) -> list[Contender]:
    source = inputs.with_bad_rows(setting.rows, name, partial(AMOUNT.sub, amount))
    rejects, bad = setting.folder / "rejects.jsonl", setting.rows // 100
    job = filejob.write(
        setting,
        "csv",
        "jsonl",
        transform=[{"check": "amount > 0"}, *filejob.TRANSFORMS],
        rejects={"path": str(rejects), "limit": bad},
    )
    spoilt = Conversion(setting, source, "jsonl")
    clean = Conversion(setting, inputs.transactions(setting.rows), "jsonl")

    def outcome() -> str:
        if (found := rejects.read_bytes().count(b"\n")) != bad:
            raise BenchError(f"{found} rows are rejected, not {bad}")
        return spoilt.digest()

    return [replace(spoilt.sprag(job), outcome=outcome), clean.sprag(job, CLEAN)]


for stage, title, amount, ratio in [
    ("parser", "the parser", rb",\1?,", 0.8),
    ("expression", "an expression", rb",-\1,", 0.7),
]:
    name = f"rejects-{stage}"
    workload(
        name,
        f"CSV to JSON Lines, 1% rejected by {title}",
        rows=2_000_000,
        target=Target(ratio, CLEAN),
    )(partial(rejecting, name, amount))
