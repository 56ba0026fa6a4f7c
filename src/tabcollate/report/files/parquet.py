"""Reads a Parquet file, or a folder of them."""

from __future__ import annotations

from pathlib import Path

import pyarrow as pa

from tabcollate.errors import CollateError
from tabcollate.report.files.progress import progress_bar

_BATCH_ROWS = 16_384


def read_parquet(path: Path, rows: int | None, progress: bool) -> pa.Table:
    import pyarrow.dataset  # which imports pandas

    dataset = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    if not dataset.files:
        raise CollateError("the folder holds no Parquet files. Give the path of a file.")
    total = dataset.count_rows() if rows is None else min(rows, dataset.count_rows())
    batches, count = [], 0
    with progress_bar(total, " rows", progress) as bar:
        for batch in dataset.to_batches(batch_size=_BATCH_ROWS, use_threads=False):
            batches.append(batch)
            count += len(batch)
            bar.update(len(batch))
            if rows is not None and count >= rows:
                break
    return pa.Table.from_batches(batches, dataset.schema)
