"""One table becomes a batch for each day or hour."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from drift_monitor.tables.periods import Periods
from tests.sites import csv, rows

FRAME = rows(120)
FRAME.insert(0, "time", pd.date_range("2026-03-11", periods=120, freq="36min"))
DAYS = ["2026-03-11T00:00:00+00:00", "2026-03-12T00:00:00+00:00", "2026-03-13T00:00:00+00:00"]


@pytest.fixture
def site(site):
    site.configure({"files": "incoming", "split": {"column": "time"}})
    return site


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("all.parquet", FRAME.sample(frac=1, random_state=0)),
        (
            "all.csv",
            b"Title\n" + FRAME.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y").encode(),
        ),
    ],
    ids=["unsorted Parquet", "European CSV"],
)
def test_each_day_is_a_batch_with_its_own_time(site, name, content):
    site.write(name, content)
    assert site.clean_tick() == [40, 40, 40]
    assert [result.timestamp for result in site.results] == DAYS
    assert site.clean_tick() == []
    site.assert_counted(FRAME)


def test_days_are_those_of_the_configured_time_zone(site):
    source = {"files": "incoming", "split": {"column": "time"}}
    site.configure(source, top={"timezone": "Asia/Tokyo"})
    site.write("all.parquet", FRAME.assign(time=FRAME.time.dt.tz_localize("UTC")))
    assert site.clean_tick() == [25, 40, 40, 15]
    assert site.results[1].timestamp == "2026-03-11T15:00:00+00:00"


def test_rows_without_a_time_are_a_batch_of_their_own(site):
    site.write("all.csv", FRAME.assign(time=FRAME.time.where(FRAME.index >= 5)))
    assert site.clean_tick() == [5, 35, 40, 40]


@pytest.mark.parametrize("name", ["all.csv", "all.parquet"])
def test_an_interrupted_split_goes_on_although_the_file_has_grown(site, name):
    site.write(name, FRAME[:100])
    worker = site.worker(lambda *_: setattr(worker, "stopping", True))
    worker.tick()
    assert site.monitor.status().batches == 1
    late = rows(7, 9).assign(time=FRAME.time[0])
    site.write(name, pd.concat([FRAME, late], ignore_index=True))
    assert site.clean_tick() == [40, 20, 7, 20]
    site.assert_counted(FRAME, late)


def test_a_number_that_was_cut_short_is_put_right(site):
    site.write("all.csv", csv(FRAME)[:-15])
    site.clean_tick()
    site.write("all.csv", FRAME)
    site.clean_tick()
    site.assert_counted(FRAME)


def test_a_mended_file_repeats_none_of_its_good_days(site):
    site.write(
        "all.csv", FRAME.assign(area=FRAME.area.astype(object).where(FRAME.index != 50, "1,234"))
    )
    assert site.tick() == [40]
    assert "2026-03-12" in site.failures[0].message
    site.write("all.csv", FRAME)
    assert site.clean_tick() == [40, 40]
    site.assert_counted(FRAME)


def group(times, timezone, every="day"):
    """Return each period's label and row numbers."""
    table = pa.table({"row": np.arange(len(times)), "time": times})
    with Periods(every, ZoneInfo(timezone)) as periods:
        for batch in table.to_batches(50):
            periods.add(batch, batch["time"])
        return {
            periods.label(start): pa.Table.from_batches(periods.batches(start))["row"].to_pylist()
            for start in periods.starts()
        }


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kathmandu"])
@pytest.mark.parametrize(("every", "form"), [("day", "%Y-%m-%d"), ("hour", "%Y-%m-%dT%H%z")])
def test_periods_agree_with_pandas_across_a_clock_change(monkeypatch, zone, every, form):
    monkeypatch.setattr(
        "drift_monitor.tables.periods.RUN_BYTES", 2000
    )  # Many runs, and a real temporary file.
    times = pd.date_range("2026-10-31", periods=600, freq="7min", tz="UTC").to_series()
    times = times.sample(frac=1, random_state=0).reset_index(drop=True)
    expected = times.groupby(times.dt.tz_convert(zone).dt.strftime(form)).indices
    assert group(times, every=every, timezone=zone) == {k: list(v) for k, v in expected.items()}


def test_a_time_without_a_zone_keeps_its_date():
    times = pd.to_datetime(["2026-03-01 00:10", "2026-03-01 23:50"])
    assert group(times, timezone="America/New_York") == {"2026-03-01": [0, 1]}
