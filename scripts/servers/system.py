"""Commands, locks, ports and processes."""

import fcntl
import os
import random
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pwd import struct_passwd

HOST = "127.0.0.1"

Command = Sequence[str | Path]


class ServiceError(Exception):
    """A failure that is reported without a traceback."""


def say(message: str) -> None:
    # One write, so that lines from different threads do not mix.
    sys.stderr.write(f"services: {message}\n")


def run(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    account: struct_passwd | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
) -> str:
    """Run a command to its end and return all that it printed."""
    name = Path(command[0]).name
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
            env=env,
            cwd=cwd,
            timeout=timeout,
            user=account.pw_uid if account else None,
            group=account.pw_gid if account else None,
            extra_groups=[] if account else None,
        )
    except FileNotFoundError:
        raise ServiceError(f"{command[0]} is needed but was not found") from None
    except subprocess.TimeoutExpired:
        raise ServiceError(f"{name} did not finish in {timeout} s") from None
    if result.returncode != 0:
        raise ServiceError(f"{name} failed:\n{tail(result.stdout)}")
    return result.stdout


def tail(text: str) -> str:
    return "\n".join(text.splitlines()[-25:])


def write_private(path: Path, text: str) -> None:
    """Replace a file in one step with one that only its owner can read."""
    staged = path.with_name(path.name + ".new")
    staged.touch(mode=0o600)
    staged.write_text(text)
    staged.replace(path)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def free_port() -> int:
    # Below the ephemeral range, or an outgoing connection could take the port
    # while its server restarts.
    for port in random.sample(range(12000, 32000), 200):
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port
    raise ServiceError(f"no free port on {HOST}")


def receive(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        part = connection.recv(size - len(data))
        if not part:
            raise ConnectionError("the server closed the connection")
        data += part
    return data


def birth(pid: int) -> str | None:
    """What tells a live process from any other that had or will have its id."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    state, threads, started = fields[0], int(fields[17]), fields[19]
    # A zombie holds its ports and file locks until its last thread is gone.
    if state in "ZX" and threads <= 1:
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot}/{started}"


@dataclass(frozen=True)
class Process:
    pid: int
    born: str | None

    def alive(self) -> bool:
        return self.born is not None and birth(self.pid) == self.born
