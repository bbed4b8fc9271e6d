"""MySQL, with passwords, optional TLS and LOAD DATA LOCAL."""

import os
from pathlib import Path

from . import cache
from .server import DATABASE, USER, Server
from .system import HOST, Command, run, write_private

VERSION = "8.4"
SOCKET = "mysql.sock"
COLLATION = "utf8mb4_0900_ai_ci"


class MySql(Server):
    name = "mysql"
    variable = "SPRAG_TEST_MYSQL"

    def install(self) -> Path:
        return cache.conda(
            cache.folder() / f"mysql-{VERSION}",
            f"mysql-server={VERSION}",
            f"mysql-client={VERSION}",
        )

    def initialize(self) -> None:
        script = self.folder / "init.sql"
        write_private(
            script,
            f"CREATE DATABASE {DATABASE} COLLATE {COLLATION};\n"
            f"CREATE USER {USER} IDENTIFIED BY '{self.state.password}';\n"
            f"GRANT ALL ON *.* TO {USER} WITH GRANT OPTION;\n"
            "ALTER USER root@localhost ACCOUNT LOCK;\n",
        )
        run(
            [*self._mysqld(), "--initialize-insecure", f"--init-file={script}"],
            env=self.environment(),
        )
        script.unlink()

    def clear_locks(self) -> None:
        # mysqld takes a killed predecessor that is not reaped yet for a live one.
        (self.data / f"{SOCKET}.lock").unlink(missing_ok=True)

    def command(self) -> Command:
        return [
            *self._mysqld(),
            f"--bind-address={HOST}",
            f"--port={self.state.port}",
            # Relative to the data folder: a socket's path has room for 107 bytes.
            f"--socket={SOCKET}",
            "--mysqlx=OFF",
            "--skip-name-resolve",
            f"--ssl-ca={self.tls.ca}",
            f"--ssl-cert={self.tls.certificate}",
            f"--ssl-key={self.tls.key}",
            "--local-infile=ON",
            "--max-connections=300",
            # The default keeps a copy of every benchmark load for 30 days.
            "--binlog-expire-logs-seconds=600",
        ]

    def probe(self) -> None:
        options = [f"--host={HOST}", f"--port={self.state.port}", f"--user={USER}"]
        options += ["--execute=SELECT 1", DATABASE]
        run(
            [self.tools() / "mysql", "--no-defaults", *options],
            env=self.environment() | {"MYSQL_PWD": self.state.password},
            timeout=60,
        )

    def url(self) -> str:
        return self.login_url("mysql")

    def _mysqld(self) -> Command:
        return [
            self.install() / "mysqld",
            "--no-defaults",
            f"--datadir={self.data}",
            # MySQL's own defaults; conda-forge builds it with three-byte UTF-8.
            "--character-set-server=utf8mb4",
            f"--collation-server={COLLATION}",
            *(["--user=root"] if os.geteuid() == 0 else []),
        ]
