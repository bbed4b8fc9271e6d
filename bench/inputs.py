"""Seeded inputs, made once and kept in the cache."""

from collections.abc import Callable
from pathlib import Path

from servers.system import locked, run

from . import tools


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The input of this name, which `make` writes to the given path if it is missing."""
    path = tools.folder("inputs") / name
    with locked(tools.folder(f"locks/{name}")):
        if not path.exists():
            tools.say(f"generating {path}")
            staged = path.with_name(f"{name}.new")
            make(staged)
            staged.replace(path)
    return path


def transactions(rows: int, form: str = "csv") -> Path:
    """Bank transactions with ids from 1 up, as csv (with a header), jsonl or json.

    The columns are id, account, name, amount, currency, booked_at, status and memo.
    """
    return cached(
        f"transactions-{rows}.{form}",
        lambda path: run(tools.peer("transactions.py", path, form, str(rows))),
    )
