"""Write bank transactions: transactions.py OUTPUT FORM ROWS.

Every value is a hash of the row's id, so a short file is the start of a long one.
A CSV row has about 106 bytes. One name in ten needs quotes, many are not ASCII, and
one transaction in ten is cancelled.
"""

import sys

import duckdb

GIVEN = "Amélie Bruno Carla Dmitri Elif Finn Grace Håkon Inês Jonas Kenji Léa Mateo Nora Oscar Ruth"
FAMILY = "Adams Böhm Costa Durand Evans Fischer Gómez Hansen Ito Jäger Kaya Lopez Moreau Novák Okafor Weber"
TOPICS = "deposit premium lease wages bonus purchase interest fuel grocery ticket hotel repair dues gift power water"
CURRENCIES = "EUR " * 5 + "USD " * 3 + "GBP CHF"
STATUSES = "BOOKED " * 7 + "PENDING " * 2 + "CANCELLED"


def draw(stream: str, below: int) -> str:
    return f"(hash(id::TEXT || '/{stream}') % {below})::BIGINT"


def pick(stream: str, words: str) -> str:
    choices = words.split()
    return f"{choices}[1 + {draw(stream, len(choices))}]"


def main(output: str, form: str, rows: str) -> None:
    given, family = pick("given", GIVEN), pick("family", FAMILY)
    topics = ", ".join(pick(f"topic{place}", TOPICS) for place in range(3))
    query = f"""
        SELECT id,
            printf('ACC-%010d', {draw("account", 100_000)}) AS account,
            CASE {draw("order", 10)} WHEN 0 THEN {family} || ', ' || {given}
                ELSE {given} || ' ' || {family} END AS name,
            ((1 + {draw("cents", 999_999)}) * 0.01)::DECIMAL(12, 2) AS amount,
            {pick("currency", CURRENCIES)} AS currency,
            TIMESTAMP '2024-01-01' + to_seconds({draw("time", 366 * 86_400)})
                AS booked_at,
            {pick("status", STATUSES)} AS status,
            printf('%s %s %s ref %07d', {topics}, {draw("ref", 10**7)}) AS memo
        FROM range(1, {int(rows) + 1}) AS ids(id)
    """
    options = {
        "csv": "csv, HEADER",
        "csv.gz": "csv, HEADER, COMPRESSION gzip",
        "csv.zst": "csv, HEADER, COMPRESSION zstd",
        "jsonl": "json",
        "json": "json, ARRAY",
        "parquet": "parquet",
    }[form]
    duckdb.execute(f"COPY ({query}) TO $1 (FORMAT {options})", [output])


if __name__ == "__main__":
    main(*sys.argv[1:])
