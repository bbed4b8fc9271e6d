"""The file job on compressed files, on many small files, and on Parquet."""

from functools import partial
from itertools import islice
from pathlib import Path

from .. import inputs
from ..model import JOBS, Contender, Setting, Target, workload
from .files import convert, convert_from

ROWS = 2_000_000
FILES = 10_000
CSV_JOB = JOBS / "csv-to-csv.yaml"
GZIP_ALONE = "gzip -dc alone"


@workload(
    "gzip-to-csv",
    "gzipped CSV to CSV",
    rows=ROWS,
    target=Target(ratio=1, against=GZIP_ALONE, mebibytes=64),
)
def from_gzip(setting: Setting) -> list[Contender]:
    command: list[str | Path] = [
        "gzip",
        "-dc",
        inputs.transactions(setting.rows, "csv.gz"),
    ]
    alone = Contender(
        GZIP_ALONE, command, "", None, is_peer=False, stdout=Path("/dev/null")
    )
    return [*convert(CSV_JOB, "csv.gz", "csv", setting), alone]


@workload(
    "many-files",
    f"{FILES:,} CSV files to one",
    rows=ROWS,
    target=Target(ratio=1, mebibytes=64),
)
def many_files(setting: Setting) -> list[Contender]:
    def split(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        with inputs.transactions(setting.rows).open("rb") as whole:
            header = next(whole)
            for number in range(FILES):
                rows = islice(whole, -(-setting.rows // FILES))
                (folder / f"{number:05}.csv").write_bytes(header + b"".join(rows))

    folder = inputs.cached(f"transactions-{setting.rows}-split", split)
    return convert_from(folder / "*.csv", CSV_JOB, "csv", setting)


for name, title, reads, writes in [
    ("zstd-to-csv", "zstd CSV to CSV", "csv.zst", "csv"),
    ("csv-to-gzip", "CSV to gzipped CSV", "csv", "csv.gz"),
    ("csv-to-zstd", "CSV to zstd CSV", "csv", "csv.zst"),
]:
    workload(name, title, rows=ROWS, target=Target(ratio=1, mebibytes=64))(
        partial(convert, CSV_JOB, reads, writes)
    )

for title, reads, writes in [
    ("CSV to Parquet", "csv", "parquet"),
    ("Parquet to CSV", "parquet", "csv"),
]:
    name = f"{reads}-to-{writes}"
    workload(name, title, rows=ROWS, target=Target(ratio=1.25, mebibytes=128))(
        partial(convert, JOBS / f"{name}.yaml", reads, writes)
    )
