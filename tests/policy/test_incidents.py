"""When an incident of the error opens, escalates and ends."""

import pytest

import drift_monitor as dm
from drift_monitor.policy import events
from drift_monitor.policy.series import DAY
from tests.policy.watch import HARMFUL, SLIGHT, START, Watch


def test_a_healthy_model_stays_ok_and_says_what_that_rests_on():
    watch = Watch().days(40)
    assert (set(watch.statuses), watch.sent) == ({"o"}, [])
    assert "Only labels can confirm that" in watch.headline
    assert "labelled rows (projected at the time" in watch.days(2, labelled=True).headline


@pytest.mark.parametrize("world", [{"shift": HARMFUL}, {"noise": 1.6, "labelled": True}])
def test_a_calm_month_does_not_delay_an_alert(world):
    watch = Watch().days(30, labelled=True).days(3, **world)
    assert watch.statuses == "o" * 30 + "aaa"
    assert watch.levels == ["ALERT"]
    assert watch.state.health.incident.start == START + 30 * DAY


@pytest.mark.parametrize("world", [{"shift": HARMFUL}, {"noise": 2, "labelled": True}])
def test_a_long_warning_escalates_at_once(world):
    watch = Watch().days(20, size=1000, shift=SLIGHT).days(1, size=1000, **world)
    assert watch.statuses[-3:] == "wwa"
    assert watch.levels == ["WARNING", "ALERT"]


def test_an_incident_has_a_start_a_peak_and_an_end():
    watch = Watch().days(5).days(4, shift=HARMFUL).days(1, shift=2.6).days(3, shift=HARMFUL)
    watch.days(10)
    assert watch.levels == ["ALERT", "RECOVERED"]
    assert watch.statuses[13:19].count("o") == 0  # A few good days are no recovery.
    (incident,) = watch.state.health.past
    days = [(time - START) / DAY for time in (incident.start, incident.peak_time, incident.end)]
    assert days == [5, 9, 12]
    assert incident.peak == pytest.approx(watch.batches[9].assessment.error_ratio)
    assert incident.cause.columns == ("a",)


def test_a_first_batch_of_harm_is_not_undone_by_the_next():
    assert Watch().days(1, shift=HARMFUL).days(5).statuses[:4].count("o") == 0


def test_a_realised_peak_has_the_time_of_its_rows():
    watch = Watch()
    bad = watch.rows(noise=3)
    watch.batch(bad)
    watch.days(5).labels(bad, 0)
    assert watch.state.health.incident.peak_time == START


def test_a_steady_drift_in_small_batches_is_one_incident():
    watch = Watch().days(100, size=30, shift=0.8)
    assert watch.levels in (["ALERT"], ["WARNING", "ALERT"])
    assert "o" not in watch.statuses[5:]


def test_harm_on_weekdays_does_not_recover_each_weekend():
    watch = Watch()
    for _ in range(5):
        watch.days(5, shift=HARMFUL).days(2)
    assert watch.levels == ["ALERT"]


def test_harm_every_sunday_becomes_one_incident():
    watch = Watch()
    for _ in range(12):
        watch.days(6).days(1, shift=HARMFUL)
    assert len(watch.sent) <= 3
    assert "o" not in watch.statuses[21:]


def test_small_deliveries_of_labels_add_up():
    watch = Watch()
    for _ in range(20):
        frame = watch.rows(noise=1.6)
        watch.labels(frame[:8], watch.batch(frame))
    assert watch.status == "alert"
    assert "o" not in watch.statuses[8:]


def test_only_labels_end_what_labels_have_shown():
    watch = Watch().days(3, noise=2, labelled=True).days(60)
    assert (watch.status, watch.levels) == ("alert", ["ALERT"])
    assert watch.days(8, labelled=True).levels == ["ALERT", "RECOVERED"]


def test_labels_outrank_a_projection_that_they_refute():
    watch = Watch().days(10, shift=HARMFUL, noise=0.5, labelled=True)
    assert watch.status == "ok"
    assert len(watch.sent) <= 4


def test_no_recovery_is_sent_while_the_latest_labels_are_bad():
    watch = Watch().days(5, shift=HARMFUL).days(6, size=60, labelled=True)
    watch.days(1, size=60, noise=1.7, labelled=True)
    assert watch.status != "ok"


def test_stragglers_from_before_the_harm_do_not_end_it():
    watch = Watch()
    early = watch.rows(1000)
    watch.batch(early)
    watch.days(1, noise=3, labelled=True).labels(early, 0)
    assert (watch.status, watch.levels) == ("alert", ["ALERT"])


def test_late_labels_of_harm_that_is_long_over_open_nothing():
    watch = Watch()
    bad = watch.rows(noise=3)
    watch.batch(bad)
    watch.days(20, labelled=True).labels(bad, 0)
    assert (watch.status, watch.sent) == ("ok", [])


