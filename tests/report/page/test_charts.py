import pytest

import drift_monitor as dm
from drift_monitor.report.page.axes import TimeAxis
from drift_monitor.report.page.charts import error_chart, why_text
from drift_monitor.report.timeline.points import TimeKey
from tests.report.histories import START, labels_for, long_history, point, timeline_of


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


def test_labels_sit_on_their_own_batch_when_batches_share_a_time():
    batches = [point(i, 1 + i / 10, time=START) for i in range(3)]
    chart = chart_of(timeline_of(batches).with_labels(labels_for(batches[1], 3, 4.0)))
    assert [mark.x for mark in chart.realised] == [chart.marks[1].x]
    assert dict(chart.tips[-1].lines)["Projected then"] == "1.10×"


def test_labels_keep_their_projection_when_their_batch_is_merged_away():
    batches = [point(i, 0.7 if i == 5 else 1.0) for i in range(1_000)]
    chart = chart_of(timeline_of(batches).with_labels(labels_for(batches[5], 1_000, 4.0)))
    assert dict(chart.tips[-1].lines)["Projected then"] == "0.70×"


def test_a_new_baseline_keeps_its_line_when_its_first_batch_is_retracted():
    timeline = timeline_of([point(1), point(2)], timeline_of([point(0)]).with_baseline())
    chart = chart_of(timeline.without_batch(point(1)))
    assert chart.baselines == [chart.marks[1].x]


@pytest.mark.parametrize("even", [False, True])
def test_a_span_covers_the_batches_of_its_period_and_no_others(even):
    keys = [TimeKey(START + 86400 * day, day) for day in range(10)]
    axis = TimeAxis(keys, [], even=even)
    for first, last in ((3, 5), (4, 4), (0, 9)):
        left, right = axis.span(keys[first].time, keys[last].time)
        assert [key for key in keys if left < axis.at(key) < right] == keys[first : last + 1]
    assert axis.span(0, START - 1) is None
    assert axis.span(0, float("inf")) == axis.span(keys[0].time, keys[-1].time)


def test_a_stored_point_does_not_pass_labels_off_as_a_column():
    whys = [f"projected error: {names}" for names in ("(late labels)", "(late labels), a")]
    shown = [why_text(point(0)._replace(why=why)) for why in whys]
    assert shown == ["projected error", "projected error: a"]
