"""A summarised table as one Parquet file: the format of stored references and of shards. It holds data, never code.

Each row is one piece: a cell's values or labels, a column's sampled rows, or the sampled rows' tags. The rest is JSON
in the file's metadata.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from driftmon.columns import Column, Labels, Numbers, Vectors
from driftmon.errors import DataError
from driftmon.labels import shorten
from driftmon.summaries.cells import Cell, Layout, Size, Tags
from driftmon.summaries.counts import Counts
from driftmon.summaries.hashing import RowSketch, RowSketches
from driftmon.summaries.profile import ColumnProfile, Profile, Summarised, Summary
from driftmon.summaries.values import Values

FORMAT = 2  # in 1, rare labels stood under their own names
PIECE = "driftmon_piece"
SCHEMA = pa.schema(
    {
        PIECE: pa.string(),
        "column": pa.string(),
        "period": pa.int32(),
        "segment": pa.string(),
        "facts": pa.string(),  # JSON
        "values": pa.large_list(pa.float64()),
        "singles": pa.large_list(pa.float32()),
        "weights": pa.large_list(pa.float64()),
        "integers": pa.large_list(pa.int64()),
        "labels": pa.large_list(pa.large_string()),
    }
)


def encode_table(summarised: Summarised, about: Mapping[str, Any]) -> bytes:
    """Return the Parquet file's bytes. `about` is any JSON that should be stored with the summaries."""
    profile = summarised.profile
    header = json.dumps(
        {"format": FORMAT, "layout": asdict(profile.layout), "absences": profile.absences, "about": about}
    )
    table = pa.Table.from_pylist(list(_pieces(summarised)), SCHEMA.with_metadata({"driftmon": header}))
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", use_dictionary=False, write_page_checksum=True)
    return bytes(sink.getvalue())


