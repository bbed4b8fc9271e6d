"""MongoDB, as a one-node replica set and as a standalone server."""

import socket
import struct
from collections.abc import Mapping
from pathlib import Path

from . import cache
from .server import DATABASE, USER, Server
from .system import HOST, Command, ServiceError, receive

VERSION = "8.0"
TOOLS_VERSION = "100"
REPLICA_SET = "sprag"

OP_MSG = 2013
SUCCESS = b"\x01ok\0" + struct.pack("<d", 1)
WRITABLE = b"\x08isWritablePrimary\0\x01"


def bson(document: Mapping[str, object]) -> bytes:
    body = b""
    for key, value in document.items():
        match value:
            case int():
                kind, data = b"\x10", struct.pack("<i", value)
            case str():
                text = value.encode() + b"\0"
                kind, data = b"\x02", struct.pack("<i", len(text)) + text
            case dict():
                kind, data = b"\x03", bson(value)
            case list():
                kind, data = b"\x04", bson({str(i): v for i, v in enumerate(value)})
            case _:
                raise TypeError(f"cannot write {value!r} as BSON")
        body += kind + key.encode() + b"\0" + data
    return struct.pack("<i", len(body) + 5) + body + b"\0"


class Mongod(Server):
    def install(self) -> Path:
        return cache.conda(cache.folder() / f"mongodb-{VERSION}", f"mongodb={VERSION}")

    def tools(self) -> Path:
        prefix = cache.folder() / f"mongo-tools-{TOOLS_VERSION}"
        return cache.conda(prefix, f"mongo-tools={TOOLS_VERSION}")

    def initialize(self) -> None:
        """mongod fills an empty data folder by itself."""

    def command(self) -> Command:
        return [
            self.install() / "mongod",
            f"--dbpath={self.data}",
            f"--bind_ip={HOST}",
            f"--port={self.state.port}",
            "--nounixsocket",
            # By default each server would claim half of the machine's memory.
            "--wiredTigerCacheSizeGB=1",
            "--setParameter=enableTestCommands=1",
            "--setParameter=diagnosticDataCollectionEnabled=false",
        ]

    def probe(self) -> None:
        if WRITABLE not in self.admin({"hello": 1}):
            raise ServiceError("the server takes no writes yet")

    def admin(self, command: Mapping[str, object]) -> bytes:
        """Run a command and return its raw reply; the package brings no shell."""
        body = bytes(5) + bson({**command, "$db": "admin"})
        with socket.create_connection((HOST, self.state.port), 60) as connection:
            connection.sendall(struct.pack("<4i", len(body) + 16, 1, 0, OP_MSG) + body)
            (size,) = struct.unpack("<i", receive(connection, 4))
            reply = receive(connection, size - 4)
        if SUCCESS not in reply:
            raise ServiceError(f"{next(iter(command))} was refused: {reply!r}")
        return reply


class MongoReplicaSet(Mongod):
    name = "mongodb"
    variable = "SPRAG_TEST_MONGODB"

    def command(self) -> Command:
        return [*super().command(), f"--replSet={REPLICA_SET}"]

    def provision(self) -> None:
        self.wait_for(lambda: self.admin({"ping": 1}))
        member = {"_id": 0, "host": f"{HOST}:{self.state.port}"}
        self.admin({"replSetInitiate": {"_id": REPLICA_SET, "members": [member]}})

    def url(self) -> str:
        return f"mongodb://{HOST}:{self.state.port}/{DATABASE}?replicaSet={REPLICA_SET}"


class MongoStandalone(Mongod):
    name = "mongodb-standalone"
    variable = "SPRAG_TEST_MONGODB_STANDALONE"

    def command(self) -> Command:
        return [
            *super().command(),
            "--auth",
            "--tlsMode=allowTLS",
            f"--tlsCertificateKeyFile={self.tls.key_and_certificate}",
            f"--tlsCAFile={self.tls.ca}",
            "--tlsAllowConnectionsWithoutCertificates",
        ]

    def provision(self) -> None:
        self.wait_for(self.probe)
        # The first user may be created from loopback without logging in.
        self.admin(
            {
                "createUser": USER,
                "pwd": self.state.password,
                "roles": ["root"],
                # Journalled, so that the user survives an immediate `restart`.
                "writeConcern": {"w": 1, "j": 1},
            }
        )

    def url(self) -> str:
        return self.login_url("mongodb") + "?authSource=admin"
