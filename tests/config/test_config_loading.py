import json
import re
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from driftmon.config import (
    Monitor,
    Thresholds,
    as_monitor,
    json_schema,
    load_monitor,
    match_columns,
    monitor_files,
    parse_settings,
)
from driftmon.errors import ConfigError

ROOT = Path(__file__).parents[2]
BASE = "version: 1\nname: m\nreference: {path: ref}\nlive: {path: live}\n"
FULL = """\
version: 1
name: flights
schedule: "0 6 * * *"
time_column: date
window: 1d
timezone: America/New_York
reference:
  path: ../data/flights
  start: 2013-01-01
  end: 2013-02-01
live:
  path: s3://bucket/flights
  where: {origin: [JFK, LGA], version: 3}
features:
  distance:
  carrier: {type: categorical}
  dep_delay: {thresholds: {warning: 15, critical: 45, measure: distance}}
exclude: [tailnum]
false_alarm_rate: 0.001
joint:
  route: {features: [air_time, distance]}
segment_by: origin
history: ../history
lookback: 3
export:
  pushgateway: {url: "http://localhost:9091"}
  textfile: ../metrics/flights.prom
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        file = tmp_path / "m.yml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_monitor(file)

    return load


def problems(load, content):
    with pytest.raises(ConfigError) as caught:
        load(content)
    return [re.sub(r"^/\S*/", "", line) for line in str(caught.value).splitlines()]


def test_paths_start_at_the_file_and_times_are_in_its_zone(load, tmp_path):
    monitor = load(FULL)
    assert monitor.references[0].path == str(tmp_path.parent / "data/flights")
    assert monitor.references[0].start == datetime(2013, 1, 1, 5, tzinfo=UTC)
    assert monitor.live.path == "s3://bucket/flights"
    assert monitor.live.where == {"origin": ["JFK", "LGA"], "version": ["3"]}
    assert monitor.features["dep_delay"].thresholds == Thresholds(warning=15, critical=45, measure="distance")
    assert monitor.segment_by == ["origin"]


@pytest.mark.parametrize(
    "retyped",
    [
        b"\xef\xbb\xbf" + FULL.replace("\n", "\r\n").encode(),
        FULL.encode("utf-16"),
        "---\n" + FULL + "...\n",
        FULL.replace("1d", "24h").replace("0.001", "1e-3").replace("2013-01-01", '"2013-01-01"'),
        FULL.replace("1d", "1 day")
        .replace("lookback: 3", "lookback: 3 days")
        .replace("2013-02-01", "2013-02-01 00:00"),
        FULL.replace("[tailnum]", "tailnum").replace("by: origin", "by: [origin]").replace("on: 1", "on: '1'"),
        FULL.replace("  distance:", "  - distance").replace("  carrier", "  - carrier").replace("  dep_", "  - dep_"),
        FULL.replace("{type: categorical}", "categorical").replace(
            "{features: [air_time, distance]}", "[air_time, distance]"
        ),
        FULL.replace("{warning: 15, critical: 45,", "{<<: &usual {warning: 15, critical: 1}, critical: 45,"),
        FULL.replace('{url: "http://localhost:9091"}', "http://localhost:9091") + "unit:\n",
    ],
    ids=["windows", "utf-16", "markers", "24h", "1 day", "lists", "feature list", "short", "merge", "blank"],
)
def test_other_spellings_give_the_same_monitor(load, retyped):
    assert load(retyped).model_dump() == load(FULL).model_dump()


def test_names_keep_their_spelling(load):
    monitor = load(BASE + "features: [no, on, 2024, 1.10, 007, 2024-01-01, 'null', \"a\\nb\", 価格]\n")
    assert list(monitor.features) == ["no", "on", "2024", "1.10", "007", "2024-01-01", "null", "a\nb", "価格"]


def test_an_asset_is_one_string_or_a_name_and_a_uri(load):
    schedule = load(BASE + "schedule: {assets: [orders, {name: sales, uri: 's3://lake/sales'}]}").schedule
    assert schedule.model_dump()["assets"] == ["orders", {"name": "sales", "uri": "s3://lake/sales"}]
    assert "Did you mean 'uri'?" in problems(load, BASE + "schedule: {assets: {name: a, uri: b, url: c}}")[0]


def test_an_anchor_shares_settings(load):
    monitor = load(BASE + "features:\n  a: &strict {thresholds: {critical: 0.2}}\n  b: *strict\n")
    assert monitor.features["b"].thresholds.critical == 0.2


def test_every_problem_comes_at_once_with_its_line(load):
    found = problems(
        load,
        BASE
        + """\
tresholds: auto
min_rows: many
features:
  - a
  - b:
      type: numerc
      thresholds:
        mesure: score
        warning: 3
        critical: 1
