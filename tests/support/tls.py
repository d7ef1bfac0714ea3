"""Throwaway certificates."""

import ssl
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .ports import HOST


@dataclass(frozen=True)
class Certificate:
    cert_file: Path
    key_file: Path
    ca_file: Path

    def server_context(self, *, require_client: bool = False) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert_file, self.key_file)
        if require_client:
            context.load_verify_locations(self.ca_file)
            context.verify_mode = ssl.CERT_REQUIRED
        return context


class Authority:
    def __init__(self, parent: Path) -> None:
        self._directory = Path(tempfile.mkdtemp(prefix="ca-", dir=parent))
        self.ca_file, self._key_file = self._make(self._directory.name)

    def issue(self, name: str = "localhost", alt_names: str = f"DNS:localhost,IP:{HOST}") -> Certificate:
        """For a server or a client."""
        cert_file, key_file = self._make(
            name,
            *("-CA", self.ca_file, "-CAkey", self._key_file),
            *("-addext", f"subjectAltName={alt_names}", "-addext", "basicConstraints=CA:FALSE"),
        )
        return Certificate(cert_file, key_file, self.ca_file)

    def _make(self, name: str, *options: str | Path) -> tuple[Path, Path]:
        directory = Path(tempfile.mkdtemp(dir=self._directory))
        cert_file, key_file = directory / "cert.pem", directory / "key.pem"
        request = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        subprocess.run(
            [*request, "-days", "2", "-subj", f"/CN={name}", "-out", cert_file, "-keyout", key_file, *options],
            check=True,
            capture_output=True,
        )
        return cert_file, key_file
