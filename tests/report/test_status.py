from dataclasses import replace

from drift_monitor.policy.alerts import Alert
from tests.report.histories import status_of
from tests.samples import houses


def test_a_calm_batch_does_not_hide_an_open_alert(house_baseline):
    silence = Alert("silence", "alert", "", "No batch for 2 days.")
    status = replace(status_of(house_baseline.check(houses(300, 1))), open_alerts=[silence])
    assert [notice.status for notice in status.notices()] == ["alert", "ok"]
