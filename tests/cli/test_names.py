"""Batches are called what a person would type."""

import re
from pathlib import Path

import pytest

import drift_monitor as dm
from drift_monitor.monitor.names import full_id
from drift_monitor.report.history import history_table
from tests.sites import rows


def put(name, count):
    Path(name).parent.mkdir(exist_ok=True)
    rows(count, count).to_csv(name, index=False)
    return name


def test_a_file_and_a_partition_are_explained_and_retracted_by_name(cli, monitor):
    files = put("day-6.csv", 50), put("date=2026-03-01/p.csv", 60)
    lines = cli("ingest --name houses", *files).out.splitlines()
    assert [line.count("No harm") for line in lines[:2]] == [1, 1]
    assert cli("explain day-6.csv --name houses --json").lines[0]["batch"]["rows"] == 50
    assert cli("explain p.csv --name houses --json").lines[0]["batch_id"] == "date=2026-03-01"
    assert cli("retract date=2026-03-01 --name houses").status == 0
    assert monitor.status().rows == 50
    assert monitor.ingest(files[1]).batch_id == "date=2026-03-01"


def test_a_name_gains_a_suffix_when_taken_and_then_lists_the_candidates(cli, monitor):
    first, second = (monitor.ingest(put(f"{n}/day.csv", n)).batch_id for n in (50, 60))
    assert first == "day.csv"
    assert re.fullmatch(r"day\.csv@\w{6}", second)
    refusal = cli("retract day.csv --name houses")
    assert refusal.status == 2
    listed = re.findall(r"day\.csv@\w+", refusal.err)
    assert [monitor.batch(name).batch.rows for name in listed] == [60, 50]
    assert cli("explain 50/day.csv --name houses").status == 0
    assert monitor.retract(first).rows == 60
    with pytest.raises(dm.InputError, match=second):
        monitor.retract(first)


def test_the_id_with_its_whole_hash_means_the_same_batch(cli, monitor):
    path = str(Path(put("day.csv", 50)).resolve())
    full = full_id(path, path, dm.open_table(path).fingerprint())
    monitor.ingest(path)
    assert monitor.ingest(path, full).duplicate
    assert monitor.retract(full).rows == 0
    path = str(Path(put("old.csv", 60)).resolve())
    full = full_id(path, path, dm.open_table(path).fingerprint())
    monitor.ingest(path, full)
    assert monitor.ingest(path).duplicate
    assert cli("explain old.csv --name houses --json").lines[0]["batch_id"] == full


def test_history_shows_a_message_of_several_lines_as_one(monitor):
    (entry,) = monitor.history()
    (row,) = history_table([entry | {"message": "One.\nTwo."}]).rows
    assert row[-1] == "One. Two."
