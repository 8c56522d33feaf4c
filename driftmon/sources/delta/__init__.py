"""Delta tables. Their libraries are an extra, so they are imported only once a path is known to be such a table."""

from typing import Any

from driftmon.sources.protocol import Store, Table
from driftmon.sources.snapshots import require


def open_table(data: Any) -> Table | None:
    if not isinstance(data, str):
        return None
    store, root = Store.of(data)
    if store.info(root).type.name != "Directory" or not (files := store.children(f"{root}/_delta_log")):
        return None
    require("delta", f"the Delta table {data}", "deltalake", "pyroaring")
    from driftmon.sources.delta.log import Log
    from driftmon.sources.delta.table import DeltaTable

    log = Log(data, store, root, files)
    return DeltaTable(log, log.newest)
