import re
from pathlib import Path

import pandas as pd

import drift_monitor as dm

LEARNING = r"at ([\d.]+)× instead of ([\d.]+)× \(real: ([\d.]+)×"


def test_the_demo_tells_its_story_and_can_run_twice(cli, tmp_path):
    folder = tmp_path / "drift-monitor-demo"
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    first = cli("demo")
    assert (first.status, first.err) == (0, "")
    # The projection raises an incident and ends it, and labels then show what it cannot.
    told = re.findall(r"Week of \d+ (\w+)(, by its labels)?[^:]*: ([A-Z]+) The", first.text)
    assert ("May", "", "ALERT") in told
    assert [(bool(labels), status) for _, labels, status in told[-2:]] == [
        (False, "OK"),
        (True, "ALERT"),
    ]
    learnt, unaided, real = map(float, re.search(LEARNING, first.text).groups())
    assert abs(learnt - real) < abs(unaided - real)
    assert "Missing direction: season = 'summer'" in first.text
    assert "Week of 19 June: ALERT season" in first.text

    uri = f"sqlite:///{folder}/mlflow.db"
    monitor = dm.Monitor("demo-bikes", uri)
    history, status = monitor.history(), monitor.status()
    (summer,) = status.past_incidents
    assert (summer.start[:7], summer.cause.columns, status.status) == ("2011-05", ["temp"], "alert")
    assert f"error from temp, with a peak of {summer.peak_ratio:.2f}×" in first.text
    assert status.headline in first.text
    assert f"would have cut the error by {status.refit.gain:.0%}" in first.text
    times = [entry["timestamp"][:10] for entry in history if entry["kind"] == "batch"]
    assert (len(times), times[0], times[-1]) == (35, "2011-05-01", "2011-12-25")
    for line in (folder / "demo-bikes.html", monitor.dashboard_url, f"--backend-store-uri {uri}"):
        assert str(line) in first.out
    assert "Realised, from labels" in (folder / "demo-bikes.html").read_text("utf-8")

    assert cli("demo") == first
    assert monitor.history() == history
    assert (folder / "notes.txt").read_text() == "mine"
    assert not (tmp_path / "store").exists()


def test_the_data_is_the_whole_year_with_its_credit(cli):
    assert cli("demo --dir d --data-only").status == 0
    weeks = [pd.read_csv(path) for path in sorted(Path("d/data/weeks").iterdir())]
    train = pd.read_csv("d/data/train.csv")
    assert len(train) + sum(map(len, weeks)) == 8645
    assert (train.time.max(), weeks[0].time.min()) == ("2011-04-30 23:00:00", "2011-05-01 00:00:00")
    assert "bikers" not in weeks[0]
    assert "CC BY 4.0" in Path("d/data/CREDIT.md").read_text()


def test_a_users_file_is_never_replaced(cli):
    for mine in (Path("a/data/train.csv"), Path("b/demo-bikes.html")):
        mine.parent.mkdir(parents=True)
        mine.write_text("mine")
        failed = cli("demo --dir", mine.parts[0])
        assert (failed.status, mine.read_text()) == (2, "mine")
        assert str(mine) in failed.err
