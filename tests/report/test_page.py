import re
from dataclasses import asdict, replace

import pytest

import drift_monitor as dm
from drift_monitor.report.axes import TimeAxis
from drift_monitor.report.cards import card_of, notices
from drift_monitor.report.charts import error_chart
from drift_monitor.report.page import render_report
from drift_monitor.report.terminal import one_line
from drift_monitor.report.timeline import Timeline
from tests.report.histories import START, long_history, point, timeline_of
from tests.samples import houses

THRESHOLDS = asdict(dm.Thresholds())


def chart_of(timeline):
    return error_chart(timeline.batches, timeline.labels, timeline.baselines, THRESHOLDS)


def status_of(assessment):
    scopes = {
        scope: assessment and assessment | {"rows": assessment["rows"] * batches}
        for scope, batches in (("batch", 1), ("window", 7), ("total", 10_000))
    }
    rest = {"batch_id": "latest", "segments": [], "labels": None, "thresholds": THRESHOLDS}
    return {"name": "houses", **scopes, **rest}


@pytest.mark.parametrize("letter", ['"', "😀"])
def test_the_page_stays_small_whatever_it_is_given(house_baseline, letter):
    batch = house_baseline.check(houses(300, 1)).to_dict()
    long = letter * 5000
    finding = {"kind": "extrapolation", "severity": "alert", "columns": [long], "message": long}
    direction = {"columns": [long] * 50, "rows": 1, "description": long}
    quality = {"column": long, "nulls": 1, "out_of_range": 1, "unseen": 1, "unseen_levels": [long]}
    batch |= {"verdict": long, "findings": [finding] * 300, "quality": [quality] * 300}
    batch |= {"missing_directions": [direction] * 300, "directions": [direction] * 300}
    timeline = timeline_of(point(i, 2.0, name=long)._replace(why=long[:60]) for i in range(10_000))
    timeline = replace(timeline, labels=timeline.batches)
    status = status_of(batch) | {"segments": [batch | {"segment": long}] * 200}
    page = render_report(status, timeline, house_baseline.to_dict())
    assert len(page.encode()) < 1_000_000
    assert "and 280 more" in page
    assert not re.search(r"https?:|url\(|\bsrc=", page)


def test_one_bad_batch_in_ten_thousand_is_drawn_where_it_happened():
    chart = chart_of(long_history(10_000, spike_at=2_500))
    (mark,) = (mark for mark in chart.marks if mark.status == "alert")
    assert mark.y == min(mark.y for mark in chart.marks) < 10
    assert mark.x == pytest.approx(26, abs=1.5)


def test_a_huge_error_is_labelled_and_does_not_flatten_the_rest():
    chart = chart_of(timeline_of([point(0), point(1, 1e200), point(2)]))
    assert [mark.label for mark in chart.marks] == ["", "↑ 1e+200×", ""]
    training, _, alert = (y for y, _, _ in chart.rules)
    assert training - alert > 5


def test_a_batch_without_rows_is_marked_and_breaks_the_line():
    chart = chart_of(timeline_of(point(i, None if i == 2 else 1.0) for i in range(5)))
    assert (chart.marks[2].status, len(chart.lines)) == ("no_data", 2)


@pytest.mark.parametrize(
    "times",
    [[START], [START] * 20, [*(i * 86400 for i in range(19)), START], [0, 0.001], [0, 2.5e11]],
    ids=["one", "all at once", "an old backfill", "a moment apart", "millennia apart"],
)
def test_every_batch_gets_a_place_of_its_own(times):
    chart = chart_of(timeline_of(point(i, time=time) for i, time in enumerate(times)))
    assert len({mark.x for mark in chart.marks}) == len(times)
    assert chart.x_ticks
    assert all(0 <= x <= 100 for x, _ in chart.x_ticks)


def test_ticks_fall_on_round_dates():
    axis = TimeAxis([(START + 86400 * day, day) for day in range(130)], [], even=False)
    assert [label for _, label in axis.ticks()] == ["Dec 2023", "Jan 2024", "Feb 2024", "Mar 2024"]
    assert axis.ticks()[0][0] == axis.at((START + 86400 * 16, 0))


def test_a_calm_batch_does_not_hide_an_open_alert(house_baseline):
    silence = {"topic": "silence", "status": "alert", "title": "", "body": "No batch for 2 days."}
    status = status_of(house_baseline.check(houses(300, 1)).to_dict()) | {"open_alerts": [silence]}
    assert [notice.status for notice in notices(status)] == ["alert", "ok"]


@pytest.mark.parametrize(
    ("timeline", "rows", "words"),
    [
        (Timeline(), None, "Nothing has been ingested"),
        (Timeline().with_labels(point(0)), None, "Realised, from labels"),
        (timeline_of([point(0, None)]), 0, "no values to judge"),
    ],
)
def test_a_monitor_with_nothing_to_project_still_has_a_page(house_baseline, timeline, rows, words):
    batch = None if rows is None else house_baseline.check(houses(rows)).to_dict()
    assert words in render_report(status_of(batch), timeline, house_baseline.to_dict())


def test_a_full_stop_in_a_name_does_not_cut_the_verdict_short():
    names = {"area": "Avg. Area"}
    baseline = dm.fit(houses(1000, 0).rename(columns=names), "price")
    batch = houses(300, 1).rename(columns=names)
    for change in ({"Avg. Area": None}, {"city": "St. Paul"}):
        changed = batch.copy()
        changed.loc[:99, list(change)] = list(change.values())
        values = baseline.check(changed).to_dict()
        ending = "St. Paul" if "city" in change else "Avg. Area, against 0% in training."
        page = render_report(status_of(values), Timeline(), baseline.to_dict())
        assert ending in re.search(r'class="sentence"><strong>(.*?)</strong>', page)[1]
        line = one_line(card_of(values)).plain
        assert ending in line
        assert not re.search("Check|refit", line)
