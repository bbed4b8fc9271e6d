"""A driving query as it is usually written: the keys, then one SELECT for each.

usage: select_per_key.py URL OUTPUT
"""

import csv
import os
import sys

import psycopg


def main() -> None:
    url, output = sys.argv[1:]
    with (
        psycopg.connect(url) as connection,
        open(output, "w", encoding="utf-8", newline="") as file,
    ):
        cursor, writer = connection.cursor(), csv.writer(file, lineterminator="\n")
        cursor.execute("SELECT * FROM tx LIMIT 0")
        writer.writerow(column.name for column in cursor.description or ())
        for key in cursor.execute("SELECT id FROM tx ORDER BY id").fetchall():
            cursor.execute("SELECT * FROM tx WHERE id = %s", key, prepare=True)
            writer.writerows(cursor.fetchall())
        file.flush()
        os.fsync(file.fileno())


if __name__ == "__main__":
    main()