@pytest.mark.parametrize(("label", "levels"), [(25, []), (1e4, ["WARNING"])])
def test_one_wild_label_is_no_alert_and_is_named_if_it_swamps_the_rest(label, levels):
    watch = Watch().days(10, size=50, labelled=True)
    watch.days(1, size=50, labelled=True, change=lambda f: f.assign(y=[label, *f.y[1:]]))
    assert watch.levels == levels
    assert ("row 1 " if levels else "No harm is established") in watch.headline


def test_a_few_rows_far_past_the_line_need_no_others():
    assert Watch().days(6, size=1, change=lambda f: f.assign(b=f.b * 1000)).status == "alert"


def test_old_labels_are_dated_and_the_headline_asks_for_new_ones():
    watch = Watch().days(3, noise=2, labelled=True).days(20)
    assert "labelled rows up to 3 Mar 2026" in watch.headline
    assert watch.headline.endswith("Only labels of later rows can end this incident.")


def test_labels_of_unknown_batches_do_not_refute_a_projection():
    watch = Watch().days(3).days(1, shift=HARMFUL)
    watch.labels(watch.rows(2000), None)
    assert watch.levels == ["ALERT"]


def test_late_labels_date_the_end_of_the_harm_that_they_showed():
    watch, frames = Watch(), []
    for day in range(34):
        frames.append(watch.rows(noise=3 if day in (5, 6, 7) else 1))
        watch.batch(frames[-1])
        if day >= 10:
            watch.labels(frames[day - 10], day - 10)
    (incident,) = watch.state.health.past
    assert (incident.start, incident.end) == (START + 5 * DAY, START + 7 * DAY)


def test_a_mistyped_year_is_no_long_time_of_health():
    watch = Watch().days(3, shift=HARMFUL)
    watch.batch(watch.rows(), day=30_000)
    assert watch.days(2, shift=HARMFUL).levels == ["ALERT"]


def test_an_end_by_new_thresholds_says_so():
    watch = Watch().days(9, shift=HARMFUL)
    watch.see(events.ThresholdsSet(dm.Thresholds(warning=5, alert=8)))
    assert "The thresholds were changed." in watch.sent[1].body


def test_nothing_is_green_beside_a_wild_batch_and_its_rows_are_named():
    watch = Watch().days(30).days(1, change=lambda f: f.assign(a=[4000, *f.a[1:]]))
    assert watch.batches[-1].assessment.error_ratio > 10
    assert watch.status == "warning"
    assert "row 1 (a is 4000)" in watch.headline


def test_a_backfill_neither_opens_nor_ends_an_incident():
    watch = Watch()
    watch.batch(watch.rows(), day=100)
    watch.batch(watch.rows(shift=HARMFUL), day=50)
    watch.batch(watch.rows(shift=HARMFUL), day=101)
    for day in range(20):
        watch.batch(watch.rows(3000), day=day)
    assert watch.statuses == "oo" + "a" * 21


def test_a_date_far_in_the_future_does_not_blind_the_monitor():
    watch = Watch().days(3)
    watch.batch(watch.rows(), day=30_000)
    assert watch.days(1, shift=HARMFUL).status == "alert"


def test_a_new_baseline_closes_the_incident_without_claiming_a_recovery():
    watch = Watch().days(2, shift=HARMFUL)
    watch.see(events.BaselineSet())
    assert (watch.status, watch.levels) == ("no_data", ["ALERT", "CLOSED"])
    assert watch.state.health.past[0].replaced


def test_an_error_that_grows_tenfold_is_told_again():
    watch = Watch().days(3, noise=1.6, labelled=True).days(3, noise=8, labelled=True)
    assert watch.levels == ["ALERT", "ALERT"]


@pytest.mark.parametrize("seed", [1, 2])
def test_the_cut_into_batches_does_not_change_the_incidents(seed):
    source = Watch(seed)
    days = [source.rows(1000, shift) for shift in [0] * 3 + [HARMFUL] * 2 + [0] * 9]
    found = []
    for size in (10, 100, 1000):
        watch = Watch()
        for day, frame in enumerate(days[: 6 if size == 10 and seed > 1 else None]):
            for first in range(0, 1000, size):
                watch.batch(frame[first : first + size], day + first / 1000)
        health = watch.state.health
        (incident,) = [*health.past, *filter(None, [health.incident])]
        assert incident.worst_level == "alert"
        found.append(incident)
    assert [(one.start - START) / DAY for one in found] == pytest.approx([3] * 3, abs=0.1)
    ends = [(one.end - START) / DAY for one in found if one.end]
    assert ends == pytest.approx([4.5] * (4 - seed), abs=0.7)


def test_the_few_rows_since_the_latest_labels_may_look_bad_by_chance():
    watch = Watch().days(10, labelled=True)
    watch.days(1, size=30, change=lambda frame: frame.assign(a=[1000, *frame.a[1:]]))
    assert 1.5 < watch.batches[-1].assessment.error_ratio < 7.5
    assert watch.sent == []
