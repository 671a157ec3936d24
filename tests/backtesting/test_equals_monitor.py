"""A backtest says what a real monitor says of the same rows."""

import numpy as np
import pytest

import drift_monitor as dm
from tests.backtesting.histories import START, backtest, history
from tests.servers import Webhook, fresh_store

DAYS = 12


def eventful(seed, rows):
    """Draw a history with a shift, hidden noise, nulls and missing labels, each at its own time."""
    rng = np.random.default_rng(seed)
    moved, noisy, broken = rng.integers(1, DAYS - 5, 3)
    table = history(
        DAYS,
        lambda day: rng.integers(*rows),
        seed,
        shift=lambda day: 3.0 * (moved <= day < moved + 3),
        noise=lambda day: 3.0 if noisy <= day < noisy + 4 else 1.0,
    )
    day = (table["at"] - START).dt.days
    table.loc[(day == broken) & (rng.random(len(table)) < 0.3), "z"] = np.nan
    table.loc[(day >= 0) & (rng.random(len(table)) < 0.3) | (day == noisy - 1), "y"] = np.nan
    return table


@pytest.mark.parametrize(
    ("seed", "rows", "delay", "settings"),
    [
        (1, (60, 200), 2, {}),
        (2, (60, 200), None, {"thresholds": {"warning": 1.1, "alert": 1.3}}),
        (3, (100, 200), 1, {"segments": "shop"}),
        (4, (2, 15), 0, {}),
    ],
)
def test_a_backtest_equals_a_monitor(tmp_path, seed, rows, delay, settings):
    table = eventful(seed, rows)
    label_delay = None if delay is None else f"{delay}d"
    found = backtest(table, label_delay=label_delay, name="m", **settings).to_dict()

    later = table[table["at"] >= START]
    days = [(str(day), rows) for day, rows in later.groupby(later["at"].dt.date)]
    shown = []
    with Webhook() as hook:
        monitor = dm.Monitor("m", fresh_store(tmp_path), alerts=[hook.url], **settings)
        monitor.set_baseline(dm.fit(table[table["at"] < START].drop(columns="at"), "y"))
        with monitor.deferred():
            for i, (day, rows) in enumerate(days):
                result = monitor.ingest(rows.drop(columns="y"), batch_id=day, timestamp=day)
                if delay is not None and i >= delay and len(days[i - delay][1].dropna()):
                    monitor.add_labels(days[i - delay][1], batch_id=days[i - delay][0])
                monitor.flush()
                shown.append((monitor.status().status, result.batch.projected_mse))

    statuses, projected = zip(*shown, strict=True)
    assert tuple(batch["status"] for batch in found["batches"]) == statuses
    assert [batch["projected_mse"] for batch in found["batches"]] == pytest.approx(projected)
    assert [m["title"] for m in found["messages"]] == [m["title"] for m in hook.messages]
    for ours, real in zip(found["messages"], hook.messages, strict=True):
        assert ours["body"].split() == real["message"].split()[: len(ours["body"].split())]
    assert {"ok", "alert"} <= set(statuses)
