"""Monitors that a release left part of the way through their sources, for later ones to carry on.

    python -m tests.sources.positions 0.1 FOLDER

runs the release whose source is in FOLDER, and writes tests/data/positions/0.1. Once that version
is released, its folder must never change.

The release runs this file too, so it uses the command line and the public names alone. A position
holds its file's path and time, so the files lie at memory:// URLs and have fixed times.
"""

import contextlib
import io
import os
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from unittest import mock

import pandas as pd
import yaml
from fsspec.implementations.memory import MemoryFile, MemoryFileSystem

import drift_monitor as dm
from drift_monitor.cli.app import invoke

FOLDER = Path(__file__).parent.parent / "data" / "positions"
ROWS, EARLY = 120, 100
THEN, LATER = datetime(2026, 4, 1, tzinfo=UTC), datetime(2026, 4, 2, tzinfo=UTC)
SPLIT = {"split": {"column": "time"}}
SQL = {"sql": "sqlite:///rows.db", "table": "requests", "cursor": "time"}


@dataclass(frozen=True)
class Case:
    """A source that the release found with `EARLY` rows, and that has `ROWS` rows later."""

    #: The rows that the release counted.
    counted: int = EARLY
    file: str = "log.csv"
    settings: dict = field(default_factory=dict)
    #: Bytes that the file lacked at its end.
    lacking: int = 0
    #: The release was stopped after this many batches.
    stopped_after: int | None = None
    labels: bool = False
    by_hand: bool = False
    bad: bool = False


#: Each is a monitor of that name. Days have 40 rows. Without 4 bytes, a last line is still a row.
CASES = {
    "grown-csv": Case(),
    "grown-parquet": Case(file="all.parquet"),
    "torn-number": Case(lacking=4),
    "torn-line-of-a-young-file": Case(99, settings={"settle": "5000w"}, lacking=40),
    "torn-number-in-a-split": Case(settings=SPLIT, lacking=4),
    "stopped-csv-split": Case(40, settings=SPLIT, stopped_after=1),
    "stopped-torn-split": Case(80, settings=SPLIT, lacking=4, stopped_after=2),
    "stopped-parquet-split": Case(80, "all.parquet", SPLIT, stopped_after=2),
    "labels": Case(labels=True),
    "csv-by-hand": Case(by_hand=True),
    "parquet-by-hand": Case(file="all.parquet", by_hand=True),
    "refused": Case(0, settings={"read": {"delimiter": ","}, **SPLIT}, bad=True),
    "sql-ties": Case(settings=SQL),
    "stopped-sql-split": Case(40, settings=SQL | SPLIT, stopped_after=1),
}


def content(case, frame):
    """Return the bytes of a case's file."""
    if case.file.endswith(".parquet"):
        return frame.to_parquet()
    return frame.to_csv(index=False, lineterminator="\n").encode()


def url(name):
    return f"memory://{name}/{CASES[name].file}"


def insert(folder, frame):
    """Add rows to the table of the SQL cases, which has no key."""
    with contextlib.closing(sqlite3.connect(folder / "rows.db")) as database, database:
        frame.to_sql("requests", database, index=False, if_exists="append")


@contextlib.contextmanager
def serving(name, data, modified):
    """Put a case's file in its place, and yield a list that grows each time that it is opened."""
    file, opened = MemoryFile(data=data), []
    file.created = modified

    def open_copy(_, path, *__, **___):  # fsspec's own would share one offset among all readers.
        opened.append(path)
        return io.BytesIO(data)

    with (
        mock.patch.dict(MemoryFileSystem.store, {url(name).removeprefix("memory:/"): file}),
        mock.patch.object(MemoryFileSystem, "_open", open_copy),
    ):
        yield opened


def tick(name, folder, uri):
    """Give a case's monitor one tick, and return the exit status."""
    case = CASES[name]
    source = case.settings if "sql" in case.settings else {"files": url(name), **case.settings}
    monitor = {"name": name, "source": source}
    if case.labels:
        monitor |= {"source": {"files": f"memory://{name}/*.none"}, "labels": source}
    path = folder / "monitor.yaml"
    path.write_text(yaml.safe_dump({"tracking_uri": uri, "monitors": [monitor]}))
    return invoke(["run", str(path), "--once"])


def stopping(after):
    """Lose the store after some batches."""
    summarize, batches = dm.Baseline.summarize, count()

    def failing(*arguments):
        if next(batches) == after:
            raise dm.StoreError("The store is gone.")
        return summarize(*arguments)

    return mock.patch.object(dm.Baseline, "summarize", failing)


def live(folder, scratch, uri):
    """Let the release read each source."""
    table = pd.read_parquet(folder / "rows.parquet")
    baseline = dm.fit(table, target="y", features=["a", "b", "city"])
    insert(scratch, table[:EARLY])
    with zipfile.ZipFile(folder / "files.zip") as files:
        for name, case in CASES.items():
            monitor = dm.Monitor(name, uri)
            monitor.set_baseline(baseline)
            with serving(name, files.read(name), THEN), stopping(case.stopped_after):
                if case.by_hand:
                    monitor.ingest(url(name))
                else:
                    assert tick(name, scratch, uri) == (case.stopped_after is not None)


def main(release, source):
    from tests.monitors import rows
    from tests.servers import fresh_store
    from tests.storage.formats import pack_store

    folder = FOLDER / release
    folder.mkdir(parents=True, exist_ok=True)
    # Eight rows share each time, so that one tie has rows on both sides of `EARLY`.
    times = pd.date_range("2026-03-11", periods=ROWS // 8, freq="288min").repeat(8)
    table = rows(1, ROWS).assign(time=times)[["time", "y", "city", "a", "b"]].round({"b": 9})
    table.to_parquet(folder / "rows.parquet", index=False)
    with zipfile.ZipFile(folder / "files.zip", "w", zipfile.ZIP_DEFLATED) as files:
        for name, case in CASES.items():
            data = content(case, table[:EARLY].assign(a="x") if case.bad else table[:EARLY])
            files.writestr(name, data[: len(data) - case.lacking])
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch).resolve() / "store"
        command = [sys.executable, __file__, "--live", folder, scratch, fresh_store(store)]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": source})
        pack_store(store, folder / "store.zip")


if __name__ == "__main__":
    if sys.argv[1] == "--live":
        live(Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])
    else:
        main(*sys.argv[1:])
