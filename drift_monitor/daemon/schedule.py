"""When a monitor ticks: cron expressions with cron's own meaning, and intervals.

APScheduler's cron trigger counts weekdays from Monday, joins the day of the month and the weekday
with AND, and fires twice when the clocks go back. ``cronsim`` follows Debian's cron on all three.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


@dataclass(frozen=True)
class Cron:
    """A five-field cron expression."""

    expression: str

    @classmethod
    def parse(cls, text: str) -> Cron:
        """Check an expression or a nickname such as ``@daily``; raise ValueError if it is bad."""
        expression = _NICKNAMES.get(text.strip().lower(), text)
        if len(expression.split()) != 5:
            raise ValueError(
                "a cron expression has five fields (minute, hour, day of month, month, weekday), "
                "such as '*/15 * * * *'; an interval is written {seconds: 30}"
            )
        try:
            next(CronSim(expression, datetime.now(UTC)))
        except CronSimError as error:
            raise ValueError(f"{str(error).lower()} in the cron expression") from None
        except StopIteration:
            raise ValueError("this cron expression never fires") from None
        return cls(expression)


def next_tick(schedule: Cron | timedelta, after: datetime, zone: ZoneInfo) -> datetime:
    """Return the first tick later than `after`, in UTC."""
    after = after.astimezone(UTC)
    if isinstance(schedule, timedelta):
        return after + schedule
    # During a repeated hour, cronsim first offers that hour's earlier occurrence.
    ticks = (tick.astimezone(UTC) for tick in CronSim(schedule.expression, after.astimezone(zone)))
    return next(tick for tick in ticks if tick > after)
