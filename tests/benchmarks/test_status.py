"""The status benchmark's scores, on cases small enough to count by hand."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.status import scoring, streams
from benchmarks.status.scoring import Message, Record


def test_score_counts_days_recoveries_and_delays():
    error = np.array([np.nan, 1.0, 1.15, 1.5, 1.75, 3.0, 3.0, 3.0, 1.0])
    statuses = ["ok", "ok", "warning", "ok", "info", "alert", "ok", "alert", "alert"]
    messages = [Message(3, "ok", ""), Message(5, "alert", ""), Message(6, "ok", "")]
    assert scoring.score(error, Record(statuses, messages)) == {
        "harm": 4,
        "harm_ok": 2,
        "healthy": 3,
        "healthy_alert": 1,
        "healthy_warning": 1,
        "recoveries": 1,
        "all_clears": 1,
        "messages": 3,
        "incident": True,
        "to_notice": -2,
        "to_alert": 1,
    }


def test_totals_tell_harm_that_was_missed_from_no_harm():
    silent = Record(["ok", "ok"])
    late = Record(["ok", "alert"], [Message(1, "alert", "")])
    cases = [(1.0, silent), (2.0, silent), (2.0, late)]
    row = scoring.totals([scoring.score(np.full(2, error), record) for error, record in cases])
    assert row["Harm days shown ok"] == "75.0% of 4"
    assert row["Their mean messages"] == "1.0"
    assert row["Days to alert"] == "1, never in 1"


def test_a_week_pools_the_errors_of_the_monitored_model_by_rows():
    stream = next(r for r in streams.DEVELOPMENT if r.model == "linear").build()
    week = pd.concat(stream.days[3:10])
    review = stream.baseline().review_labels(week)
    expected = review.realised_mse / stream.baseline().training_mse
    assert scoring.weekly_error(stream)[9] == pytest.approx(expected)


def test_the_sets_share_no_table():
    assert not {r.table for r in streams.DEVELOPMENT} & {r.table for r in streams.HELD_OUT}
