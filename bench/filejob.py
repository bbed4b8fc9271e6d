"""The job of jobs/csv-to-csv.yaml, for workloads that change a part of it."""

import json
from collections.abc import Mapping
from pathlib import Path

from .model import Setting

COLUMNS = {
    "id": "bigint",
    "account": "text",
    "name": "text",
    "amount": "decimal(12,2)",
    "currency": "text",
    "booked_at": "timestamp",
    "status": "text",
    "memo": "text",
}
TRANSFORMS = [
    {"filter": "status <> 'CANCELLED'"},
    {"set": {"gross": "amount * 1.20", "account_key": "currency || account"}},
]


def write(
    setting: Setting,
    reads: str,
    writes: str,
    reader: Mapping[str, object] | None = None,
    **more: object,
) -> Path:
    """A job file with these settings added to its reader's, and `more` to its step's."""
    step = {
        "name": "convert",
        "read": {reads: {"path": "${input}", "columns": COLUMNS, **(reader or {})}},
        "transform": TRANSFORMS,
        "write": {writes: {"path": "${output}"}},
        **more,
    }
    params = {"input": "path", "output": "path"}
    path = setting.folder / "job.yaml"
    job = {"name": "convert", "params": params, "steps": [step]}
    path.write_text(json.dumps(job, indent=2))
    return path
