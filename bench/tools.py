"""The programs that take part, installed once into the cache."""

import json
import os
import subprocess
import sys
from pathlib import Path

from servers import cache
from servers.system import run

from .model import ROOT, BenchError

POLARS = "2.2.0"
DUCKDB = "2.0.1"
SQLITE = "3.53.4"


def say(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr)


def folder(name: str) -> Path:
    """One of the benchmark's folders in the cache."""
    path = cache.folder() / "bench" / name
    path.mkdir(parents=True, exist_ok=True)
    return path


def sprag() -> Path:
    """SPRAG_BIN, or else a fresh release build."""
    if chosen := os.environ.get("SPRAG_BIN"):
        return Path(chosen).resolve()
    command = ["cargo", "build", "--release", "--locked", "--package", "sprag"]
    command += ["--message-format", "json-render-diagnostics"]
    build = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=False)
    for line in build.stdout.splitlines():
        if build.returncode == 0 and (path := json.loads(line).get("executable")):
            return Path(path)
    raise BenchError("cannot build sprag; mend the build, or set SPRAG_BIN")


def python(*requirements: str) -> Path:
    """The interpreter of a virtual environment with these `name==version` packages."""
    prefix = folder("tools") / "-".join(requirements).replace("==", "-")
    interpreter = prefix / "bin" / "python"

    def build() -> None:
        run([sys.executable, "-m", "venv", prefix])
        options = ["--disable-pip-version-check", *requirements]
        run([interpreter, "-m", "pip", "install", *options])

    cache.install(prefix, build)
    return interpreter


def conda(package: str, version: str) -> Path:
    """The bin folder of a package from conda-forge."""
    return cache.conda(folder("tools") / f"{package}-{version}", f"{package}={version}")


def peer(script: str, *arguments: str | Path) -> list[str | Path]:
    """The command for a script of bench/peers, which may import Polars and DuckDB."""
    interpreter = python(f"polars=={POLARS}", f"duckdb=={DUCKDB}")
    return [interpreter, ROOT / "bench" / "peers" / script, *arguments]


def sqlite3() -> Path:
    return conda("sqlite", SQLITE) / "sqlite3"