window: 1d
min_rows: 5
""",
    )
    assert [line.split(". ")[0] for line in found] == [
        "m.yml:5: tresholds: Unknown key",
        "m.yml:6: min_rows: Expected a whole number, not 'many'.",
        "m.yml:10: features.b.type: Expected 'numeric', 'categorical' or 'vector', not 'numerc'",
        "m.yml:12: features.b.thresholds.mesure: Unknown key",
        "m.yml:13: features.b.thresholds.warning: 3 is above `critical`, 1",
        "m.yml:15: window: It needs `time_column`",
        "m.yml:16: min_rows: This key is given twice",
    ]
    assert re.findall(r"Did you mean '(\w+)'", "".join(found)) == ["thresholds", "numeric", "measure"]


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        ("thresholds: 0.1", "thresholds: Expected `auto` or numbers"),
        ("thresholds: {}", "Give `warning`, `critical` or both"),
        ("thresholds: {warning: .nan}", "Expected a number"),
        ("thresholds: {warning: inf}", "Expected a finite number"),
        ("thresholds: {warning: -1}", "Expected more than 0"),
        ("missing_thresholds: {warning: 5}", "Write 0.05 for 5%"),
        ("false_alarm_rate: 1%", "Expected a number"),
        ("timezone: America/NewYork", "Did you mean 'America/New_York'?"),
        ("timezone: ../zone", "no time zone"),
        ("schedule: daily", "Did you mean '@daily'?"),
        ("schedule: '61 * * * *'", "no schedule"),
        ("schedule: {assets: [a], partitoned: true}", "Did you mean 'partitioned'?"),
        ("schedule: @daily", "quote text that starts with @"),
        ("seasonality: day_of_week", "needs `time_column`"),
        ("time_column: t\nseasonality: hour_of_day", "A window of 1d"),
        ("time_column: t\nwindow: 0d", "longer than zero"),
        ("time_column: t\nwindow: 1x\nseasonality: hour_of_day", "no duration"),
        ("time_column: t\ntime_format: yyyy-MM-dd", "no time format"),
        ("time_column: t\nlookback: 2", "needs `history`"),
        ("time_column: t\nready: {deadline: 1h}", "Give `marker`, `min_rows` or both"),
        ("time_column: t\nevents: [{name: a, start: 2024-01-02, end: 2024-01-02}]", "events[0].end: It must be after"),
        ("weight_column: w", "weight_kind: frequency"),
        ("max_segments: 5", "needs `segment_by`"),
        ("min_importance: 1", "No feature has an `importance`"),
        ("features: []", "too few entries"),
        ("features: [a]\nexclude: [a]", "also in `exclude`"),
        ("features: {a: {type: numeric, order: [s, m]}}", "are for labels"),
        ("features: {a: {costs: {x: {y: 1}, y: {x: 2}}}}", "Give one cost for each pair"),
        ("features: {a: {costs: {x: {y: 1, z: 1}}}}", "no cost between 'y' and 'z'"),
        ("features: {features: {typ: numeric}}", "Did you mean 'type'?"),
        ("joint: [a, b]", "Name each group"),
        ("joint: {g: {reach: 2}}", "`witness` takes no `reach`"),
        ("joint: {g: {method: exact, sample: 6000}}", "at most 5,000"),
        ("joint: {g: {method: sinkhorn, p: 5}}", "at most 4"),
        ("labels: {team: two words}", "free text"),
        ("labels: {severity: high}", "Choose another name"),
        ("export: {textfile: m.txt}", "end in .prom"),
        ("export: {pushgateway: {}}", "Give `url`"),
        ("export: {pushgateway: 'localhost:9091'}", "starts with http"),
        ("unit: !!python/name:os.getcwd", "is not supported"),
        ("---\nversion: 1", "single document"),
    ],
)
def test_a_setting_that_cannot_apply_is_one_problem(load, extra, said):
    (found,) = problems(load, BASE + extra + "\n")
    assert said in found


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        ("{start: 2024-01-01}", "It needs `path`"),
        ("{path: a, start: 2024-02-01, end: 2024-01-01}", "must be after `start`"),
        ("{path: a, start: 01/02/2024}", "Write the year first"),
        ("{stored: a, start: 2024-01-01}", "`stored` takes its place"),
        ("{stored: a, rolling: 7d}", "It needs `path`"),
        ("[{path: a}, {path: b}]", "its own `from`"),
    ],
)
def test_a_reference_that_cannot_apply_is_one_problem(load, reference, said):
    (found,) = problems(load, BASE.replace("{path: ref}", reference) + "time_column: t\n")
    assert said in found


def test_references_are_sorted_by_their_dates(load):
    listed = "[{path: c, from: 2024-06-01}, {path: a}, {stored: b, from: 2024-03-01, model_version: 1.10}]"
    monitor = load(BASE.replace("{path: ref}", listed) + "time_column: t\n")
    assert [entry.since and entry.since.month for entry in monitor.references] == [None, 3, 6]
    assert monitor.references[1].model_version == "1.10"


@pytest.mark.parametrize(
    "extra",
    [
        "export: {pushgateway: {url: 'http://me:hunter2@localhost'}}",
        "export: {pushgateway: {url: 'http://localhost', password: hunter2}}",
        "history: s3://me:hunter2@bucket/h",
        "password: 'hunter2",
    ],
)
def test_a_secret_is_refused_and_not_repeated(load, extra):
    assert "hunter2" not in "".join(problems(load, BASE + extra))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "holds no `key: value`"),
        ("- a\n", "holds no `key: value`"),
        (BASE.encode() + b"unit: caf\xe9\n", "UTF-8"),
        (BASE + "#" * 300_000, "limit of 256 KB"),
        (BASE + "exclude: " + "[" * 50_000, "levels deep"),
        (BASE + "exclude: &loop [*loop]", "levels deep"),
        (BASE + "x0: &a0 [a]\n" + "".join(f"x{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "100,000"),
        (BASE + f"features: {list(range(5001))}", "limit of 5,000"),
        (BASE + "segment_by: a\nmax_segments: 201", "at most 200"),
        (BASE.replace("version: 1", "version: 2"), "upgrade driftmon"),
    ],
    ids=["empty", "list", "latin-1", "size", "depth", "loop", "anchors", "features", "segments", "version"],
)
def test_a_file_past_a_limit_is_refused(load, content, said):
    (found,) = problems(load, content)
    assert said in found


def test_defaults_are_shared_and_keep_their_own_folder(load, tmp_path):
    (tmp_path / "common").mkdir()
    (tmp_path / "common/base.yml").write_text(
        "version: 1\nmin_rows: 99\nunit: u\nlabels: {team: a, tier: '1'}\nthresholds: {warning: 1, critical: 2}\n"
        "export: {textfile: 'out/{name}.prom'}\nreference: {path: ref}\n"
    )
    own = "defaults: common/base.yml\nname: m\nlive: live\nunit: null\nlabels: {team: b}\nthresholds: {critical: 0.5}\n"
    monitor = load(own + "reference: [{model_version: v1}]\n")
    assert (monitor.min_rows, monitor.unit, monitor.labels) == (99, None, {"team": "b", "tier": "1"})
    assert monitor.thresholds == Thresholds(critical=0.5)
    assert monitor.export.textfile == str(tmp_path / "common/out/m.prom")
    assert (monitor.references[0].path, monitor.live.path) == (str(tmp_path / "common/ref"), str(tmp_path / "live"))


def test_a_problem_in_the_defaults_names_that_file(load, tmp_path):
    assert "does not exist" in problems(load, BASE + "defaults: base.yml")[0]
    (tmp_path / "base.yml").write_text("\nmin_rows: 0\n")
    assert problems(load, BASE + "defaults: base.yml") == ["base.yml:2: min_rows: Expected at least 1, not 0."]
    assert monitor_files([tmp_path]) == [tmp_path / "m.yml"]


def test_python_values_stand_for_yaml_ones(tmp_path):
    monitor = as_monitor(
        {
            "version": 1,
            "name": "m",
            "time_column": "t",
            "reference": {"path": tmp_path, "start": date(2024, 1, 1), "where": {"ok": True, "v": (1, None)}},
            "live": tmp_path,
            "features": ("a", 2024),
        }
    )
    assert monitor.references[0].where == {"ok": ["true"], "v": ["1", None]}
    assert (list(monitor.features), str(monitor.window)) == (["a", "2024"], "1d")
    assert parse_settings({"joint": False}).joint == {}
    with pytest.raises(ConfigError, match="history: Only a monitor"):
        parse_settings({"history": "h"})


def test_an_exact_name_wins_over_a_glob():
    assert match_columns("a[1]", ["a1", "a[1]"]) == ["a[1]"]
    assert match_columns("a[1]", ["a1", "A1"]) == ["a1"]


def test_loading_imports_no_numerical_library(tmp_path):
    (tmp_path / "m.yml").write_text(FULL)
    code = "import sys, driftmon.config as c; c.load_monitor('m.yml'); print({'numpy', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "set()\n"


def test_the_committed_schema_is_current_and_agrees_with_the_loader():
    schema = json.loads((ROOT / "configs/monitor.schema.json").read_text())
    assert schema == json_schema(), "run: driftmon schema > configs/monitor.schema.json"
    validator = jsonschema.Draft202012Validator(schema)

    def accepts(text):
        return validator.is_valid(json.loads(json.dumps(YAML(typ="safe").load(text), default=str)))

    assert accepts(FULL)
    assert accepts(BASE + "features: [a, 2024, b: {type: numeric}]\njoint: false\nthresholds: auto")
    assert accepts("name: m\ndefaults: base.yml")
    assert not any(map(accepts, ["name: m", BASE + "tresholds: auto", BASE + "features: {a: {type: number}}"]))


def test_the_manual_lists_every_key():
    page = "".join((ROOT / "docs" / name).read_text() for name in ("configuration.md", "model.md"))
    schema = Monitor.model_json_schema()
    keys = {key for section in [schema, *schema["$defs"].values()] for key in section["properties"]}
    assert {key for key in keys if not re.search(rf"`(\w+\.)*{key}[`.]", page)} == set()


def test_the_manuals_examples_load(load, tmp_path):
    first, shared, own = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.DOTALL)
    (tmp_path / "defaults.yml").write_text(shared)
    assert load(first).name == "flights"
    assert load(own).labels == {"team": "risk", "tier": "gold"}
