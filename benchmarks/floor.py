"""The least that any tool must do: read some Parquet folders, and sort each column or count its labels."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def summarise(column):
    if pa.types.is_dictionary(column.type):
        return np.bincount(np.from_dlpack(column.unify_dictionaries().combine_chunks().indices)).size
    return np.sort(np.from_dlpack(column.drop_null().combine_chunks())).size  # `to_numpy` would import pandas


with ThreadPoolExecutor(os.cpu_count()) as pool:
    for folder in sys.argv[1:]:
        files = sorted(Path(folder).iterdir())
        texts = [field.name for field in pq.read_schema(files[0]) if pa.types.is_string(field.type)]
        tables = pool.map(lambda file, texts=texts: pq.ParquetFile(file, read_dictionary=texts).read(), files)
        list(pool.map(summarise, pa.concat_tables(tables).columns))
