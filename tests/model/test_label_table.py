"""A table of labels is read only where its statistics leave room for the wanted keys."""

import numpy as np
import pandas as pd
import pytest

from driftmon.performance.labels import LabelTable
from driftmon.sources import Chunk, open_source

IDS = pd.Series(np.arange(1000))
SPELLINGS = {
    "number": lambda ids: ids,
    "text": lambda ids: ids.map("k{:04}".format),
    "long text": lambda ids: ids.map("k{:04}".format) + "z" * 200,
}


@pytest.fixture
def join(tmp_path, monkeypatch):
    """Write labels in groups of 100 rows, and join each batch of keys. Returns the labels and the rows read."""

    def joined(stored, *batches):
        pd.DataFrame({"id": stored, "label": np.arange(len(stored))}).to_parquet(tmp_path / "l", row_group_size=100)
        table, read, opening = LabelTable(open_source(str(tmp_path / "l")), "id", "label", False), [], Chunk.open
        opened = [open_source(pd.DataFrame({"id": keys})).chunks(None, 1000)[0].open() for keys in batches]
        monkeypatch.setattr(Chunk, "open", lambda chunk, names: read.append(chunk.rows) or opening(chunk, names))
        return np.concatenate([table.join(batch).labels.values for batch in opened]), sum(read)

    return joined


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_only_the_row_groups_with_the_keys_are_read_and_only_once(join, spell):
    labels, read = join(spell(IDS), spell(IDS[299:401]), spell(IDS[350:360]))
    assert (labels.tolist(), read) == ([*range(299, 401), *range(350, 360)], 300)


def test_a_key_that_another_row_group_contradicts_has_no_label(join):
    labels, read = join(IDS.replace(950, 5), IDS[4:6])
    assert (labels[0], np.isnan(labels[1]), read) == (4, True, 200)


def test_keys_whose_labels_have_not_come_are_unmatched(join):
    labels, read = join(IDS, IDS + 1000)
    assert (np.isnan(labels).all(), read) == (True, 100)


def test_numbers_find_their_spellings_although_those_sort_otherwise(join):
    assert join(IDS.astype(str), IDS[95:105])[0].tolist() == [*range(95, 105)]


def test_batches_that_go_back_and_forth_read_the_table_at_most_twice(join):
    labels, read = join(IDS, *[IDS[:300], IDS[700:]] * 10)
    assert labels.tolist() == [*range(300), *range(700, 1000)] * 10
    assert read <= 2 * len(IDS)
