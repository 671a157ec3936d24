import json
import random
from itertools import pairwise

import pytest

from drift_monitor.analysis.scan.segments import SegmentAssessment
from drift_monitor.report.timeline.buckets import MAX_BUCKETS, UNMERGED, Timeline
from drift_monitor.report.timeline.codec import encode_timeline
from tests.report.histories import long_history, point, timeline_of
from tests.samples import houses


def kept(series):
    return [each for bucket in series for each in bucket.worst]


def total(series, field):
    return sum(getattr(bucket.tally, field) for bucket in series)


def size(timeline):
    return len(json.dumps(encode_timeline(timeline), allow_nan=False))


@pytest.mark.parametrize("spike_at", [0, 3777, 9950])
def test_one_bad_batch_in_ten_thousand_is_kept_whole(spike_at):
    timeline = long_history(10_000, spike_at)
    assert point(spike_at, 50.0) in kept(timeline.batches)
    assert total(timeline.batches, "points") == 10_000
    assert total(timeline.batches, "alerts") == 1


def test_size_does_not_grow_with_history():
    assert size(long_history(10_000, 5)) < 1.1 * size(long_history(1_000, 5)) < 30_000


def test_old_batches_are_spread_evenly_and_the_latest_stay_apart():
    sizes = [bucket.tally.points for bucket in long_history(10_000, 5).batches]
    assert sizes[-UNMERGED:] == [1] * UNMERGED
    assert max(sizes) < 3 * 10_000 / (MAX_BUCKETS - UNMERGED)


def test_batches_out_of_order_land_at_their_event_time():
    points = [point(i, 9.0 if i == 123 else 1.0) for i in range(2_000)]
    random.Random(1).shuffle(points)
    buckets = timeline_of(points).batches
    assert all(a.last < b.first for a, b in pairwise(buckets))
    for bucket in buckets:
        assert bucket.tally.points == sum(bucket.first <= p.key <= bucket.last for p in points)
    assert point(123, 9.0) in kept(buckets)


def test_an_alert_outranks_a_higher_ratio_that_was_not_one():
    points = [point(i, 3.0, status="ok") for i in range(1_000)]
    points[40] = point(40, 1.0, status="alert")
    points[900] = point(900, None)
    assert {points[40], points[900]} <= set(kept(timeline_of(points).batches))


def test_retracting_the_worst_batch_uncovers_the_next_and_leaves_no_trace():
    points = [point(i, {200: 1e200, 201: 7.0}.get(i, 1.0)) for i in range(2_000)]
    timeline = timeline_of(points).without_batch(points[200])
    assert max(each.ratio for each in kept(timeline.batches)) == 7.0
    timeline = timeline.without_batch(points[201])
    assert total(timeline.batches, "alerts") == 0
    assert {bucket.tally.typical[0] for bucket in timeline.batches} == {1.0}


def test_retracting_everything_leaves_nothing():
    points = [point(i, time=0.0) for i in range(300)]
    timeline = timeline_of(points)
    for each in points:
        timeline = timeline.without_batch(each)
    assert timeline == Timeline()


def test_a_new_baseline_is_marked_at_its_first_batch():
    timeline = timeline_of([point(0), point(1)], Timeline().with_baseline())
    assert timeline.baselines == ()
    timeline = timeline_of([point(2), point(3)], timeline.with_baseline().with_baseline())
    assert timeline.baselines == (point(2).key,)


def test_an_alert_that_only_a_segment_raised_names_it(house_baseline):
    rows = houses(300, 1)
    north = SegmentAssessment("north", house_baseline.check(rows.assign(area=rows.area * 100)))
    assert point(0, 1.0, parts=[north]).why.startswith("segment north: ")
    assert point(0, 1.0).why == ""
