import pytest

from drift_monitor.report.timeline.pairing import paired
from tests.report.histories import START, labels_for, point, timeline_of


def pairs(batches, labels):
    timeline = timeline_of(batches)
    for each in labels:
        timeline = timeline.with_labels(each)
    return [bucket.worst[0] for bucket in paired(timeline.batches, timeline.labels)]


def test_labels_are_never_those_of_the_batch_that_replaced_theirs():
    retracted, replacement = (point(step, time=START, name="monday") for step in (0, 3))
    assert pairs([replacement], [labels_for(retracted, 1, 9.0)]) == []


def test_deliveries_of_format_1_add_up_beside_their_batchs_projection():
    batch = point(0, 0.9)
    stored = [labels_for(batch, 1, 11.0, rows=200), labels_for(batch, 2, 0.8, rows=100)]
    (late,) = pairs([batch], [each._replace(foreseen=None) for each in stored])
    assert (late.key, late.rows, late.status, late.foreseen) == (batch.key, 300, "alert", 0.9)
    assert late.ratio == pytest.approx(7.6)


def test_batches_whose_cut_names_are_equal_keep_their_own_labels():
    batches = [point(i, 1 + i / 10, time=START, name=f"{i}/{'x' * 99}") for i in range(2)]
    assert [late.key for late in pairs(batches, [labels_for(batches[0], 2, 3.0)])] == [
        batches[0].key
    ]
