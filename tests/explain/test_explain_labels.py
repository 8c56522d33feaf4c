import json
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftmon.explain import explain_labels
from driftmon.summaries.counts import Counts


def explain(reference, live):
    return explain_labels(Counts(reference), Counts(live), plot=True)


@pytest.mark.parametrize(
    ("live", "sentence"),
    [
        ({"EWR": 22, "JFK": 30, "LGA": 30, "SWF": 18}, "18% of rows moved from EWR to a new label, SWF"),
        ({"EWR": 40, "JFK": 10, "LGA": 50}, "20% of rows moved from JFK to LGA"),
        ({"EWR": 20, "JFK": 15, "LGA": 15, "": 50}, "50% of rows moved to a new label, ''"),
        ({"EWR ": 40, "JFK": 30, "LGA": 30}, "40% of rows moved from EWR to a new label, 'EWR '"),
        (
            {"EWR": 60, "JFK": 18, "LGA": 22},
            "20% of rows moved: EWR rose from 40% to 60% and JFK fell from 30% to 18%",
        ),
        ({"EWR": 4, "JFK": 3, "LGA": 3}, "no visible change"),
    ],
)
def test_sentences(live, sentence):
    assert explain({"EWR": 400, "JFK": 300, "LGA": 300}, live).sentence == sentence


def test_the_share_that_moved_is_the_whole_of_it_when_labels_are_pooled():
    reference = {f"old{n}": 100 for n in range(50)}
    many = explain(reference, {f"new{n}": 100 for n in range(50)})
    assert many.sentence.startswith("100% of rows moved")
    assert "rare new labels" not in many.plot["labels"]
    most = explain(reference, {"one": 60} | {f"new{n}": 1 for n in range(40)})
    assert most.sentence == "100% of rows moved, 60% of them to a new label, one"


def test_labels_that_change_case_are_paired_with_their_old_spelling():
    reference = {"JFK": 500, "LGA": 300, "EWR": 200}
    found = explain(reference, {"jfk": 200, "lga": 300, "ewr": 500})
    assert found.sentence == "100% of rows moved as labels changed their case or spacing, such as from EWR to ewr"
    flows = [tuple(flow.values()) for flow in found.details["flows"]]
    assert flows == [("EWR", "ewr", 0.5), ("LGA", "lga", 0.3), ("JFK", "jfk", 0.2)]


def test_labels_with_a_long_common_start_and_end_are_shown_whole():
    old, new = (f"{'a' * 45}{middle}{'z' * 45}" for middle in "12")
    assert explain({old: 100}, {new: 100}).sentence == f"100% of rows moved from {old} to a new label, {new}"


def test_flows_carry_the_losses_to_the_gains():
    flows = explain({"a": 50, "b": 30, "c": 20}, {"a": 20, "b": 20, "c": 45, "d": 15}).details["flows"]
    assert [tuple(flow.values()) for flow in flows] == [("a", "c", 0.25), ("b", "d", 0.1), ("a", "d", 0.05)]


def test_rare_labels_are_pooled_and_never_named():
    reference = {"none": 500} | {f"old{n}@example.com": 1 for n in range(500)}
    account = explain(reference, {"none": 500, "regular@example.com": 9} | {f"{n}@example.com": 1 for n in range(491)})
    assert "example" not in json.dumps(asdict(account))
    assert account.sentence == "50% of rows moved to rare new labels"
    assert account.plot["labels"] == ["none", "other labels", "rare new labels"]
    assert account.plot["live"] == [0.5, 0, 0.5]


counts = st.dictionaries(st.text(max_size=2), st.integers(1, 500), min_size=1, max_size=40)


@pytest.mark.filterwarnings("error")
@settings(max_examples=100, derandomize=True, deadline=None)
@given(counts, counts)
def test_any_counts_give_one_small_account_in_any_order(reference, live):
    account = explain(reference, live)
    assert account == explain(dict(reversed(reference.items())), dict(reversed(live.items())))
    assert len(json.dumps(asdict(account), allow_nan=False)) < 3000
    assert sum(account.plot["live"]) == pytest.approx(1, abs=1e-3)
