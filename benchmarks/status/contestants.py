"""Take each tool through a stream, day by day, and record what it shows and sends."""

import hashlib
import json
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

import drift_monitor as dm
from benchmarks import peers
from benchmarks.status.scoring import Message, Record
from benchmarks.status.streams import PREDICTION
from tests.servers import Webhook, fresh_store

#: The level that each of Apprise's types of message stands for.
LEVELS = {"success": "ok", "info": "info", "warning": "warning", "failure": "alert"}


def monitored(stream):
    """Return the record of a real monitor, with its defaults, on a store of its own."""
    record = Record()
    with tempfile.TemporaryDirectory() as folder, Webhook() as hook:
        monitor = dm.Monitor("stream", fresh_store(folder), alerts=[hook.url])
        monitor.set_baseline(stream.baseline())
        with monitor.deferred():
            for day, time in enumerate(stream.times):
                monitor.ingest(stream.unlabelled(day), batch_id=f"day-{day}", timestamp=time)
                if (due := day - stream.delay) >= 0:
                    monitor.add_labels(stream.labelled[due], batch_id=f"day-{due}")
                monitor.flush()
                record.statuses.append(monitor.status().status)
                for sent in hook.messages[len(record.messages) :]:
                    record.messages.append(Message(day, LEVELS[sent["type"]], sent["title"]))
    return record


def nannyml(streams, cache: Path):
    """Return NannyML's record of each stream, keeping its results in the folder ``cache``.

    It is at alert while the latest day's estimate or the latest labels' MSE is above its upper
    threshold, and it sends a message whenever that changes.
    """
    paths = [_written(stream, cache) for stream in streams]
    if missing := [path for path in paths if not path.with_suffix(".json").exists()]:
        script = Path(__file__).with_name("peer_alerts.py")
        command = [peers.python("nannyml"), "-P", script, *missing]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return [
        _states(stream.delay, **json.loads(path.with_suffix(".json").read_text()))
        for stream, path in zip(streams, paths, strict=True)
    ]


def _written(stream, folder):
    parts = [stream.reference.assign(day=-1, labelled=True)]
    for day, (rows, labelled) in enumerate(zip(stream.days, stream.labelled, strict=True)):
        parts.append(rows.assign(day=day, labelled=rows.index.isin(labelled.index)))
    rows = pd.concat(parts, ignore_index=True)
    rows = rows.rename(columns={stream.target: "y_true", PREDICTION: "y_pred"})
    # The last digits of a prediction depend on the number of threads.
    content = pd.util.hash_pandas_object(rows.round({"y_pred": 4})).to_numpy().tobytes()
    path = folder / f"{hashlib.sha256(content).hexdigest()[:16]}.parquet"
    rows.to_parquet(path)
    return path


def _states(delay, estimated, realised):
    record, before = Record(), "ok"
    for day, high in enumerate(estimated):
        status = "alert" if high or (day >= delay and realised[day - delay]) else "ok"
        if status != before:
            record.messages.append(Message(day, status, f"{before} to {status}"))
        record.statuses.append(before := status)
    return record
