from datetime import date, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import wasserstein_distance

import driftmon
from driftmon.sources import open_source
from tests.sources.files import check_of, values, write

INTEGERS = [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
DECIMALS = [pa.decimal32(7, 2), pa.decimal64(12, 2), pa.decimal128(9, 2), pa.decimal128(38, 18), pa.decimal256(50, 30)]
FLOATS = [pa.float16(), pa.float32(), pa.float64()]
TEXTS = [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]


@pytest.fixture(params=["parquet", "frame"])
def source_of(request, tmp_path):
    """A source of the columns: in row groups of two, or in memory behind an offset."""

    def make(columns):
        table = pa.table(columns)
        if request.param == "parquet":
            return open_source(write(tmp_path / "t.parquet", table, row_group_size=2))
        return open_source(pa.concat_tables([table, table]).combine_chunks().slice(len(table)))

    return make


@pytest.mark.parametrize("arrow_type", INTEGERS + FLOATS + DECIMALS, ids=str)
def test_every_number_type_gives_the_same_numbers_and_labels(source_of, arrow_type):
    column = pa.array([1, None, 100, 0, 1], pa.int8()).cast(arrow_type)
    source = source_of({"x": column})
    assert values(source, "x") == [1, None, 100, 0, 1]
    assert values(source, "x", "categorical") == ["1", None, "100", "0", "1"]


@pytest.mark.parametrize("arrow_type", DECIMALS, ids=str)
def test_a_decimal_is_the_float_that_its_digits_spell(source_of, arrow_type):
    texts = ["19.99", "-0.07", "1234.56", "0.29"]
    source = source_of({"x": pa.array(map(Decimal, texts), arrow_type)})
    assert values(source, "x") == list(map(float, texts))
    assert values(source, "x", "categorical") == texts


@pytest.mark.parametrize("arrow_type", TEXTS, ids=str)
def test_every_text_type_gives_the_same_labels(source_of, arrow_type):
    labels = ["b", None, "", "価\n格", "b", None, None, None]
    assert values(source_of({"x": pa.array(labels, arrow_type)}), "x") == labels


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_text_is_read_under_every_encoding(tmp_path, encoding):
    file = write(tmp_path / "t.parquet", {"x": ["a", None, "b"]}, use_dictionary=False, column_encoding=encoding)
    assert values(open_source(file), "x") == ["a", None, "b"]


@pytest.mark.parametrize(
    ("column", "numbers", "labels", "skipped"),
    [
        (pa.array([True, None, False]), [1, None, 0], ["true", None, "false"], False),
        (pa.array([0.1, np.nan, -np.inf]), [0.1, None, None], ["0.1", None, None], False),
        (pa.array([timedelta(seconds=1.5), None], pa.duration("ms")), [1.5, None], ["1.5", None], False),
        (pa.array([timedelta(seconds=1.5), None], pa.duration("ns")), [1.5, None], ["1.5", None], False),
        (pa.array([date(1970, 1, 2), None]), [86_400, None], ["1970-01-02", None], True),
        (pa.array([90, None], pa.timestamp("s")), [90, None], ["1970-01-01T00:01:30", None], True),
        (pa.array([time(1), None]), [3600, None], ["3600", None], True),
        (pa.array([b"a\xff", None]), [None, None], ["a\\xff", None], True),
        (pa.array([UUID(int=1).bytes, None], pa.uuid()), [None, None], [str(UUID(int=1)), None], True),
        (pa.nulls(2), [None, None], [None, None], False),
    ],
    ids=["bool", "float", "ms", "ns", "date", "timestamp", "time", "binary", "uuid", "null"],
)
def test_other_scalars(source_of, column, numbers, labels, skipped):
    source = source_of({"x": column})
    assert (values(source, "x", "numeric"), values(source, "x", "categorical")) == (numbers, labels)
    assert bool(source.fields["x"].skip) == skipped


def test_float32_stays_float32_and_large_integers_say_that_they_were_rounded(source_of):
    source = source_of({"f": pa.array([1, 2], pa.float32()), "big": [2**60 + 1, None], "small": [2**53, None]})
    batch = source.chunks(None, 10)[0].open()
    assert batch.read("f", "numeric").values.dtype == np.float32
    assert (batch.read("big", "numeric").rounded, batch.read("small", "numeric").rounded) == (True, False)
    assert values(source, "big", "categorical") == [str(2**60 + 1), None]


def test_struct_fields_go_by_dotted_name(source_of):
    rows = [{"a": 1, "tags": ["x"], "in": {"b": "p"}}, None, {"a": None, "tags": [], "in": {"b": "q"}}]
    source = source_of({"s": rows, "flat.name": [7, 8, 9]})
    assert list(source.fields) == ["s.a", "s.tags", "s.in.b", "flat.name"]
    assert [values(source, name) for name in ("s.a", "s.in.b", "flat.name")] == [
        [1, None, None],
        ["p", None, "q"],
        [7, 8, 9],
    ]
    assert "no distance" in source.fields["s.tags"].skip


def test_two_columns_of_one_name_are_skipped_and_not_confused(source_of):
    assert source_of({"s": [{"a": 1}], "s.a": [2]}).fields["s.a"].kinds == ()


@pytest.mark.parametrize(
    "arrow_type", [pa.list_(pa.float32()), pa.large_list(pa.float64()), pa.list_(pa.float16(), 2)], ids=str
)
def test_lists_of_floats_are_vectors(source_of, arrow_type):
    source = source_of({"v": pa.array([[1.0, 2.0], [3.0, None], [5.0, 6.0]], arrow_type)})
    assert (source.fields["v"].type, source.fields["v"].skip) == ("vector of 2", None)
    assert values(source, "v") == [[1, 2], None, [5, 6]]


def test_a_stray_length_is_missing_and_ragged_lists_are_skipped(source_of):
    rows = [[1.0, 2.0]] * 20 + [None, [], [1.0, 2.0, 3.0], [4.0, 5.0]]
    source = source_of({"v": rows, "ragged": [[0.5] * (1 + row % 3) for row in range(24)]})
    assert values(source, "v")[19:] == [[1, 2], None, None, None, [4, 5]]
    assert "unequal length" in source.fields["ragged"].skip


def test_identifiers_are_known_by_name():
    names = ["id", "user_id", "userId", "Order ID", "row_uuid", "paid", "grid", "VALID", "idle"]
    fields = open_source({name: [1] for name in names}).fields
    assert [name for name in names if fields[name].skip] == names[:5]


@pytest.mark.parametrize("stored", [False, True])
def test_pandas_types_and_index(tmp_path, stored):
    frame = pd.DataFrame(
        {
            "int": pd.array([1, None, 3], "Int16"),
            "float": pd.array([1.5, None, 3], "Float32"),
            "flag": pd.array([True, None, False], "boolean"),
            "text": pd.array(["a", None, "b"], "string"),
            "category": pd.Categorical(["a", None, "b"], ["z", "b", "a"]),
            "coded": pd.Categorical([5, None, 7]),
        },
        index=pd.MultiIndex.from_arrays([[9, 4, 7], [1, 2, 3]], names=[None, "row"]),
    )
    frame.to_parquet(tmp_path / "t.parquet")
    source = open_source(tmp_path / "t.parquet" if stored else frame)
    assert {name: values(source, name) for name, field in source.fields.items() if not field.skip} == {
        "int": [1, None, 3],
        "float": [1.5, None, 3],
        "flag": ["true", None, "false"],
        "text": ["a", None, "b"],
        "category": ["a", None, "b"],
        "coded": [5, None, 7],
    }


def test_a_frames_odd_column_costs_only_itself():
    frame = pd.DataFrame({0: [1.0, 2.0], "mixed": [1, {"a"}], "sparse": pd.arrays.SparseArray([0, 3])})
    source = open_source(frame.assign(bin=pd.cut([1, 7], [0, 5, 10])))
    assert values(source, "bin") == ["(0, 5]", "(5, 10]"]
    assert (values(source, "0"), values(source, "sparse")) == ([1, 2], [0, 3])
    assert "mixed" in source.fields["mixed"].skip
    with pytest.raises(driftmon.ConfigError, match="Pass a path"):
        open_source([1, 2])


def compared(reference, live, **settings):
    """Beside a steady column, which must be scored whatever happens to `x`."""
    sides = [{"steady": np.arange(len(next(iter(side.values())))) % 10} | side for side in (reference, live)]
    result = driftmon.compare(*map(pa.table, sides), **settings)
    assert check_of(result, "distribution", "steady").distance == 0
    return result


NUMBERS = np.arange(200) % 50


@pytest.mark.parametrize("live", [{"x": NUMBERS.astype(str)}, {"y": NUMBERS}], ids=["retyped", "gone"])
def test_a_retyped_or_vanished_column_is_a_critical_schema_check(live):
    assert check_of(compared({"x": NUMBERS}, live), "schema", "x").status == "critical"


def test_vectors_of_another_width_are_a_critical_schema_check():
    reference, live = ({"x": list(np.random.default_rng(0).normal(size=(200, width)))} for width in (4, 6))
    assert check_of(compared(reference, live), "schema", "x").status == "critical"


def test_a_new_column_is_reported_and_does_not_alarm():
    result = compared({"x": NUMBERS}, {"x": NUMBERS, "y": NUMBERS})
    assert (result.status, [item.feature for item in result.skipped]) == ("ok", ["y"])


def test_null_nan_and_infinity_are_missing_for_their_column_only():
    live = [None, np.nan, np.inf, -np.inf] * 25 + list(NUMBERS[:100] + 2.0)
    result = compared({"x": NUMBERS}, {"x": live})
    assert check_of(result, "missing", "x").score == pytest.approx(0.5)
    assert check_of(result, "distribution", "x").distance == pytest.approx(2)


@pytest.mark.parametrize("nothing", [pa.nulls(200), pa.nulls(200, pa.float64())], ids=["untyped", "typed"])
@pytest.mark.parametrize("side", [0, 1])
def test_an_all_null_side_has_no_distance_and_alarms(nothing, side):
    sides = [{"x": NUMBERS}, {"x": NUMBERS}]
    sides[side] = {"x": nothing}
    result = compared(*sides)
    drift = check_of(result, "distribution", "x")
    assert (drift.status, drift.score, bool(drift.reason)) == ("no_data", None, True)
    kind, status = (("coverage", "warning"), ("missing", "critical"))[side]  # a column that fills is not broken
    assert check_of(result, kind, "x").status == status


@pytest.mark.parametrize(
    ("reference", "live", "distance", "status"),
    [
        ([7] * 200, [7.0] * 200, 0, "ok"),
        ([7] * 200, [8] * 200, 1, "critical"),
        (["a", "b"] * 100, ["a", "new"] * 100, 0.5, "critical"),
        ([True, False] * 100, [True] * 200, 0.5, "critical"),
        (NUMBERS * 2**54, NUMBERS * 2**54 + 2**60, 2**60, "critical"),
    ],
    ids=["constant", "changed constant", "unseen label", "flag", "past 2^53"],
)
def test_edge_values_have_the_right_distance(reference, live, distance, status):
    drift = check_of(compared({"x": reference}, {"x": live}), "distribution", "x")
    assert (drift.distance, drift.status) == (pytest.approx(distance), status)


def test_values_near_the_float_limit_get_a_distance_or_a_reason():
    drift = check_of(compared({"x": NUMBERS * 1e306}, {"x": NUMBERS * 1e306 + 5e307}), "distribution", "x")
    assert drift.distance == pytest.approx(5e307) if drift.status != "no_data" else "largest float" in drift.reason


def test_integers_too_close_for_a_float_state_their_rounding():
    drift = check_of(compared({"x": NUMBERS + 2**62}, {"x": NUMBERS + 2**62 + 20}), "distribution", "x")
    assert "2^53" in drift.reason


def test_labels_that_never_repeat_do_not_alarm():
    reference, live = ({"x": pa.array(np.arange(start, start + 100_000)).cast(pa.string())} for start in (0, 100_000))
    assert compared(reference, live).status == "ok"


def test_odd_names_are_scored_under_their_own_spelling(tmp_path):
    names = ["a b", "a.b", "x[0]", "x0", "*", "q\"'", "two\nlines", "цена", ""]
    random = np.random.default_rng(0)
    sides = [{name: random.normal(size=60) for name in names} for _ in range(2)]
    files = [write(tmp_path / f"{index}.parquet", side) for index, side in enumerate(sides)]
    result = driftmon.compare(*files, features=names)
    for name in names:
        expected = wasserstein_distance(sides[0][name], sides[1][name])
        assert check_of(result, "distribution", name).distance == pytest.approx(expected)
