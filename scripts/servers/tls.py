"""A test CA, and the one server certificate that all servers of a set present."""

import shutil
from pathlib import Path

from .system import run, write_private

# webpki wants a version 3 leaf that is no CA. The leaf names no IP address, so
# that tests can watch full verification of 127.0.0.1 fail.
CONFIG = """\
[req]
distinguished_name = name
[name]
[ca]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign, cRLSign
subjectKeyIdentifier = hash
[server]
basicConstraints = critical, CA:FALSE
keyUsage = critical, digitalSignature, keyEncipherment
extendedKeyUsage = serverAuth
subjectAltName = DNS:localhost
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid
"""

NEW_KEY = "req -config openssl.cnf -newkey rsa:2048 -nodes -sha256"
STEPS = (
    (
        f"{NEW_KEY} -x509 -days 3650 -extensions ca -subj /CN=sprag-test-ca"
        " -keyout ca.key -out ca.pem"
    ),
    f"{NEW_KEY} -subj /CN=localhost -keyout server.key -out server.csr",
    (
        "x509 -req -sha256 -days 825 -in server.csr -CA ca.pem -CAkey ca.key"
        " -set_serial 2 -extfile openssl.cnf -extensions server -out server.pem"
    ),
)


class Certificates:
    def __init__(self, root: Path) -> None:
        self.folder = root / "tls"
        self.ca = self.folder / "ca.pem"
        self.certificate = self.folder / "server.pem"
        self.key = self.folder / "server.key"
        self.key_and_certificate = self.folder / "server-with-key.pem"

    def create(self) -> None:
        if self.key_and_certificate.exists():
            return
        self.folder.mkdir(exist_ok=True)
        (self.folder / "openssl.cnf").write_text(CONFIG)
        for step in STEPS:
            run(["openssl", *step.split()], cwd=self.folder)
        # Without its key, trusting this CA means trusting one certificate.
        (self.folder / "ca.key").unlink()
        both = self.key.read_text() + self.certificate.read_text()
        write_private(self.key_and_certificate, both)

    def delete(self) -> None:
        if (self.folder / "openssl.cnf").exists():
            shutil.rmtree(self.folder)
