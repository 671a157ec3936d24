"""A monitor with a folder, a store and a configuration file, as a user would set one up."""

import os
import sys
import time

import numpy as np
import pandas as pd
import yaml

import drift_monitor as dm
from drift_monitor.service.config import load_config
from drift_monitor.service.worker import Worker
from tests.samples import houses

COMMAND = [sys.executable, "-c", "from drift_monitor.cli import main; main()"]


def rows(count, seed=1):
    return houses(count, seed).drop(columns="price")


def csv(frame, *, header=True):
    return frame.to_csv(index=False, header=header).encode()


def age(path, seconds=3600):
    os.utime(path, (time.time() - seconds,) * 2)


class Site:
    def __init__(self, folder, store_uri, baseline, name="prices"):
        self.folder, self.store_uri, self.baseline, self.name = folder, store_uri, baseline, name
        self.incoming = folder / "incoming"
        self.incoming.mkdir()
        self.path = folder / "monitor.yaml"
        self.monitor = dm.Monitor(name, store_uri)
        self.monitor.set_baseline(baseline)
        self.configure()

    def configure(self, source=None, *, others=(), top=None, **settings):
        monitor = {"name": self.name, "source": source or {"files": "incoming"}, **settings}
        document = {"tracking_uri": self.store_uri, "monitors": [monitor, *others], **(top or {})}
        self.path.write_text(yaml.safe_dump(document))
        self.config = load_config(self.path)

    def worker(self, on_result=None):
        return Worker(self.config.monitors[0], self.config, on_result=on_result)

    def tick(self):
        """Tick with a new worker, as a cron job does. Return the rows of each new batch."""
        self.results = []
        self.failures = self.worker(lambda _, result: self.results.append(result)).tick(wait=True)
        fresh = [result for result in self.results if not result.duplicate]
        return [getattr(result, "batch", result).rows for result in fresh]

    def clean_tick(self):
        sizes = self.tick()
        assert self.failures == []
        return sizes

    def write(self, name, content, mode="wb"):
        path = self.incoming / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content = content.to_parquet() if name.endswith("parquet") else csv(content)
        with path.open(mode) as file:
            file.write(content)
        return path

    def assert_counted(self, *frames):
        """Assert that Ω* is that of one pass over exactly these rows."""
        everything = pd.concat(frames)
        assert self.monitor.status().rows == len(everything)
        expected = self.baseline.production_omega(self.baseline.summarize(everything))
        np.testing.assert_allclose(self.monitor.production_omega(), expected, rtol=1e-9, atol=1e-9)
