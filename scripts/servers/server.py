"""The life cycle that all servers share."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from pwd import struct_passwd
from typing import ClassVar

from .system import (
    HOST,
    Command,
    Process,
    ServiceError,
    birth,
    free_port,
    say,
    tail,
    write_private,
)
from .tls import Certificates

USER = "sprag"
DATABASE = "sprag"

# Generous, because servers often start beside a compiler.
START_SECONDS = 300
STOP_SECONDS = 60


@dataclass
class State:
    port: int
    password: str
    provisioned: bool = False
    pid: int = 0
    born: str | None = None


class Server(ABC):
    name: ClassVar[str]
    variable: ClassVar[str]
    kill_signal: ClassVar[signal.Signals] = signal.SIGKILL

    state: State

    def __init__(self, root: Path) -> None:
        self.tls = Certificates(root)
        self.folder = root / self.name
        self.data = self.folder / "data"
        self.log = self.folder / "server.log"
        self.record = self.folder / "state.json"

    @abstractmethod
    def install(self) -> Path:
        """Install the server if needed and return the folder that holds it."""

    def tools(self) -> Path:
        """Install the client tools if needed and return their bin folder."""
        return self.install()

    @abstractmethod
    def initialize(self) -> None:
        """Prepare the empty data folder for the first start."""

    @abstractmethod
    def command(self) -> Command:
        """The command that runs the server in the foreground."""

    def clear_locks(self) -> None:
        """Remove what a dead server left that would block the next start."""

    def provision(self) -> None:
        """Create, after the first start, what only a running server can."""

    @abstractmethod
    def probe(self) -> None:
        """Raise `ServiceError` or `OSError` unless the server takes requests."""

    @abstractmethod
    def url(self) -> str: ...

    def account(self) -> struct_passwd | None:
        """Who runs the server, if not the caller."""
        return None

    def environment(self) -> dict[str, str]:
        # The caller's PGPORT, ~/.mylogin.cnf and the like must change nothing.
        path = os.environ.get("PATH", os.defpath)
        return {"PATH": path, "HOME": str(self.folder), "LANG": "C.UTF-8"}

    def login_url(self, scheme: str) -> str:
        state = self.state
        return f"{scheme}://{USER}:{state.password}@{HOST}:{state.port}/{DATABASE}"

    def up(self) -> None:
        if not (self._load() and self.state.provisioned):
            # What an interrupted first start left is cheaper to redo than to mend.
            self.down()
            self._create()
        elif self._process().alive():
            self.wait_for(self.probe)
        else:
            self._start()

    def restart(self) -> None:
        if not (self._load() and self.state.provisioned):
            raise ServiceError(f"not started in {self.folder.parent}; run `up` first")
        self._kill()
        self._start()

    def down(self) -> None:
        if self._load():
            self._kill()
            shutil.rmtree(self.folder)

    def wait_for(self, attempt: Callable[[], object]) -> None:
        """Repeat `attempt` until it succeeds, for as long as the server lives."""
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                attempt()
                return
            except (ServiceError, OSError) as error:
                if not self._process().alive():
                    problem = "the server exited"
                elif time.monotonic() > deadline:
                    problem = f"no answer in {START_SECONDS} s ({error})"
                else:
                    time.sleep(0.2)
                    continue
            log = tail(self.log.read_text(errors="replace"))
            raise ServiceError(f"{problem}; {self.log} ends with:\n{log}")

    def _create(self) -> None:
        if self.folder.exists():
            raise ServiceError(f"{self.folder} is in the way; move or delete it")
        self.folder.mkdir()
        self.state = State(port=free_port(), password=secrets.token_hex(12))
        self._save()
        self.data.mkdir(mode=0o700)
        self._start()

    def _start(self) -> None:
        began = time.monotonic()
        if not self.state.provisioned:
            self.initialize()
        self.clear_locks()
        self._spawn()
        try:
            if not self.state.provisioned:
                self.provision()
            self.wait_for(self.probe)
        except (ServiceError, OSError):
            self._kill()
            raise
        self.state.provisioned = True
        self._save()
        seconds = time.monotonic() - began
        say(f"{self.name} answers on port {self.state.port} after {seconds:.1f} s")

    def _spawn(self) -> None:
        account = self.account()
        with self.log.open("ab") as log:
            child = subprocess.Popen(
                self.command(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=self.environment(),
                start_new_session=True,
                user=account.pw_uid if account else None,
                group=account.pw_gid if account else None,
                extra_groups=[] if account else None,
            )
        self.state.pid, self.state.born = child.pid, birth(child.pid)
        self._save()

    def _kill(self) -> None:
        process = self._process()
        if process.alive():
            with suppress(ProcessLookupError):
                os.kill(process.pid, self.kill_signal)
        deadline = time.monotonic() + STOP_SECONDS
        while process.alive():
            if time.monotonic() > deadline:
                raise ServiceError(f"process {process.pid} does not end")
            time.sleep(0.02)

    def _process(self) -> Process:
        return Process(self.state.pid, self.state.born)

    def _load(self) -> bool:
        try:
            self.state = State(**json.loads(self.record.read_text()))
        except FileNotFoundError:
            return False
        except (ValueError, TypeError) as error:
            raise ServiceError(f"{self.record} is damaged: {error}") from None
        return True

    def _save(self) -> None:
        write_private(self.record, json.dumps(asdict(self.state)))