def decode_table(data: bytes, where: str) -> tuple[Summarised, Any]:
    """Return the summaries in a file's bytes, and the JSON stored with them. `where` names the file in errors."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        header = json.loads((file.schema_arrow.metadata or {})[b"driftmon"])
        table = file.read(use_threads=False)
    except pa.ArrowException, OSError, KeyError, ValueError:
        raise DataError(f"{where} is damaged, or is not a file that driftmon wrote. Write it again.") from None
    if header["format"] > FORMAT:
        raise DataError(f"{where} has format {header['format']}, which a newer release wrote. Upgrade driftmon.")
    sizes, samples, time_bins, iccs = {}, {}, {}, {}
    hashes: dict[int, dict[str, Any]] = {}
    segment_counts: dict[int, Any] = {}
    cells: dict[str, dict[Cell, Summary]] = {}
    tags: dict[str, Any] = {}
    for scalars in zip(*table.columns, strict=True):
        row = dict(zip(table.column_names, map(_value, scalars), strict=True))
        piece, cell, facts = row[PIECE], Cell(row["period"], row["segment"]), json.loads(row["facts"] or "{}")
        if piece == "size":
            units = None if row["integers"] is None else row["integers"].view(np.uint64)
            sizes[cell] = Size(**facts, units=units, unit_masses=row["weights"])
        elif piece == "segments":
            segment_counts[cell.period] = _summary(row, facts)
        elif piece == "cell":
            cells.setdefault(row["column"], {})[cell] = _summary(row, facts)
        elif piece == "time_bins":
            time_bins[cell.period] = row["weights"]
        elif piece == "row_hashes":
            sketch = RowSketch(row["integers"].view(np.uint64), row["weights"].astype(np.int64))
            hashes.setdefault(cell.period, {}).update({row["column"]: sketch}, **facts)
        elif piece == "sample":
            samples[row["column"]] = _column(row, facts)
        elif piece == "icc":
            iccs[row["column"]] = facts["icc"]
        else:
            tags[row["column"]] = row["integers"] if row["labels"] is None else _column(row, facts)
    kept = header["layout"]
    slots = None if kept["slots"] is None else tuple(kept["slots"])
    layout = Layout(kept["pooled"], tuple(map(tuple, kept["bounds"])), slots, tuple(kept["segments"]))
    sample = Tags(
        tags["windows"].astype(np.int16),
        tags.get("segments"),
        tags["units"].view(np.uint64) if "units" in tags else None,
        tags.get("bins"),
        tags.get("offsets"),
    )
    columns = {name: ColumnProfile(cells.get(name, {}), sampled, iccs.get(name)) for name, sampled in samples.items()}
    profile = Profile(layout, sizes, segment_counts, sample, header["absences"], time_bins)
    return Summarised(profile, columns, {period: RowSketches(**own) for period, own in hashes.items()}), header["about"]


def _pieces(summarised: Summarised) -> Iterator[dict[str, Any]]:
    profile = summarised.profile
    for cell, size in profile.sizes.items():
        facts = json.dumps({"rows": size.rows, "mass": size.mass, "squares": size.squares})
        units = None if size.units is None else size.units.view(np.int64)
        yield {PIECE: "size", **cell._asdict(), "facts": facts, "integers": units, "weights": size.unit_masses}
    for period, counts in profile.segment_counts.items():
        yield {PIECE: "segments", "period": period, **_summary_fields(counts)}
    tags = profile.sample
    yield {PIECE: "tags", "column": "windows", "integers": tags.windows.astype(np.int64)}
    if tags.segments:
        yield {PIECE: "tags", "column": "segments", **_column_fields(tags.segments)}
    if tags.units is not None:
        yield {PIECE: "tags", "column": "units", "integers": tags.units.view(np.int64)}
    if tags.bins is not None:
        yield {PIECE: "tags", "column": "bins", "integers": tags.bins.astype(np.int64)}
    if tags.offsets is not None:
        yield {PIECE: "tags", "column": "offsets", "integers": tags.offsets}
    for period, rows in profile.time_bins.items():
        yield {PIECE: "time_bins", "period": period, "weights": rows}
    for period, sketches in summarised.sketches.items():
        facts = json.dumps({"checksum": sketches.checksum})
        for name, sketch in (("untimed", sketches.untimed), ("timed", sketches.timed)):
            hashes, repeats = sketch.hashes.view(np.int64), sketch.counts.astype(np.float64)
            yield {
                PIECE: "row_hashes",
                "column": name,
                "period": period,
                "facts": facts,
                "integers": hashes,
                "weights": repeats,
            }
    for name, column in summarised.columns.items():
        yield {PIECE: "sample", "column": name, **_column_fields(column.sample)}
        if column.icc is not None:
            yield {PIECE: "icc", "column": name, "facts": json.dumps({"icc": column.icc})}
        for cell, summary in column.cells.items():
            yield {PIECE: "cell", "column": name, **cell._asdict(), **_summary_fields(summary)}


def _summary_fields(summary: Summary) -> dict[str, Any]:
    if isinstance(summary, Counts):
        return {"labels": list(summary.by_label), "weights": summary.masses}
    return {"values": summary.sorted, "weights": summary.weights, "facts": json.dumps({"error": summary.error})}


def _summary(row: Mapping[str, Any], facts: Mapping[str, Any]) -> Summary:
    if row["labels"] is not None:
        return Counts(dict(zip(map(shorten, row["labels"]), row["weights"].tolist(), strict=True)))
    return Values(row["values"], row["weights"], facts["error"])


def _column_fields(column: Column) -> dict[str, Any]:
    if isinstance(column, Labels):
        return {"labels": list(column.names), "integers": column.codes.astype(np.int64)}
    facts = {"rounded": column.rounded} if isinstance(column, Numbers) else {"shape": column.values.shape}
    return {
        "singles" if column.values.dtype == np.float32 else "values": column.values.ravel(),
        "facts": json.dumps(facts),
    }


def _column(row: Mapping[str, Any], facts: Mapping[str, Any]) -> Column:
    if row["labels"] is not None:
        return Labels(row["integers"], list(map(shorten, row["labels"])))
    values = row["singles"] if row["values"] is None else row["values"]
    return Vectors(values.reshape(facts["shape"])) if "shape" in facts else Numbers(values, facts["rounded"])


def _value(scalar: Any) -> Any:
    numeric = scalar.is_valid and pa.types.is_large_list(scalar.type) and scalar.type.value_type != pa.large_string()
    return np.from_dlpack(scalar.values) if numeric else scalar.as_py()  # to_numpy() would import pandas
