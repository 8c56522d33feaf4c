"""The two places that Prometheus scrapes: a Pushgateway, and a file for the node exporter."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from driftmon import storage
from driftmon.errors import DriftmonError, TransientError

TIMEOUT_SECONDS = 10
ATTEMPTS = 3


@dataclass(frozen=True)
class Gateway:
    """A Pushgateway. Metrics go in groups, named by one label, and a push replaces its whole group."""

    url: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "url", self.url.rstrip("/"))

    @classmethod
    def from_environment(cls, url: str) -> Self:
        names = ("username", "password", "token", "ca_file", "cert_file", "key_file")
        return cls(url, **{name: os.environ.get(f"DRIFTMON_PUSHGATEWAY_{name.upper()}") or None for name in names})

    def read(self) -> bytes:
        return self._request("GET", "")

    def identity(self) -> bytes:
        """The same by every route to one gateway: when its process started. Empty where it does not say."""
        return b"".join(re.findall(rb"\nprocess_start_time_seconds (\S+)", self.read()))

    def push(self, label: str, name: str, text: bytes) -> None:
        self._request("PUT", _group(label, name), text)

    def delete(self, label: str, name: str) -> None:
        self._request("DELETE", _group(label, name))

    def _headers(self) -> Mapping[str, str]:
        headers = {"accept-encoding": "gzip", "content-type": "text/plain; version=0.0.4; charset=utf-8"}
        if self.token:
            # A token that was read from a file ends in a newline, and the refusal of such a header would quote it.
            headers["authorization"] = f"Bearer {''.join(self.token.split())}"
        elif self.username:
            login = f"{self.username}:{self.password or ''}"
            headers["authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        return headers

    def _request(self, method: str, group: str, body: bytes | None = None) -> bytes:
        import urllib3

        busy = (408, 429, 500, 502, 503, 504)
        retries = urllib3.Retry(
            ATTEMPTS - 1, backoff_factor=0.5, status_forcelist=busy, respect_retry_after_header=False
        )
        tls: dict[str, Any] = {"ca_certs": self.ca_file, "cert_file": self.cert_file, "key_file": self.key_file}
        address = f"{self.url}/metrics{group}"
        try:
            with urllib3.PoolManager(headers=self._headers(), timeout=TIMEOUT_SECONDS, retries=retries, **tls) as pool:
                # A proxy's redirect to its sign-in page would end in a 200 that stored nothing.
                response = pool.request(method, address, body=body, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            raise TransientError(
                f"The Pushgateway at {self.url} failed {ATTEMPTS} times: {getattr(error, 'reason', error)}. "
                "Check that it is up, and its address and certificate."
            ) from None
        if response.status >= 300:
            answer = " ".join(response.data[:300].decode(errors="replace").split())
            raise DriftmonError(
                f"The Pushgateway at {self.url} refused with {response.status} {response.reason}: {answer}. Check its "
                "address, and the credentials in the Airflow connection or the DRIFTMON_PUSHGATEWAY_* variables."
            )
        return response.data


def _group(label: str, name: str) -> str:
    return f"/job/driftmon/{label}/{quote(name, safe='')}"


@contextmanager
def locked_textfile(path: str) -> Iterator[bytes]:
    """The file's text, kept from other runs until the block ends."""
    import fcntl

    folder = Path(path).parent
    with storage.failures(path, "write"):
        folder.mkdir(parents=True, exist_ok=True)
        # The lock is on the folder, because each write puts a new file in the old one's place.
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield storage.read_bytes(path) if storage.exists(path) else b""
    finally:
        os.close(descriptor)
