"""A source's progress is committed with its rows."""

from datetime import timedelta

import pandas as pd
import pytest

import drift_monitor as dm
from drift_monitor.monitor import Intake, Progress, StalePosition
from drift_monitor.tables import open_table
from tests.monitors import DAY, START, assert_omega, broken, levels, rows


def test_workers_that_cut_a_source_differently_count_each_row_once(monitor, store_uri):
    other, frame = dm.Monitor("m", store_uri), rows(1, 300)
    mine, theirs = Intake(monitor).position("table"), Intake(other).position("table")
    assert mine.value is None
    Intake(other).ingest(frame[:100], Progress(positions=[theirs.moved_to({"row": 100})]))
    spare = Intake(monitor).position("spare").moved_to(1)
    with pytest.raises(StalePosition):
        Intake(monitor).ingest(frame[:200], Progress(["key"], [spare, mine.moved_to({"row": 200})]))
    assert (Intake(monitor).unseen(["key"]), Intake(monitor).position("spare").value) == (
        ["key"],
        None,
    )
    mine = Intake(monitor).position("table")
    progress = Progress(positions=[mine.moved_to({"row": 300})])
    Intake(monitor).ingest(frame[mine.value["row"] :], progress)
    assert_omega(other, [frame])


def test_keys_stay_seen_through_duplicates_retractions_and_baselines(monitor, store_uri):
    Intake(monitor).ingest(rows(1), Progress(["first"]), batch_id="one")
    assert Intake(monitor).ingest(rows(1), Progress(["touched"]), batch_id="one").duplicate
    monitor.retract("one")
    monitor.set_baseline(dm.fit(rows(9), target="y"))
    Intake(monitor).mark(Progress([f"file {number}" for number in range(1000)]))
    keys = ["first", "new", "touched", "file 999", "file 1000"]
    assert Intake(dm.Monitor("m", store_uri)).unseen(keys) == ["new", "file 1000"]


def test_a_file_read_in_pieces_is_not_counted_again_by_hand(monitor, tmp_path):
    path, frame = tmp_path / "day.csv", rows(1)
    frame.to_csv(path, index=False)
    table = open_table(path)
    whole = {"size": path.stat().st_size, "fingerprint": table.fingerprint()}
    position = Intake(monitor).position(f"file:{table.location}").moved_to(whole)
    piece = Intake(monitor).ingest(frame, Progress(positions=[position]), origin=table.location)
    assert monitor.ingest(path).duplicate
    monitor.retract(piece.batch_id)
    assert not monitor.ingest(path).duplicate
    assert Intake(monitor).position(position.key).value == whole


def test_of_a_file_that_has_grown_only_the_new_rows_count(monitor, tmp_path):
    path, frame = tmp_path / "log.csv", rows(1, 300)
    lines = frame.to_csv(index=False).splitlines(keepends=True)

    def ingest_up_to(row, rest=""):
        path.write_text("".join(lines[: row + 1]) + rest, encoding="utf-8")
        return monitor.ingest(path)

    pieces = [ingest_up_to(row) for row in (100, 150, 220)]
    assert [piece.batch.rows for piece in pieces] == [100, 50, 70]
    assert monitor.ingest(path).duplicate
    for piece in pieces[1:]:
        monitor.retract(piece.batch_id)
    torn = ingest_up_to(250, lines[251][:-5])
    assert torn.batch.rows == 151
    with pytest.raises(dm.InputError, match="half written"):
        ingest_up_to(300)
    monitor.retract(torn.batch_id)
    assert ingest_up_to(300).batch.rows == 200
    assert_omega(monitor, [frame])


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz", "log.parquet"])
def test_a_retracted_piece_does_not_bring_back_those_after_it(monitor, tmp_path, name):
    path, frame = tmp_path / name, rows(1, 400)
    write = pd.DataFrame.to_parquet if name.endswith("parquet") else pd.DataFrame.to_csv

    def ingest_up_to(row):
        write(frame[:row], path, index=False)
        return monitor.ingest(path)

    pieces = [ingest_up_to(row) for row in (100, 200, 300)]
    monitor.retract(pieces[1].batch_id)
    assert ingest_up_to(400).batch.rows == 100
    assert_omega(monitor, [frame[:100], frame[200:]])


def test_a_file_that_gained_no_row_is_a_duplicate(monitor, tmp_path):
    text, parquet = tmp_path / "a.csv", tmp_path / "a.parquet"
    for ending, compression, duplicate in (("", "snappy", False), ("\n\n", "zstd", True)):
        text.write_text(rows(1).to_csv(index=False).rstrip() + ending, encoding="utf-8")
        rows(2).to_parquet(parquet, compression=compression)
        assert monitor.ingest(text).duplicate == monitor.ingest(parquet).duplicate == duplicate


def test_rows_that_their_source_disowns_are_not_recorded(monitor):
    def confirm():
        raise InterruptedError

    for record in (Intake(monitor).ingest, Intake(monitor).add_labels):
        with pytest.raises(InterruptedError):
            record(rows(1), Progress(["key"], confirm=confirm))
    assert (len(monitor.history()), Intake(monitor).unseen(["key"])) == (1, ["key"])


def test_a_problem_is_reported_once(alerting, store_uri, webhook):
    alerting.ingest(rows(1))
    message = "Cannot read https://ann:hunter2@127.0.0.1/a.csv"
    assert Intake(alerting).report_problem("a.csv 10 bytes", message)
    other = dm.Monitor("m", store_uri, alerts=[webhook.url])
    assert not Intake(other).report_problem("a.csv 10 bytes", message)
    assert Intake(other).unseen(["a.csv 10 bytes", "a.csv 20 bytes"]) == ["a.csv 20 bytes"]
    assert levels(webhook) == ["WARNING"]
    assert "a.csv" in webhook.messages[0]["message"]
    assert "hunter2" not in str([webhook.messages, other.history()])
    assert other.status().status == "warning"
    assert alerting.ingest(rows(2)).monitor.status == "ok"
    assert levels(webhook) == ["WARNING", "RECOVERED"]


def test_silence_alerts_once_and_ends_with_the_next_batch(alerting, webhook):
    assert not Intake(alerting).check_silence(timedelta(hours=1))
    assert [Intake(alerting).check_silence(timedelta(microseconds=1)) for _ in "ab"] == [
        True,
        False,
    ]
    assert alerting.status().status == "alert"
    alerting.ingest(rows(1), timestamp="2001-01-01")
    assert not Intake(alerting).check_silence(timedelta(hours=1))
    assert levels(webhook) == ["ALERT", "RECOVERED"]


def test_a_condition_alerts_when_it_starts_and_ends(alerting, webhook):
    messages = [None, "down", "still down", None, None]
    changes = [Intake(alerting).set_condition("source", message) for message in messages]
    assert changes == [False, True, False, True, False]
    assert levels(webhook) == ["ALERT", "CLOSED"]  # A monitor without a batch is not ok.
    assert len(alerting.history()) == 3
    alerting.ingest(rows(1))
    for message in ("down", None):
        Intake(alerting).set_condition("source", message)
    assert levels(webhook)[2:] == ["ALERT", "RECOVERED"]


def test_a_backlog_sends_one_digest(alerting, webhook):
    with Intake(alerting).backlog():
        for week, make in enumerate([rows, broken, rows, rows, broken], 1):
            alerting.ingest(make(week), timestamp=START + 70 * week * DAY)
        assert (levels(webhook), alerting.status().status) == ([], "alert")
    alerting.flush()
    assert levels(webhook) == ["ALERT"]
    assert "1 incident came and went" in webhook.messages[0]["message"]
