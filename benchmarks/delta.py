"""Reading a Delta table, beside the same rows in a Parquet file."""

import tempfile
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake

import drift_monitor as dm
from benchmarks.timing import print_table, seconds, shown, synthetic

if __name__ == "__main__":
    baseline = dm.fit(synthetic(100_000, 50, 0), "y")
    rows = pa.Table.from_pandas(synthetic(1_000_000, 50, 1).drop(columns="y"))
    with tempfile.TemporaryDirectory() as folder:
        places = {"Parquet": Path(folder, "rows.parquet"), "Delta": Path(folder, "lake")}
        pq.write_table(rows, places["Parquet"])
        write_deltalake(places["Delta"], rows)
        times = {name: seconds(partial(baseline.check, place)) for name, place in places.items()}
    lines = [(name, shown(t), f"{t / times['Parquet']:.2f}") for name, t in times.items()]
    print_table("`check`, 1,000,000 × 50", ["From", "Time", "Ratio"], lines)
