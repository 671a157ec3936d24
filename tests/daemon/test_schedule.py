"""Expected times follow crontab(5), and cron(8) on daylight saving."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from drift_monitor.daemon.schedule import Cron, next_tick


def ticks(expression, after, count, zone="UTC"):
    schedule, zone = Cron.parse(expression), ZoneInfo(zone)
    moment, found = datetime.fromisoformat(after), []
    for _ in range(count):
        moment = next_tick(schedule, moment, zone)
        found.append(moment.astimezone(zone))
    return found


@pytest.mark.parametrize(
    ("weekdays", "expected"),
    [
        ("1-5", "Mon Tue Wed Thu Fri Mon"),
        ("0", "Sun Sun"),
        ("7", "Sun Sun"),
        ("5-7", "Sun Fri Sat Sun"),
        ("sun-thu", "Sun Mon Tue Wed Thu Sun"),
        ("mon-fri/2", "Mon Wed Fri Mon"),
        ("*/2", "Sun Tue Thu Sat Sun"),
    ],
)
def test_weekdays_count_from_sunday(weekdays, expected):
    found = ticks(f"0 6 * * {weekdays}", "2026-03-01T00:00Z", len(expected.split()))
    assert " ".join(f"{tick:%a}" for tick in found) == expected


def test_day_of_month_or_weekday():
    # The example in crontab(5): the 1st, the 15th, and every Friday.
    found = ticks("30 4 1,15 * 5", "2026-03-31T12:00Z", 6)
    assert [tick.day for tick in found] == [1, 3, 10, 15, 17, 24]


@pytest.mark.parametrize(
    ("nickname", "expected"),
    [
        ("@hourly", "2026-03-04T11:00Z"),
        ("@daily", "2026-03-05T00:00Z"),
        ("@weekly", "2026-03-08T00:00Z"),
        ("@monthly", "2026-04-01T00:00Z"),
        ("@yearly", "2027-01-01T00:00Z"),
    ],
)
def test_nicknames(nickname, expected):
    assert ticks(nickname, "2026-03-04T10:20Z", 1) == [datetime.fromisoformat(expected)]


def test_a_fixed_time_fires_once_when_the_clocks_go_back():
    found = ticks("30 1 * * *", "2026-10-31T12:00Z", 2, "America/New_York")
    assert [f"{tick:%d %H:%M %Z}" for tick in found] == ["01 01:30 EDT", "02 01:30 EST"]


def test_a_start_inside_the_repeated_hour_does_not_look_back():
    (found,) = ticks("30 1 * * *", "2026-11-01T01:10-05:00", 1, "America/New_York")
    assert f"{found:%d %H:%M}" == "02 01:30"


def test_a_skipped_time_fires_as_soon_as_the_clocks_have_gone_forward():
    found = ticks("30 2 * * *", "2026-03-07T12:00Z", 2, "America/New_York")
    assert [f"{tick:%d %H:%M}" for tick in found] == ["08 03:00", "09 02:30"]


@pytest.mark.parametrize("night", ["2026-03-08T04:00Z", "2026-11-01T03:00Z"])
def test_a_wildcard_hour_keeps_its_pace_through_both_changes(night):
    found = [tick.astimezone(UTC) for tick in ticks("*/30 * * * *", night, 12, "America/New_York")]
    assert found[-1] - found[0] == 11 * timedelta(minutes=30)


def test_an_interval_is_elapsed_time():
    zone = ZoneInfo("Europe/Oslo")
    before = datetime(2026, 3, 28, 12, tzinfo=zone)
    assert next_tick(timedelta(days=1), before, zone).astimezone(zone).hour == 13


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("0 0 30 2 *", "day-of-month"),
        ("61 * * * *", "minute"),
        ("* * * *", "five fields"),
        ("0 0 0 * * *", "five fields"),
        ("@reboot", "five fields"),
    ],
)
def test_bad_expressions_are_refused(expression, cause):
    with pytest.raises(ValueError, match=cause):
        Cron.parse(expression)
