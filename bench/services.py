"""The database servers that workloads run on."""

import os
import shlex
from pathlib import Path

from servers.system import run

from .model import ROOT, Setting

SCRIPT = ROOT / "scripts" / "services"


def url(setting: Setting, server: str) -> str:
    """The URL in the server's SPRAG_TEST_* variable, or else that of a private one."""
    variable = f"SPRAG_TEST_{server.upper().replace('-', '_')}"
    if given := os.environ.get(variable):
        return given
    env = {**os.environ, "SPRAG_SERVICES_DIR": str(setting.folder / "services")}
    setting.cleanup.callback(run, [SCRIPT, "down"], env=env)
    words = shlex.split(run([SCRIPT, "up", server], env=env))
    return dict(word.split("=", 1) for word in words if "=" in word)[variable]


def tools(server: str) -> Path:
    """The folder of the server's client programs."""
    return Path(run([SCRIPT, "path", server]).splitlines()[-1])
