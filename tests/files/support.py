"""One table, saved in parts in each format."""

import json

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq

IDS = [2**53 + 1 + n for n in range(10)]
TABLE = pa.table({"id": IDS, "x": [str([0.5] * (n % 3)) for n in range(10)]})
HALVES = [TABLE[:6], TABLE[6:]]
WRITERS = {
    "parquet": pq.write_table,
    "csv": pyarrow.csv.write_csv,
    "jsonl": lambda table, path: path.write_text("\n".join(map(json.dumps, table.to_pylist()))),
}


def saved(folder, suffix, tables=HALVES):
    for number, table in enumerate(tables):
        WRITERS[suffix](table, folder / f"{number}.{suffix}")
    return folder
