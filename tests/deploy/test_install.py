"""The package as users get it: from a wheel and from a git URL, in an environment of its own."""

import os
import shutil
import subprocess
import sys

import pytest

from driftmon.operations.bundle import BUNDLED, placed
from tests.servers import ROOT, program


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {"UV_SYSTEM_CERTS": "1"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit would hold it."""
    copy = tmp_path_factory.mktemp("repository")
    names = run(program("git"), "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")
    for name in (name for name in names if (ROOT / name).is_file()):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*author, "commit", "--message", "Test"]):
        run(program("git"), *step, cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_and_writes_the_bundle(source, repository, tmp_path):
    uv, url = program("uv"), f"git+{repository.as_uri()}"
    if source == "wheel":
        run(uv, "build", "--out-dir", tmp_path, cwd=repository)  # by way of the source distribution
        url = next(tmp_path.glob("*.whl")).as_uri()
    run(uv, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    locked = "--constraint", ROOT / "requirements-dev.lock"
    run(uv, "pip", "install", "--python", "env/bin/python", *locked, f"driftmon[demo] @ {url}", cwd=tmp_path)

    verdict = run("env/bin/driftmon", "demo", "flights", cwd=tmp_path)
    run("env/bin/driftmon", "bundle", "deploy", cwd=tmp_path)

    assert all(word in verdict for word in ("CRITICAL", "2013-02-08", "dep_time"))
    assert all(
        (tmp_path / "deploy" / placed(name)).read_bytes() == (repository / name).read_bytes() for name in BUNDLED
    )
