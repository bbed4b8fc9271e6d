"""PostgreSQL, with SCRAM passwords and optional TLS."""

import os
import pwd
import shutil
import signal
import stat
from pathlib import Path

from . import cache
from .server import DATABASE, USER, Server
from .system import HOST, Command, ServiceError, run, write_private

VERSION = "18"

# For root, whose own cache the account that runs the server usually cannot reach.
SYSTEM_CACHE = Path("/var/cache/sprag")


def closed_to_others(path: Path) -> Path | None:
    """The first folder on the way to `path` that other users cannot enter."""
    for folder in (*reversed(path.parents), path):
        if folder.exists() and not folder.stat().st_mode & stat.S_IXOTH:
            return folder
    return None


class Postgres(Server):
    name = "postgres"
    variable = "SPRAG_TEST_POSTGRES"
    # Immediate mode: like a crash, but it takes the backends along.
    kill_signal = signal.SIGQUIT

    def account(self) -> pwd.struct_passwd | None:
        return pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    def install(self) -> Path:
        folder = cache.folder()
        if self.account() and closed_to_others(folder):
            folder = SYSTEM_CACHE
        return cache.conda(folder / f"postgresql-{VERSION}", f"postgresql={VERSION}")

    def initialize(self) -> None:
        account = self.account()
        if account and (closed := closed_to_others(self.folder)):
            raise ServiceError(
                f"the server runs as {account.pw_name}, who cannot enter {closed}; "
                "set SPRAG_SERVICES_DIR to a folder outside it"
            )
        password = self.folder / "password"
        write_private(password, self.state.password)
        self._hand_over(password, self.data)
        options = [f"--username={USER}", f"--pwfile={password}", "--auth=scram-sha-256"]
        options += ["--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        run(
            [self.install() / "initdb", *options, self.data],
            env=self.environment(),
            account=account,
            cwd=self.folder,
        )
        password.unlink()
        certificate, key = self.data / "server.crt", self.data / "server.key"
        shutil.copy(self.tls.certificate, certificate)
        write_private(key, self.tls.key.read_text())
        self._hand_over(certificate, key)

    def command(self) -> Command:
        return [
            self.install() / "postgres",
            *("-D", self.data),
            f"--port={self.state.port}",
            f"--listen_addresses={HOST}",
            "--unix_socket_directories=",
            "--ssl=on",
            # Suites run in parallel, each job on several connections.
            "--max_connections=300",
        ]

    def provision(self) -> None:
        self.wait_for(lambda: self._execute("postgres", "SELECT 1"))
        self._execute("postgres", f"CREATE DATABASE {DATABASE}")

    def probe(self) -> None:
        self._execute(DATABASE, "SELECT 1")

    def url(self) -> str:
        return self.login_url("postgres")

    def _execute(self, database: str, statement: str) -> None:
        target = f"host={HOST} port={self.state.port} user={USER} dbname={database}"
        run(
            [self.tools() / "psql", "--no-psqlrc", "-w", "-c", statement, target],
            env=self.environment() | {"PGPASSWORD": self.state.password},
            timeout=60,
        )

    def _hand_over(self, *paths: Path) -> None:
        if account := self.account():
            for path in paths:
                os.chown(path, account.pw_uid, account.pw_gid)
