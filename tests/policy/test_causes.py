"""Faults of the data, segments, and the sentence that leads."""

import numpy as np
import pytest

from tests.policy.watch import HARMFUL, Watch


def nulls(share, column="b"):
    rng = np.random.default_rng(3)
    return lambda f: f.assign(**{column: f[column].mask(rng.random(len(f)) < share)})


def in_site(site, **changes):
    def change(frame):
        inside = frame.site == site
        return frame.assign(**{c: frame[c].mask(inside, v(frame[c])) for c, v in changes.items()})

    return change


def test_steady_nulls_in_tiny_batches_are_one_incident_that_ends_when_they_do():
    watch = Watch().days(100, size=10, change=nulls(0.08))
    assert watch.levels in (["ALERT"], ["WARNING", "ALERT"])
    assert "b is null in" in watch.headline
    assert watch.days(30, size=10).levels[-1] == "RECOVERED"


def test_a_trickle_of_new_levels_is_told_once():
    rng = np.random.default_rng(4)

    def change(frame):
        new = np.char.add("new", rng.integers(1000, size=len(frame)).astype(str))
        return frame.assign(site=np.where(rng.random(len(frame)) < 0.01, new, frame.site))

    watch = Watch().days(120, size=100, change=change)
    assert len(watch.sent) <= 2
    assert "RECOVERED" not in watch.levels


def test_the_costliest_cause_leads():
    watch = Watch().days(3).days(2, change=lambda f: nulls(0.1, "a")(f.assign(b=f.b * 1000)))
    assert watch.headline.startswith("Since 4 Mar 2026, b is about 1,000 times larger")
    assert "a is null in" in watch.sent[0].body
    assert watch.levels == ["ALERT"]


def test_a_new_grave_cause_during_an_incident_is_told():
    watch = Watch().days(3, shift=HARMFUL).days(3, shift=HARMFUL, change=nulls(0.3))
    assert watch.levels == ["ALERT", "ALERT"]
    assert "b is null in" in watch.sent[1].body


def test_harm_in_one_segment_names_it():
    watch = Watch(by="site").days(3, size=800)
    watch.days(2, size=800, change=in_site("q", a=lambda a: a + 2.5))
    assert watch.levels == ["ALERT"]
    assert "in segment 'q'" in watch.sent[0].title
    assert watch.days(10, size=800).levels == ["ALERT", "RECOVERED"]


def test_labels_that_are_bad_in_one_segment_name_it():
    watch = Watch(by="site").days(3, size=800, labelled=True)
    watch.days(2, size=800, labelled=True, change=in_site("r", y=lambda y: y + 4))
    assert watch.status == "alert"
    assert "in segment 'r'" in watch.headline


def test_harm_everywhere_names_no_segment_and_is_one_message():
    watch = Watch(by="site").days(3, size=800).days(5, size=800, shift=HARMFUL)
    assert watch.levels == ["ALERT"]
    assert [cause.segment for cause in watch.state.health.causes] == [None]


def test_a_harmed_segment_that_misses_some_days_has_not_recovered():
    watch = Watch(by="site").days(3, size=800, change=in_site("q", a=lambda a: a + 2.5))
    watch.days(3, size=800, change=lambda frame: frame[frame.site != "q"])
    assert watch.levels == ["ALERT"]


@pytest.mark.parametrize("labelled", [False, True])
def test_a_headline_with_calm_figures_says_why_the_incident_is_still_open(labelled):
    watch = Watch().days(5, shift=HARMFUL, labelled=labelled).days(3, size=600, labelled=labelled)
    assert watch.status != "ok"
    assert "has been raised, but now" in watch.headline


def test_a_unit_that_changes_in_one_segment_leads():
    watch = Watch(by="site").days(3, size=800)
    watch.days(2, size=800, change=in_site("q", b=lambda b: b * 100))
    assert (
        "b is about 100 times larger than in training in all rows in segment 'q'" in watch.headline
    )


@pytest.mark.parametrize("world", [{"noise": 3, "labelled": True}, {"shift": 2.5}])
def test_a_rare_segment_does_not_keep_the_blame_for_what_lay_everywhere(world):
    def rare(frame):
        return frame[(frame.site != "q") | (frame.index < 40)]

    watch = Watch(by="site").days(10, size=800, change=rare, **world)
    assert "error" in watch.state.health.segments["q"].problems
    watch.days(8, size=800, change=rare, labelled=True)
    assert watch.levels == ["ALERT", "RECOVERED"]


def test_harm_is_told_though_an_alert_for_nulls_is_open():
    watch = Watch().days(3, change=nulls(0.2)).days(1, noise=2.5, labelled=True, change=nulls(0.2))
    assert watch.levels == ["ALERT", "ALERT"]
    assert "labelled rows" in watch.sent[1].title


def test_nulls_that_spread_to_most_rows_are_told_again():
    watch = Watch().days(3, change=nulls(0.2)).days(1, change=nulls(1))
    assert watch.levels == ["ALERT", "ALERT"]
    assert "b is null in all rows" in watch.sent[1].title


def test_fewer_nulls_step_down_and_are_no_recovery():
    watch = Watch().days(3, change=nulls(0.6)).days(20, change=nulls(0.02))
    assert (watch.status, watch.levels) == ("warning", ["ALERT"])
    assert watch.state.health.causes[0].share == pytest.approx(0.02, abs=0.01)
    assert watch.state.health.incident.cause.share > 0.55


@pytest.mark.parametrize("seed", range(6))
def test_a_column_that_sticks_at_zero_in_tiny_batches_is_no_change_of_unit(seed):
    watch = Watch(seed).days(3, size=100).days(14, size=3, change=lambda f: f.assign(a=0.0))
    assert watch.status != "ok"
    assert not any("convert" in alert.body for alert in watch.sent)
