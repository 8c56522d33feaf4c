"""One table of orders, with deletes and an update, as each format's own library or engine writes it."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.transforms import DayTransform
from sqlalchemy import NullPool, create_engine

WRITTEN = Path(__file__).parent / "written"
FIRST_SECOND = 1704067200  # of 2024


def orders(ids=range(800)):
    """200 rows a day. written/write.py builds the same rows in SQL."""
    ids = np.array(ids)
    return pa.table(
        {
            "id": ids,
            "date": np.datetime64("2024-01-01") + (ids // 200).astype("m8[D]"),
            "time": pa.array((FIRST_SECOND + ids * 432) * 10**6, pa.timestamp("us", "UTC")),
            "amount": ids * 7919 % 1000 / 8,
            "city": np.array(["Oslo", "San José", "York"])[ids % 3],
        }
    )


DELETED = [number for number in range(800) if number % 7 == 0]
UPDATED = [number for number in range(600, 800) if number % 5 == 1 and number % 7]


def final_orders():
    """The rows after the deletes and the update."""
    rows = orders([number for number in range(800) if number not in DELETED])
    return rows.set_column(3, "amount", pa.array(rows["amount"].to_numpy() + 100 * np.isin(rows["id"], UPDATED)))


def plain(folder):
    pq.write_to_dataset(final_orders(), folder, ["date"])
    return folder


def delta(folder, **configuration):
    """Version 0 has the even ids, 1 deletes, 2 adds the odd ids, 3 updates and 4 compacts."""
    write_deltalake(folder, orders(range(0, 800, 2)), partition_by=["date"], configuration=configuration)
    DeltaTable(folder).delete("id % 7 = 0")
    write_deltalake(folder, orders([number for number in range(1, 800, 2) if number % 7]), mode="append")
    table = DeltaTable(folder)
    table.update({"amount": "amount + 100"}, predicate="id >= 600 and id % 5 = 1")
    assert table.optimize.compact()["numFilesRemoved"]
    return folder


def delta_by_name(folder):
    return delta(folder, **{"delta.columnMapping.mode": "name"})


def catalog(folder, **properties):
    folder.mkdir(parents=True, exist_ok=True)
    found = SqlCatalog(
        "shop", **{"uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"file://{folder}"} | properties
    )
    # A pooled connection warns when it is collected, in whichever test happens to be running.
    found.close()
    found.engine = create_engine(found.properties["uri"], poolclass=NullPool)
    found.create_namespace_if_not_exists("sales")
    return found


def iceberg_table(folder, rows, **options):
    return catalog(folder.parent).create_table(f"sales.{folder.name}", rows.schema, f"file://{folder}", **options)


def iceberg(folder):
    """Halfway through, `price` is renamed to `amount` in place of a dropped column, and days become partitions."""
    first = orders(range(300))
    first = first.rename_columns({"amount": "price"}).append_column("amount", pa.repeat(-1.0, 300))
    table = iceberg_table(folder, first)
    table.append(first)
    table.update_schema().delete_column("amount").commit()
    table.update_schema().rename_column("price", "amount").commit()
    table.update_spec().add_field("time", DayTransform()).commit()
    table.append(orders(range(300, 800)))
    table.delete(f"id in {tuple(DELETED)}")
    table.overwrite(final_orders().filter(pc.field("id").isin(UPDATED)), f"id in {tuple(UPDATED)}")
    return folder


def written(name):
    return lambda folder: shutil.copytree(WRITTEN / name, folder)


KINDS = {
    "delta": delta,
    "delta_by_name": delta_by_name,
    "iceberg": iceberg,
    **{name: written(name) for name in ("delta_vectors", "delta_mapped", "iceberg_positions", "iceberg_vectors")},
}


def orders_monitor(path, reference=None, **settings):
    """Compares a day with the first three."""
    reference = {"path": str(path), "start": "2024-01-01", "end": "2024-01-04"} | (reference or {})
    sides = {"reference": reference, "live": {"path": str(path)}}
    return {"version": 1, "name": "orders", "time_column": "time", **sides, "min_rows": 50} | settings


def append(path, rows):
    """Commit rows to a table that `delta` or `iceberg` made."""
    if (path / "_delta_log").exists():
        write_deltalake(path, rows, mode="append")
    else:
        load(path).append(rows)


def load(path):
    return catalog(path.parent).load_table(f"sales.{path.name}")


def verdict(result):
    """All that a result says about the rows, whichever files and columns held them."""
    found = result.to_dict()
    return {key: value for key, value in found.items() if key not in ("fingerprints", "skipped")}
