"""The codecs write the keys, and hash the ids, that the first release did."""

from pathlib import Path

import drift_monitor as dm
from drift_monitor.analysis.codecs.baselines import BASELINE, geometry_id_of
from drift_monitor.plumbing.archive import checksum

STORED = Path(__file__).parent.parent / "data" / "formats" / "0.1" / "baseline.npz"


def test_a_stored_baseline_is_written_back_with_the_same_content_and_id():
    baseline = dm.Baseline.load(STORED)
    before, after = (BASELINE.unpack(data) for data in (STORED.read_bytes(), baseline.to_bytes()))
    assert checksum(*after) == checksum(*before)
    assert geometry_id_of(baseline.reference) == baseline.geometry_id
