"""Real programs for tests: finding them, running them on loopback, and waiting for what they do."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parent.parent


def unavailable(reason):
    """Skips the test, with a reason that says what to install. In CI a skip is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def program(*names, package=None):
    """The path of a program, by any of its names: in the environment, unpacked by `make test`, or on PATH."""
    folders = [
        Path(sys.executable).parent,
        ROOT / ".tools/bin",
        os.environ["PATH"],
        *Path("/usr/lib/postgresql").glob("*/bin"),
    ]
    for name in names:
        if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
            return found
    return unavailable(f"{names[0]} is missing: install the package {package or names[0]}, and put it on PATH")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def eventually(probe, what, seconds=90):
    """The first true value of `probe()`. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return value


@contextlib.contextmanager
def running(command, log, *, port=None, **options):
    """Runs a server, once it listens on `port`, and ends it and its children afterwards."""
    with Path(log).open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        if port:
            eventually(lambda: process.poll() is not None or listening(port), f"{command[0]} to listen")
            assert process.poll() is None, Path(log).read_text()
        yield process
    finally:
        kill(process)


def family(process):
    """A process that `running` started, and all its descendants."""
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def kill(process):
    # Airflow's children outlive SIGTERM, and some leave their parent's process group.
    members = family(process) if process.poll() is None else []
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    for member in members:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
