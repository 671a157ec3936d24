import pytest

import drift_monitor as dm
from drift_monitor.report.page.axes import TimeAxis
from drift_monitor.report.page.charts import error_chart
from drift_monitor.report.timeline.points import TimeKey
from tests.report.histories import START, long_history, point, timeline_of


def chart_of(timeline):
    return error_chart(timeline.batches, timeline.labels, timeline.baselines, dm.Thresholds())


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
    axis = TimeAxis([TimeKey(START + 86400 * day, day) for day in range(130)], [], even=False)
    assert [label for _, label in axis.ticks()] == ["Dec 2023", "Jan 2024", "Feb 2024", "Mar 2024"]
    assert axis.ticks()[0][0] == axis.at(TimeKey(START + 86400 * 16, 0))
