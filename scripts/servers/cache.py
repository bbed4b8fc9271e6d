"""The folder of installed programs."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from .system import locked, run, say


def folder() -> Path:
    if chosen := os.environ.get("SPRAG_CACHE"):
        return Path(chosen).resolve()
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base).resolve() / "sprag"


def install(prefix: Path, build: Callable[[], object]) -> Path:
    """Have `build` fill `prefix`, unless an earlier call got to its end."""
    # Conda and virtual environments cannot be renamed into place, hence a marker.
    marker = prefix / ".installed"
    if not marker.exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with locked(prefix.parent):
            if not marker.exists():
                say(f"installing {prefix}")
                shutil.rmtree(prefix, ignore_errors=True)
                build()
                marker.touch()
    return prefix


def conda(prefix: Path, *packages: str) -> Path:
    """Install packages from conda-forge and return their bin folder."""
    command = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix)]
    command += ["--override-channels", "--channel", "conda-forge", *packages]
    return install(prefix, lambda: run(command)) / "bin"
