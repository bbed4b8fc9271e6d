"""Write the transactions in another shape: shapes.py SHAPE TRANSACTIONS.csv OUTPUT."""

import shutil
import sys
from pathlib import Path

import duckdb

NAMES = ["id", "account", "name", "amount", "currency", "booked_at", "status", "memo"]
LATIN = "abcdefghijklmnopqrstuvwxyz"
CYRILLIC = "абцдефгхийклмнопярстувшжыз"
CHINESE = "安本出大二方国和一金可利明年欧品期日三天外为五新元中"
FIXED_WIDTHS = [10, 14, 20, 10, 3, 19, 9, 40]
CSV = "csv, HEADER"


def wide() -> str:
    """292 more columns: c0 is a bigint, c1 a decimal, c2 text, and so on."""
    kinds = [
        "{} % 1000000",
        "(({} % 100000) * 0.01)::DECIMAL(12, 2)",
        "'t' || {} % 99999",
    ]
    more = (f"{kinds[n % 3].format(f'hash(id, {n})')} AS c{n}" for n in range(292))
    return f"*, {', '.join(more)}"


def mostly_null() -> str:
    """Only the id and the status, which the job filters on, are always there."""
    sparse = (
        f"if(hash(id, '{name}') % 20 = 0, {name}, NULL) AS {name}"
        for name in NAMES
        if name not in ("id", "status")
    )
    return f"* REPLACE ({', '.join(sparse)})"


def nested() -> str:
    """The nth column lies 4n objects deep, each named `in`, among values nobody wants."""
    document = "{'end': true}"
    for depth in reversed(range(4 * len(NAMES))):
        name = NAMES[depth // 4]
        own = f"'{name}': {name}" if depth % 4 == 0 else f"'x': [{depth}, id % 100]"
        document = f"{{{own}, 'in': {document}}}"
    return f"unnest({document})"


def fixed() -> str:
    fields = (
        f"{'lpad' if name in ('id', 'amount') else 'rpad'}({name}::TEXT, {width}, ' ')"
        for name, width in zip(NAMES, FIXED_WIDTHS, strict=True)
    )
    return f"concat({', '.join(fields)})"


SHAPES = {
    "wide": (wide(), CSV),
    "long-text": ("* REPLACE (repeat(memo || '; ', 40000)[:1000000] AS memo)", CSV),
    "quoted": (
        """* REPLACE (replace(memo, ' ref', chr(10) || '"ref"') AS memo,
        replace(name, ' ', chr(10)) AS name)""",
        f"{CSV}, FORCE_QUOTE *",
    ),
    "mostly-null": (mostly_null(), CSV),
    "non-latin": (
        f"""* REPLACE (translate(lower(name), '{LATIN}', '{CYRILLIC}') AS name,
        translate(memo, '{LATIN}', '{CHINESE}') AS memo)""",
        CSV,
    ),
    # The euro sign is where windows-1252 differs from Latin-1.
    "windows-1252": ("* REPLACE (memo || ' €' AS memo)", CSV),
    "shuffled": ("*", CSV),
    "nested": (nested(), "json"),
    "fixed": (fixed(), "csv, HEADER false, QUOTE '', DELIMITER '|'"),
}


def main(shape: str, source: str, output: str) -> None:
    columns, form = SHAPES[shape]
    rows = "read_csv($1, header = true, types = {'amount': 'DECIMAL(12,2)'})"
    order = "ORDER BY hash(id)" if shape == "shuffled" else ""
    query = f"SELECT {columns} FROM {rows} {order}"
    duckdb.execute(f"COPY ({query}) TO $2 (FORMAT {form})", [source, output])
    if shape == "windows-1252":
        unicode = Path(output).rename(f"{output}.utf-8")
        with (
            unicode.open(encoding="utf-8") as text,
            open(output, "w", encoding=shape) as file,
        ):
            shutil.copyfileobj(text, file)
        unicode.unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
