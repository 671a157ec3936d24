"""With a key, whatever happens to a source's files or tables, each row counts once."""

import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from drift_monitor.daemon.validation import validate
from tests.sites import Site, csv, rows

ALL = rows(5000).assign(request=np.arange(5000) + 2**60)
NUMBERS = st.integers(0, 100)
SUFFIXES = st.sampled_from(["csv", "parquet"])


class Files(RuleBasedStateMachine):
    """``files`` is what each file holds, and ``shown`` the rows that any tick has found there."""

    def __init__(self, site):
        super().__init__()
        self.site, self.files, self.shown = site, {}, set()
        self.names, self.unused = itertools.count(), iter(ALL.index)
        site.configure({"files": "incoming", "settle": "0.001s"}, key="request")
        self.worker = site.worker()

    def pick(self, number):
        return sorted(self.files)[number % len(self.files)]

    def fresh(self, size):
        return list(itertools.islice(self.unused, size))

    def new_name(self, suffix):
        return f"{next(self.names)}.{suffix.rpartition('.')[2]}"

    def put(self, name, held):
        self.files[name] = held
        self.site.write(name, ALL.loc[held])

    @initialize(suffix=SUFFIXES)
    def begin(self, suffix):
        self.create(suffix, 20)
        self.tick(restart=False)

    @rule(suffix=SUFFIXES, size=st.integers(1, 30))
    def create(self, suffix, size):
        self.put(self.new_name(suffix), self.fresh(size))

    @precondition(lambda self: self.files)
    @rule(
        steps=st.lists(
            st.tuples(
                st.sampled_from(
                    [
                        "append",
                        "rewrite",
                        "compact",
                        "rotate",
                        "rename",
                        "copy",
                        "truncate",
                        "delete",
                    ]
                ),
                NUMBERS,
            ),
            min_size=1,
            max_size=4,
        ),
        restart=st.booleans(),
    )
    def change(self, steps, restart):
        for step, number in steps:
            if self.files:
                getattr(self, step)(self.pick(number), number)
        self.tick(restart)

    def append(self, name, number):
        new = self.fresh(number % 20 + 1)
        if name.endswith("csv"):
            self.files[name] = self.files[name] + new
            self.site.write(name, csv(ALL.loc[new], header=False), "ab")
        else:
            self.put(name, self.files[name] + new)

    def rewrite(self, name, number):
        held = self.files[name] + self.fresh(number % 5)
        self.put(name, np.random.default_rng(number).permutation(held).tolist())

    def compact(self, name, _):
        held = [row for name in list(self.files) for row in self.delete(name, 0)]
        self.put(self.new_name("parquet"), held)

    def rotate(self, name, number):
        self.append(name, number)
        self.rename(name, number)
        self.put(name, self.fresh(number % 10 + 1))

    def rename(self, name, _):
        self.files[other := self.new_name(name)] = self.files.pop(name)
        (self.site.incoming / name).rename(self.site.incoming / other)

    def copy(self, name, _):
        self.files[other := self.new_name(name)] = self.files[name]
        shutil.copy2(self.site.incoming / name, self.site.incoming / other)

    def truncate(self, name, number):
        self.put(name, self.files[name][: number % (len(self.files[name]) + 1)])

    def delete(self, name, _):
        (self.site.incoming / name).unlink()
        return self.files.pop(name)

    def tick(self, restart):
        self.worker = self.site.worker() if restart else self.worker
        assert self.worker.tick() == []
        self.shown.update(*self.files.values())
        self.site.assert_counted(ALL.loc[sorted(self.shown)])


def test_the_count_and_omega_are_those_of_the_true_rows(tmp_path, store_uri, house_baseline):
    numbers = itertools.count()

    def machine():
        (folder := tmp_path / f"site{next(numbers)}").mkdir()
        return Files(Site(folder, store_uri, house_baseline, folder.name))

    run_state_machine_as_test(machine, settings=settings(max_examples=6, stateful_step_count=8))


def test_a_monitor_takes_a_key_without_counting_a_file_again(site):
    site.write("old.csv", ALL[:100])
    assert site.clean_tick() == [100]
    site.configure(key="request")
    assert site.clean_tick() == []
    site.write("old.csv", csv(ALL[100:150], header=False), "ab")
    site.write("new.parquet", ALL[120:200])
    assert sum(site.clean_tick()) == 100
    site.assert_counted(ALL[:200])


def test_a_file_that_lacked_the_key_is_tried_again_with_another(site):
    site.write("a.csv", ALL[:100].assign(at="2026-03-01"))
    site.configure(key="id", time="at")
    assert [trial.subject for trial in validate(site.config) if not trial.ok] == ["source"]
    assert site.tick() == []
    assert "which is the monitor's key" in site.failures[0].message
    site.configure(key="area")
    assert [trial.subject for trial in validate(site.config) if not trial.ok] == ["baseline"]
    site.configure(key="request", keep_rows="30d")
    assert all(trial.ok for trial in validate(site.config))
    assert site.clean_tick() == [100]
    assert site.results[0].timestamp.startswith("2026-03-01")


def test_periods_that_are_exported_again_count_once(site):
    frame = ALL[:300].assign(at=pd.date_range("2026-03-01", periods=300, freq="15min"))
    site.configure({"files": "incoming", "split": {"column": "at"}}, key="request", time="at")
    site.write("export.csv", frame[:150])
    assert site.clean_tick() == [96, 54]
    site.write("export.csv", frame[::-1])
    assert site.clean_tick() == [42, 96, 12]
    site.assert_counted(frame)


@pytest.mark.parametrize("first", [0, 1000], ids=["cursor starts again", "cursor goes on"])
def test_a_reloaded_table_counts_once(site, tmp_path, first):
    url = f"sqlite:///{tmp_path}/rows.db"
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    site.configure({"sql": url, "table": "requests", "cursor": "n"}, key="request")
    ALL[:100].assign(n=range(100)).to_sql("requests", engine, index=False)
    assert site.clean_tick() == [100]
    reloaded = ALL[:130][::-1].assign(n=range(first, first + 130))
    reloaded.to_sql("requests", engine, index=False, if_exists="replace")
    assert site.clean_tick() == [30]
    site.assert_counted(ALL[:130])
