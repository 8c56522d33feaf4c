"""The two places that Prometheus scrapes: a Pushgateway, and a file for the node exporter."""

import os
import re
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import quote, urlsplit

from driftmon import storage
from driftmon.errors import ConfigError, DriftmonError, TransientError

TIMEOUT_SECONDS = 10
PAUSES_SECONDS = (0, 0, 1)  # before each attempt
BUSY_STATUSES = (408, 429, 500, 502, 503, 504)

_LOGIN_SOURCES = "the Airflow connection or the DRIFTMON_PUSHGATEWAY_* variables"


@dataclass(frozen=True)
class Gateway:
    """A Pushgateway. Metrics go in groups, named by one label, and a push replaces its whole group.

    A server can quote a secret back in any encoding, so no filter can be trusted to remove it. Errors therefore repeat
    nothing that the server sent in answer to a login.
    """

    url: str
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not _is_plain_address(self.url):
            raise ConfigError(
                "The Pushgateway's address must be http(s)://HOST[:PORT][/PATH], with no login, query or fragment. "
                f"Put credentials in {_LOGIN_SOURCES}."
            )
        token = "".join((self.token or "").split())  # one that was read from a file ends in a newline
        if re.search(r"[^!-~\xa1-\xff]", token):
            raise ConfigError(
                "The Pushgateway's token has a character that an HTTP header cannot carry, such as a curly quote. "
                f"Copy it again into {_LOGIN_SOURCES}."
            )
        object.__setattr__(self, "url", self.url.rstrip("/"))
        object.__setattr__(self, "token", token or None)

    @classmethod
    def from_environment(cls, url: str) -> Self:
        names = ("username", "password", "token", "ca_file", "cert_file", "key_file")
        return cls(url, **{name: os.environ.get(f"DRIFTMON_PUSHGATEWAY_{name.upper()}") or None for name in names})

    def read(self) -> bytes:
        return self._request("GET", "")

    def identity(self) -> bytes:
        """Return the gateway's start time, which tells whether two addresses lead to one process. It may be empty."""
        return b"".join(re.findall(rb"\nprocess_start_time_seconds (\S+)", self.read()))

    def push(self, label: str, name: str, text: bytes) -> None:
        self._request("PUT", _group(label, name), text)

    def delete(self, label: str, name: str) -> None:
        self._request("DELETE", _group(label, name))

    def _authorization(self) -> dict[str, str]:
        if self.token:
            return {"authorization": f"Bearer {self.token}"}
        if self.username:
            login = f"{self.username}:{self.password or ''}".encode(errors="surrogateescape")
            return {"authorization": f"Basic {b64encode(login).decode()}"}
        return {}

    def _request(self, method: str, group: str, body: bytes | None = None) -> bytes:
        import zlib
        from http.client import HTTPException, responses

        for pause in PAUSES_SECONDS:
            time.sleep(pause)
            try:
                status, answer = self._send(method, group, body)
            except OSError as error:  # worded by the operating system or OpenSSL
                cause = str(error)
                continue
            except (HTTPException, zlib.error) as error:  # its message may quote the server
                cause = f"its answer was not valid HTTP ({type(error).__name__})"
                continue
            if status < 300:
                return answer
            cause = f"{status} {responses.get(status, '')}".rstrip()
            if status not in BUSY_STATUSES:
                said = " ".join(answer[:300].decode(errors="replace").split())
                detail = (
                    " (its answer is not shown, as it may quote the login)" if self._authorization() else f": {said}"
                )
                raise DriftmonError(
                    f"The Pushgateway at {self.url} refused with {cause}{detail}. "
                    f"Check its address, its log, and the credentials in {_LOGIN_SOURCES}."
                )
        raise TransientError(
            f"The Pushgateway at {self.url} failed {len(PAUSES_SECONDS)} times: {cause}. "
            "Check that it is up, and its address and certificate."
        )

    def _send(self, method: str, group: str, body: bytes | None) -> tuple[int, bytes]:
        """Make one request, and return the answer's status and body.

        Unlike urllib3, http.client logs nothing that a server sends. Nor does it follow a proxy's redirect to a sign-in
        page, which would end in a 200 that stored nothing.
        """
        import ssl
        import zlib
        from http.client import HTTPConnection, HTTPSConnection

        address = urlsplit(self.url)
        connection = HTTPConnection(address.netloc, timeout=TIMEOUT_SECONDS)
        if address.scheme == "https":
            tls = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                tls.load_cert_chain(self.cert_file, self.key_file, password="")  # OpenSSL would prompt for one
            connection = HTTPSConnection(address.netloc, timeout=TIMEOUT_SECONDS, context=tls)
        path = quote(address.path, safe="/%:=,;+")
        headers = {"accept-encoding": "gzip", "content-type": "text/plain; version=0.0.4; charset=utf-8"}
        with closing(connection):
            connection.request(method, f"{path}/metrics{group}", body, headers | self._authorization())
            response = connection.getresponse()
            answer = response.read()
        zipped = answer and response.getheader("content-encoding") == "gzip"
        return response.status, zlib.decompress(answer, wbits=16 + zlib.MAX_WBITS) if zipped else answer


def _is_plain_address(url: str) -> bool:
    """Whether the URL has a valid host and port, and none of the parts that can hold a secret."""
    try:
        address = urlsplit(url)
        valid = (address.hostname or "").encode("idna") and address.port != 0
    except ValueError:
        return False
    return bool(valid and re.fullmatch(r"https?://[^/?#@\x00-\x20]+(/[^?#@]*)?", url, re.IGNORECASE))


def _group(label: str, name: str) -> str:
    return f"/job/driftmon/{label}/{quote(name, safe='')}"


@contextmanager
def locked_textfile(path: str) -> Iterator[bytes]:
    """Yield the file's present text, and keep other runs from writing to its folder until the block ends."""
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
