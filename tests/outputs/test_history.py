import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from driftmon.errors import DataError
from driftmon.outputs import history
from driftmon.result import Skipped
from tests.monitors import a_check, a_result, day, monitor
from tests.servers import ROOT


@pytest.fixture
def shop(tmp_path):
    return monitor(history=str(tmp_path))


def test_results_come_back_in_order_whatever_order_they_were_stored_in(shop):
    for number in (6, 4, 7, 5):
        history.store(shop, a_result(number), day(9))

    assert history.recent(shop, day(7), 2) == [a_result(5), a_result(6)]
    assert history.recent(shop, None, 99) == [a_result(number) for number in (4, 5, 6, 7)]
    assert history.recent(monitor(), None, 99) == []


def test_a_rerun_replaces_its_own_window_only(shop, tmp_path):
    last_hour = replace(a_result(4), start=day(5) - timedelta(hours=1))
    other = monitor(name="other", history=str(tmp_path))
    history.store(other, a_result(4, name="other"), day(9))
    for result in (a_result(4), a_result(5), last_hour, a_result(4, a_check("critical"))):
        history.store(shop, result, day(9))

    assert history.recent(shop, None, 9) == [a_result(4, a_check("critical")), last_hour, a_result(5)]
    assert history.recent(other, None, 9) == [a_result(4, name="other")]
    stored = json.loads((tmp_path / "shop/20240305T000000Z--20240306T000000Z.json").read_text())
    assert (stored["format"], stored["status"]) == (1, "critical")


def test_whole_comparisons_are_kept_by_the_time_of_the_check(shop):
    for number in (5, 4):
        history.store(shop, replace(a_result(0), start=None, end=None), day(number))

    assert [entry.end for entry in history.entries(history.folder(shop))] == [day(4), day(5)]


def test_runs_at_once_leave_one_whole_result(shop):
    rivals = [a_result(4, *(a_check(feature=f"f{i}") for i in range(size))) for size in (1, 300)]

    def store_and_read(result):
        history.store(shop, result, day(9))
        return history.recent(shop, None, 9)

    with ThreadPoolExecutor(4) as pool:
        assert all(seen in ([rivals[0]], [rivals[1]]) for seen in pool.map(store_and_read, rivals * 10))


@pytest.mark.parametrize(("on_limit", "status"), [("SIG_IGN", 1), ("SIG_DFL", -25)], ids=["full disk", "killed"])
def test_a_write_that_is_cut_short_leaves_the_old_history_and_textfile(tmp_path, on_limit, status):
    script = f"""
import resource, signal, sys
from driftmon.operations.publishing import publish
from driftmon.outputs import history
from driftmon.result import Skipped
from tests.monitors import *
shop = monitor(history=r"{tmp_path}", export={{"textfile": r"{tmp_path}/shop.prom"}})
result = a_result(4, *(a_check(feature=f"f{{i}}") for i in range(int(sys.argv[2]))))
signal.signal(signal.SIGXFSZ, signal.{on_limit})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
{{"store": history.store, "publish": publish}}[sys.argv[1]](shop, result, day(9))
"""

    def run(step, checks):
        command = [sys.executable, "-B", "-c", script, step, str(checks)]
        return subprocess.run(command, cwd=ROOT, capture_output=True, check=False).returncode

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.suffix in (".json", ".prom")}

    assert [run("store", 1), run("publish", 1)] == [0, 0]
    before = files()
    assert [run("store", 500), run("publish", 500)] == [status, status]
    assert len(before) == 2
    assert files() == before


@pytest.mark.parametrize(
    ("text", "message"), [("{", "cannot be read"), ("[]", "window again"), ('{"format": 2}', "Upgrade")]
)
def test_a_damaged_or_newer_document_is_refused_and_strangers_are_ignored(shop, tmp_path, text, message):
    history.store(shop, a_result(4), day(9))
    (tmp_path / "shop/notes.json").write_text("{")
    assert history.recent(shop, None, 9) == [a_result(4)]

    next((tmp_path / "shop").glob("2024*")).write_text(text)
    with pytest.raises(DataError, match=message):
        history.recent(shop, None, 9)


def mappings(value):
    """Every JSON object in a document, at any depth."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for child in list(value.values() if isinstance(value, dict) else value):
            yield from mappings(child)


def test_a_key_that_a_later_release_added_is_ignored_at_any_depth(shop, tmp_path):
    result = a_result(4, a_check(), skipped=(Skipped("note", "it is free text"),))
    history.store(shop, result, day(9))
    (file,) = (tmp_path / "shop").iterdir()
    document = json.loads(file.read_text())
    for mapping in mappings(document):
        if mapping:  # the empty ones are free-form, and keep every key
            mapping["added_later"] = [1]
    file.write_text(json.dumps(document))

    assert history.recent(shop, None, 9) == [result]
