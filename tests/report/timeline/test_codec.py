import json

from drift_monitor.report.timeline.buckets import Bucket, Timeline
from drift_monitor.report.timeline.codec import decode_timeline, encode_timeline
from tests.report.histories import labels_for, long_history, point, timeline_of


def test_it_survives_json():
    label = labels_for(point(5)._replace(name="x" * 500), 999, 1.5)
    timeline = timeline_of([point(500, None)], long_history(500, 3).with_baseline())
    timeline = timeline.with_labels(label).with_baseline()
    assert decode_timeline(json.loads(json.dumps(encode_timeline(timeline)))) == timeline
    assert (label.ratio, label.foreseen, len(label.name)) == (1.5, 1.0, 60)
    assert timeline.without_labels(label).labels == ()


def test_the_stored_form_stays_as_it_is():
    calm, bad = point(1, time=10.0), point(2, 3.0, time=20.0, reliable=False)
    bad = bad._replace(why="a segment")
    timeline = Timeline((Bucket.of(calm).merge(Bucket.of(bad)),), (Bucket.of(calm),), (bad.key,))
    stored_calm = [10.0, 1, "batch-1", "ok", 500, 2.0, 1.0, 0.85, 1.2, True, ""]
    stored_bad = [20.0, 2, "batch-2", "alert", 500, 2.0, 3.0, 2.55, 3.6, False, "a segment"]
    tally = [2, 0, 1, 1, 2, 1099, 773, 1463]
    stored = {
        "batches": [[[10.0, 1], [20.0, 2], tally, [stored_bad, stored_calm]]],
        "labels": [stored_calm],
        "baselines": [[20.0, 2]],
        "baseline_is_new": False,
    }
    assert encode_timeline(timeline) == stored
    assert decode_timeline(stored) == timeline
