"""Iceberg tables, by their folder, a metadata file or a catalog's name for them. pyiceberg is an extra."""

from typing import Any

from driftmon.sources.protocol import Store, Table
from driftmon.sources.snapshots import require

_METADATA_SUFFIXES = (".metadata.json", ".metadata.json.gz")


def open_table(data: Any) -> Table | None:
    if not isinstance(data, str):
        return None
    store, path = Store.of(data)
    info = store.info(path)
    listed = store.children(f"{path}/metadata") if info.type.name == "Directory" else [info]
    if not (files := [own for own in listed if own.is_file and own.base_name.endswith(_METADATA_SUFFIXES)]):
        return None
    require("iceberg", f"the Iceberg table {data}", "pyiceberg")
    from driftmon.sources.iceberg.loading import from_files

    return from_files(data, files)


def open_catalog_table(data: Any) -> Table | None:
    if not (isinstance(data, str) and data.startswith("iceberg://")):
        return None
    require("iceberg", "a table in an Iceberg catalog", "pyiceberg")
    from driftmon.sources.iceberg.loading import from_catalog

    return from_catalog(data)
