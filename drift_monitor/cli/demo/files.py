"""The demo's data: a year of bike rentals, as a training file and weekly batches."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, timedelta
from importlib.resources import files
from pathlib import Path

import pandas as pd

from drift_monitor.errors import InputError

TARGET = "bikers"
FEATURES = ["temp", "hum", "windspeed", "workingday", "hr", "weathersit"]
FIRST_DAY = date(2011, 1, 1)
TRAINING_DAYS = 120
SEASONS = {1: "winter", 2: "spring", 3: "summer", 4: "autumn"}


@dataclass(frozen=True)
class Week:
    """A week's rows without the target, and the same rows with it."""

    start: date
    batch: Path
    labels: Path


def write_once(path: Path, content: bytes) -> Path:
    """Create a file, or accept an identical one. Any other file there is not ours to replace."""
    if not path.exists() or not path.stat().st_size:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    elif path.read_bytes() != content:
        raise InputError(f"{path} is not the demo's own file. Move it, or choose another --dir.")
    return path


def write_data(folder: Path) -> tuple[Path, list[Week]]:
    """Write ``train.csv``, ``weeks/`` and ``labels/``, with the data's credit beside them."""
    data = files("drift_monitor.cli.demo").joinpath("data")
    with data.joinpath("bikeshare.csv").open("rb") as file:
        year = pd.read_csv(file)
    hours = pd.to_timedelta(24 * (year["day"] - 1) + year["hr"], unit="h")
    year["time"] = pd.Timestamp(FIRST_DAY) + hours
    year["season"] = year["season"].map(SEASONS)
    week_number = (year["day"] - 1 - TRAINING_DAYS) // 7
    year = year[["time", *FEATURES, "season", TARGET]]

    def write(name: str, rows: pd.DataFrame) -> Path:
        return write_once(folder / name, rows.to_csv(index=False, lineterminator="\n").encode())

    train, weeks = write("train.csv", year[week_number < 0]), []
    for number in range(week_number.max() + 1):
        start, rows = FIRST_DAY + timedelta(TRAINING_DAYS + 7 * number), year[week_number == number]
        batch = write(f"weeks/{start}.csv", rows.drop(columns=TARGET))
        weeks.append(Week(start, batch, write(f"labels/{start}.csv", rows)))
    write_once(folder / "CREDIT.md", data.joinpath("README.md").read_bytes())
    return train, weeks
