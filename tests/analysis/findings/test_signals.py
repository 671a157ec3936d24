"""The sums that a monitor pools weigh the same however the rows are cut."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

import drift_monitor as dm
from drift_monitor.analysis.signals import ErrorTally


def homes(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(40, 160, rows),
            "up": rng.normal(5, 1, rows),
            "down": rng.normal(5, 1, rows),
            "age": rng.normal(30, 10, rows),
            "city": rng.choice(["Oslo", "Bergen"], rows),
        }
    )
    frame["rooms"] = frame.up + frame.down
    signal = frame.area / 10 + frame.rooms - frame.age / 5 + 3 * (frame.city == "Oslo")
    return frame.assign(y=signal + rng.normal(size=rows))


@pytest.fixture(scope="module")
def baseline():
    return dm.fit(homes(3000, 0), "y")


def signals(baseline, rows, recent=None):
    recent = None if recent is None else baseline.summarize(recent)
    found = baseline.examine(baseline.summarize(rows), recent=recent)[1]
    values = asdict(found)
    assert "np." not in repr(values)
    json.dumps(values, allow_nan=False)
    return found


def test_projected_errors_add_up_to_those_of_the_whole(baseline):
    rows = homes(600, 1)
    rows.loc[::3, "city"] = "Bodø"
    assessment, whole = baseline.examine(baseline.summarize(rows))
    assert assessment.to_dict() == baseline.check(rows).to_dict()
    assert whole.errors.ratio == pytest.approx(assessment.error_ratio)
    assert whole.blame["city"] == pytest.approx(whole.errors.total - 600, rel=0.05)
    parts = (signals(baseline, rows[at : at + 10]).errors for at in range(0, 600, 10))
    for name, value in vars(sum(parts, ErrorTally())).items():
        assert value == pytest.approx(getattr(whole.errors, name))


def test_counted_faults_are_told_in_the_smallest_batch(baseline):
    rows = homes(4, 2)
    assert signals(baseline, rows).symptoms == ()
    rows.loc[0, "area"], rows.loc[1, "city"], rows.loc[2, "rooms"] = np.nan, "Bodø", 11
    found = {
        (s.kind, s.columns, s.rows, s.usual, s.foretells) for s in signals(baseline, rows).symptoms
    }
    assert found == {
        ("missing_values", ("area",), 1, (0, 3000), False),
        ("unseen_category", ("city",), 1, (0, 3000), True),
        ("missing_direction", ("up", "down", "rooms"), 1, None, True),
    }
    (null,) = signals(baseline, rows[:1]).symptoms
    assert null.what == "area is null"


def test_a_small_batch_takes_its_share_of_a_fault_of_the_recent_ones(baseline):
    rows = homes(60, 3).assign(age=30.0)
    assert signals(baseline, rows[-5:]).symptoms == ()
    (stuck,) = signals(baseline, rows[-5:], recent=rows).symptoms
    assert (stuck.what, stuck.rows, stuck.usual, stuck.alert) == ("age is stuck at 30", 5, None, 2)


def test_a_change_of_unit_is_a_symptom_of_its_own(baseline):
    rows = homes(300, 4)
    (unit,) = signals(baseline, rows.assign(area=rows.area * 100)).symptoms
    assert (unit.kind, unit.columns, unit.rows, unit.alert) == ("unit_change", ("area",), 300, 0)
    assert unit.cost == pytest.approx(np.mean((9.9 * rows.area) ** 2) / baseline.training_mse, 0.05)


def test_segments_are_examined_in_the_order_that_they_are_assessed(baseline):
    rows = homes(400, 5)
    rows.loc[rows.city == "Oslo", "area"] *= 100
    parts = baseline.summarize_segments(rows, "city")
    examined = baseline.examine_segments(parts)
    assert [part for part, _ in examined] == baseline.assess_segments(parts)
    assert [[s.kind for s in sums.symptoms] for _, sums in examined] == [["unit_change"], []]


def test_labels_tally_every_row_by_segment(baseline):
    rows = homes(60_000, 6)
    rows["shop"] = np.where(rows.age > 40, None, np.where(rows.area > 100, "a", "b"))
    rows.loc[rows.shop == "a", "y"] += 3
    rows.loc[::7, "y"] = np.nan
    review = baseline.review_labels(rows, by="shop")
    assert review.tally.rows == review.rows
    assert review.tally.ratio == pytest.approx(review.realised_mse / review.training_mse)
    assert review.tally.dependence < 0.05 * review.tally.usual_variance
    for name, part in rows.groupby(rows.shop.fillna("(missing)")):
        alone = baseline.review_labels(part).tally
        assert review.segment_tallies[name].capped == pytest.approx(alone.capped)
    assert baseline.review_labels(rows[:50], by="absent").segment_tallies == {}
    assert "tally" not in review.to_dict()
