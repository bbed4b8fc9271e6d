"""From file to file, with a filter and two computed columns."""

from functools import partial
from pathlib import Path

from servers.system import run

from .. import inputs, tools
from ..model import EXAMPLES, JOBS, Contender, Setting, Target, workload

STARTS_OVER = "starts over; may leave a partial file"


def convert(job: Path, reads: str, writes: str, setting: Setting) -> list[Contender]:
    return convert_from(inputs.transactions(setting.rows, reads), job, writes, setting)


def convert_from(
    source: Path, job: Path, writes: str, setting: Setting
) -> list[Contender]:
    output = setting.folder / f"output.{writes}"
    clear = partial(output.unlink, missing_ok=True)
    digest = partial(run, tools.peer("convert.py", "digest", output))
    peers = {"polars": f"Polars {tools.POLARS}", "duckdb": f"DuckDB {tools.DUCKDB}"}
    params = {"input": source, "output": output}
    contenders = [setting.sprag(job, params, outcome=digest, before=clear)]
    for tool, name in peers.items():
        command = tools.peer("convert.py", tool, source, output)
        contenders.append(Contender(name, command, STARTS_OVER, digest, clear))
    return contenders


for name, rows in [("csv-to-jsonl", 2_000_000), ("csv-to-jsonl-large", 20_000_000)]:
    target = Target(ratio=2.5, mebibytes=64)
    workload(name, "CSV to JSON Lines", rows=rows, target=target)(
        partial(convert, EXAMPLES / "csv-to-jsonl.yaml", "csv", "jsonl")
    )

for form, title in [("csv", "CSV"), ("jsonl", "JSON Lines"), ("json", "A JSON array")]:
    name = f"{form}-to-csv"
    workload(name, f"{title} to CSV", rows=2_000_000, target=Target(ratio=2))(
        partial(convert, JOBS / f"{name}.yaml", form, "csv")
    )
