"""The file job in other tools: convert.py polars|duckdb INPUT OUTPUT, or digest FILE.

Formats follow from the file names. Each tool gets declared types, streams, keeps the
order of the rows as sprag does, and syncs its output. Where the input is not the plain
transactions, BENCH_READER holds the settings of sprag's reader as JSON.
"""

import json
import os
import sys
from functools import reduce
from pathlib import Path
from typing import Any

COLUMNS = {
    "id": "BIGINT",
    "account": "TEXT",
    "name": "TEXT",
    "amount": "DECIMAL(12,2)",
    "currency": "TEXT",
    "booked_at": "TIMESTAMP",
    "status": "TEXT",
    "memo": "TEXT",
}
READER = json.loads(os.environ.get("BENCH_READER", "{}"))
DECLARED: dict[str, dict[str, str]] = READER.get("columns", {})
COLUMNS |= {name: column["type"].upper() for name, column in DECLARED.items()}
PATHS = {name: c["path"].split(".") for name, c in DECLARED.items() if "path" in c}


def nest(types: dict[str, Any]) -> dict[str, Any]:
    """The columns' types, in the objects where PATHS has them."""
    root: dict[str, Any] = {}
    for name, leaf in types.items():
        *parents, last = PATHS.get(name, [name])
        reduce(lambda level, key: level.setdefault(key, {}), parents, root)[last] = leaf
    return root


def form_of(path: Path) -> str:
    """The file's format, whether or not it is compressed."""
    return Path(path.stem).suffix if path.suffix in (".gz", ".zst") else path.suffix


# Each tool is imported where it is used, so that no run pays for the other.
def with_polars(source: Path, target: Path) -> None:
    import polars as pl

    types: dict[str, pl.DataType] = {
        "BIGINT": pl.Int64(),
        "TEXT": pl.String(),
        "DECIMAL(12,2)": pl.Decimal(12, 2),
        # Parsing it afterwards by a pattern halves the time of the whole job.
        "TIMESTAMP": pl.String(),
    }
    schema = {name: types[sql] for name, sql in COLUMNS.items()}
    if source.suffix == ".parquet":
        rows = pl.scan_parquet(source)
    elif form_of(source) == ".csv":
        # Polars scans only UTF-8. This is how its read_csv takes other encodings.
        encoding = READER.get("encoding")
        text = source.read_bytes().decode(encoding).encode() if encoding else source
        rows = pl.scan_csv(text, schema=schema)
    elif source.suffix == ".jsonl":
        # This reader takes no JSON number as a decimal.
        rows = pl.scan_ndjson(source, schema=schema | {"amount": pl.Float64()})
        rows = rows.cast({"amount": schema["amount"]})
    else:  # Polars cannot stream an array.
        rows = pl.read_json(source, schema=schema).lazy()
    # A product keeps the larger scale of its factors, so one needs all four digits.
    rate = pl.lit("1.2000").cast(pl.Decimal(5, 4))
    booked_at = pl.col("booked_at")
    if source.suffix != ".parquet":
        pattern = "%Y-%m-%d %H:%M:%S"
        booked_at = booked_at.str.to_datetime(pattern, time_unit="us", cache=False)
    rows = rows.filter(pl.col("status") != "CANCELLED").with_columns(
        booked_at=booked_at,
        gross=pl.col("amount") * rate,
        account_key=pl.col("currency") + pl.col("account"),
    )
    if target.suffix == ".parquet":
        rows.sink_parquet(target, compression="snappy", engine="streaming")
    elif target.suffix == ".gz":
        rows.sink_csv(target, compression="gzip", engine="streaming")
    elif target.suffix == ".zst":
        rows.sink_csv(target, compression="zstd", engine="streaming")
    elif target.suffix == ".csv":
        rows.sink_csv(target, engine="streaming")
    else:
        rows.sink_ndjson(target, engine="streaming")


def scan(source: Path, columns: dict[str, str]) -> str:
    """DuckDB's reader for the file that is bound as $1."""
    if source.suffix == ".parquet":
        return "read_parquet($1)"
    if form_of(source) == ".csv":
        dialect = "header = true, auto_detect = false"
        return f"read_csv($1, columns = {columns}, {dialect})"
    layout = "array" if source.suffix == ".json" else "newline_delimited"
    return f"read_json($1, columns = {columns}, format = '{layout}')"


def scan_nested(source: Path) -> str:
    def sql(part: Any) -> str:
        if isinstance(part, str):
            return part
        fields = (f'"{key}" {sql(inner)}' for key, inner in part.items())
        return f"STRUCT({', '.join(fields)})"

    columns = {key: sql(part) for key, part in nest(COLUMNS).items()}
    picks = (".".join(f'"{key}"' for key in path) for path in PATHS.values())
    return f"(SELECT {', '.join(picks)} FROM {scan(source, columns)})"


def with_duckdb(source: Path, target: Path) -> None:
    import duckdb

    form = {".csv": "csv, HEADER", ".parquet": "parquet"}.get(form_of(target), "json")
    rows = scan_nested(source) if PATHS else scan(source, COLUMNS)
    query = f"""
        SELECT *, amount * 1.20 AS gross, currency || account AS account_key
        FROM {rows} WHERE status <> 'CANCELLED'
    """
    duckdb.execute(f"COPY ({query}) TO $2 (FORMAT {form})", [str(source), str(target)])


def digest(output: Path) -> None:
    """Print the count and a hash of the typed rows, however they are spelled."""
    import duckdb

    # More digits than any value has, so that a wrong one is not rounded away.
    wide = "DECIMAL(18,8)"
    columns = COLUMNS | {"amount": wide, "gross": wide, "account_key": "TEXT"}
    values = ", ".join(f"{name}::{sql}" for name, sql in columns.items())
    totals = f"count(*), sum(hash({values}))"
    query = f"SELECT {totals} FROM {scan(output, columns)}"
    print(*duckdb.execute(query, [str(output)]).fetchall()[0])


def main(tool: str, *files: str) -> None:
    paths = [Path(file) for file in files]
    if tool == "digest":
        digest(*paths)
        return
    {"polars": with_polars, "duckdb": with_duckdb}[tool](*paths)
    for path in (paths[1], paths[1].parent):
        os.fsync(os.open(path, os.O_RDONLY))


if __name__ == "__main__":
    main(*sys.argv[1:])
