"""Object stores on loopback, each behind a proxy that records requests and can play a failure."""

import base64
import json
import os
import re
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from pyarrow import fs

from tests.servers import eventually, free_port, program, running

S3_KEY, S3_SECRET, S3_REGION = "lake-owner", "s3-secret-hunter2", "eu-west-1"
AZURE_KEY = base64.b64encode(b"azure-secret-hunter2").decode()


def sealed_environment(home):
    """Settings with which no client finds the developer's credentials, or asks a metadata service for some."""
    closed = f"127.0.0.1:{free_port()}"
    return {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": f"{home}/aws-config",
        "AWS_SHARED_CREDENTIALS_FILE": f"{home}/aws-credentials",
        "AWS_ENDPOINT_URL": f"http://{closed}",
        "GOOGLE_APPLICATION_CREDENTIALS": f"{home}/absent.json",
        "GCE_METADATA_HOST": closed,
        "GCE_METADATA_IP": closed,
        "GCE_METADATA_ROOT": closed,
        "IDENTITY_ENDPOINT": f"http://{closed}",  # with these two, Azure's managed identity asks nowhere else
        "IDENTITY_HEADER": "none",
    }


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: HTTPMessage
    body: bytes


class Proxy(ThreadingHTTPServer):
    """Passes requests on to a port, unless `intercept(request)` returns a status, headers and a body of its own.

    Its clients must be in another process, because Arrow makes some requests while it holds the GIL.
    """

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.upstream, self.address = upstream, f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        self.reset()

    def reset(self):
        self.requests, self.intercept = [], lambda request: None

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # clients hang up on downloads that they don't need
            super().handle_error(request, client_address)

    def signers(self):
        """The access keys and regions with which requests to S3 were signed."""
        signed = (request.headers.get("Authorization", "") for request in self.requests)
        return {found.groups() for text in signed if (found := re.search(r"=([^/]+)/\d+/([^/]+)/s3/", text))}


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_expect_100(self):
        # With no body to wait for, both answers may arrive in one read, which Azure's C++ client cannot parse.
        return self.headers.get("Content-Length") == "0" or super().handle_expect_100()

    def forward(self):
        request = Request(self.command, self.path, self.headers, self._body())
        self.server.requests.append(request)
        status, headers, body = self.server.intercept(request) or self._upstream(request)
        self.send_response_only(status)
        own = {} if self.command == "HEAD" and "content-length" in headers else {"content-length": len(body)}
        for name, value in (headers | own).items():
            if name not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = b""  # passed on as they are
        while not chunks.endswith(b"\r\n0\r\n\r\n"):
            chunks += self.rfile.readline()
        return chunks

    def _upstream(self, request):
        connection = HTTPConnection("127.0.0.1", self.server.upstream, timeout=60)
        connection.putrequest(request.method, request.path, skip_host=True, skip_accept_encoding=True)
        for name, value in request.headers.items():
            connection.putheader(name, value)
        connection.endheaders(request.body)
        with connection.getresponse() as answer:
            found = answer.status, {name.lower(): value for name, value in answer.getheaders()}, answer.read()
        connection.close()
        return found

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward  # noqa: N815


@contextmanager
def proxy(upstream, tls=None):
    with Proxy(upstream) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def minio(home):
    """MinIO with the bucket `lake`. It checks every signature and its region. Yields the proxy and a filesystem."""
    port = free_port()
    settings = {"ROOT_USER": S3_KEY, "ROOT_PASSWORD": S3_SECRET, "REGION": S3_REGION, "UPDATE": "off", "BROWSER": "off"}
    env = {f"MINIO_{name}": value for name, value in settings.items()} | {"HOME": str(home), "PATH": os.environ["PATH"]}
    command = [program("minio", package="minio-server"), "server", "--address", f"127.0.0.1:{port}", home / "minio"]
    with running(command, home / "minio.log", port=port, env=env), proxy(port) as front:
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: urllib3.request("GET", f"{url}/minio/health/cluster").status == 200, "MinIO")
        keys = {"aws_access_key_id": S3_KEY, "aws_secret_access_key": S3_SECRET}
        boto3.client("s3", S3_REGION, endpoint_url=url, **keys).create_bucket(Bucket="lake")
        yield front, fs.S3FileSystem(access_key=S3_KEY, secret_key=S3_SECRET, region=S3_REGION, endpoint_override=url)


@contextmanager
def azurite(home):
    """Azurite with the account `shop` and its container `lake`. It checks keys and SAS tokens, and cannot rename."""
    port = free_port()
    command = [program("azurite-blob", package="azurite"), "--blobHost", "127.0.0.1", "--blobPort", port, "--silent"]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
    env = os.environ | {"AZURITE_ACCOUNTS": f"shop:{AZURE_KEY}"}
    with running(command, home / "azurite.log", port=port, env=env, cwd=home), proxy(port) as front:
        where = {"authority": f"127.0.0.1:{port}", "scheme": "http"}
        options = {f"{service}_storage_{name}": where[name] for service in ("blob", "dfs") for name in where}
        direct = fs.AzureFileSystem("shop", account_key=AZURE_KEY, **options)
        direct.create_dir("lake")
        yield front, direct


@contextmanager
def gcs_emulator(home):
    """gcp-storage-emulator with the bucket `lake`. It checks no credentials, so the proxy plays refusals."""
    port = free_port()
    command = [program("gcp-storage-emulator"), "start", "--host", "127.0.0.1", "--port", port, "--in-memory"]
    with running([*command, "--default-bucket", "lake"], home / "gcs.log", port=port, cwd=home), proxy(port) as front:
        yield front, fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=f"127.0.0.1:{port}")


def service_account(token_uri):
    """A Google service account's key file, with a new key."""
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return json.dumps(
        {
            "type": "service_account",
            "project_id": "shop",
            "client_email": "monitor@shop.example",
            "private_key_id": "1",
            "private_key": pem.decode(),
            "token_uri": token_uri,
        }
    )
