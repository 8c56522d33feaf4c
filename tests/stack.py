"""The real Prometheus servers on loopback, run from the configs that the project ships."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import urllib3

from tests.servers import ROOT, eventually, free_port, program, running


def promtool(*arguments, text=None):
    command = [program("promtool", package="prometheus"), *map(str, arguments)]
    done = subprocess.run(command, input=text, capture_output=True, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def exposed(gateway):
    return urllib3.request("GET", f"{gateway}/metrics").data


@contextmanager
def _server(names, folder, *flags, port=None):
    port = port or free_port()
    command = [program(*names), f"--web.listen-address=127.0.0.1:{port}", *flags]
    with running(command, folder / f"{names[0]}.log", port=port):
        yield f"http://127.0.0.1:{port}"


def pushgateway(folder, *flags, port=None):
    return _server(("prometheus-pushgateway", "pushgateway"), folder, "--persistence.file=", *flags, port=port)


def _shipped(name, folder, replacements):
    """A copy of a shipped config, with this test's addresses and shorter waits."""
    text = (ROOT / "configs" / name / f"{name}.yml").read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new.removeprefix("http://"))
    (folder / f"{name}.yml").write_text(text)
    return f"--config.file={folder}/{name}.yml"


@dataclass(frozen=True)
class Prometheus:
    url: str

    def get(self, path, **fields):
        answer = urllib3.request("GET", f"{self.url}/api/v1/{path}", fields=fields).json()
        assert answer["status"] == "success", answer
        return answer["data"]

    def values(self, query, **fields):
        return [float(series["value"][1]) for series in self.get("query", query=query, **fields)["result"]]


@contextmanager
def prometheus_with(folder, config_flag):
    flags = [f"--storage.tsdb.path={folder}/tsdb", "--storage.tsdb.retention.time=100y"]
    with _server(["prometheus"], folder, config_flag, *flags) as url:
        eventually(lambda: urllib3.request("GET", f"{url}/-/ready").status == 200, "Prometheus to be ready")
        yield Prometheus(url)


def prometheus(folder, gateway, alertmanager=None):
    replacements = {
        "30s": "1s",
        "localhost:9091": gateway,
        "localhost:9093": alertmanager or gateway,  # with no Alertmanager, the gateway refuses the alerts
        "- alerts.yml": f"- {ROOT}/configs/prometheus/alerts.yml",
    }
    return prometheus_with(folder, _shipped("prometheus", folder, replacements))


def alertmanager(folder, webhook):
    waits = {"group_wait: 30s": "group_wait: 2s", "group_interval: 5m": "group_interval: 2s"}
    config = _shipped("alertmanager", folder, {"localhost:5001": webhook, **waits})
    flags = [f"--storage.path={folder}/alerts", "--cluster.listen-address="]
    return _server(("prometheus-alertmanager", "alertmanager"), folder, config, *flags)


@dataclass(frozen=True)
class Received:
    method: str
    path: str
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)


@contextmanager
def raw_server(answer):
    """An HTTP server that sends the bytes of `answer(request)`, whether or not they are HTTP. Yields its address."""

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.wfile.write(answer(Received(self.command, self.path, headers, body)))

        do_GET = do_PUT = do_POST = do_DELETE = reply  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def recorder(answer=lambda request: 200):
    """An HTTP server that keeps what it is sent. Yields its address and the growing list."""
    received = []

    def record(request):
        received.append(request)
        return f"HTTP/1.0 {answer(request)} Recorded\r\nlocation: /sign-in\r\n\r\n".encode()

    with raw_server(record) as url:
        yield url, received
