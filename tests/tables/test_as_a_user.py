"""Through `fit` and `check`: every form of one table gives one answer."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import drift_monitor as dm
from tests.manual import run_python

SAVED = {
    "a.csv": lambda frame, path: frame.to_csv(path),
    "a.TSV.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "b.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "a.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "a.parquet": lambda frame, path: frame.astype({"city": "category"}).to_parquet(path),
    "a.arrow": lambda frame, path: frame.to_feather(path),
}
HELD = {"polars": pl.from_pandas, "Arrow": pa.table, "NumPy": lambda f: f.to_records(index=False)}


def sales(seed, rows=400):
    rng = np.random.default_rng(seed)
    area = rng.normal(90 + 20 * seed, 20, rows).round(2)
    columns = {
        "area": area,
        "city": rng.choice(["Malmö", "NA", "None", "007"], rows),
        "lift": rng.random(rows) < 0.5,
        "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, rows), "D"),
        "price": (3 * area + rng.normal(0, 10, rows)).round(2),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def baseline():
    return dm.fit(sales(0), "price")


@pytest.mark.parametrize("name", [*SAVED, *HELD])
def test_every_form_gives_the_frames_answer(tmp_path, baseline, name):
    def formed(frame):
        if name in HELD:
            return HELD[name](frame)
        SAVED[name](frame, tmp_path / name)
        return tmp_path / name

    expected = baseline.check(sales(1))
    assert baseline.check(formed(sales(1))).projected_mse == pytest.approx(expected.projected_mse)
    refitted = dm.fit(formed(sales(0)), "price")
    assert refitted.check(sales(1)).projected_mse == pytest.approx(expected.projected_mse)
    assert baseline.check(formed(sales(1)[:0])).status == "no_data"


def test_a_level_in_another_case_says_so(baseline):
    found = baseline.check(sales(0).replace({"city": {"Malmö": "MALMÖ"}})).findings
    assert "'MALMÖ' differs from 'Malmö' only in letter case" in found[0].message


def test_many_new_levels_leave_a_small_summary(baseline):
    batch = sales(0, 50_000).assign(city=[f"new {row}" for row in range(50_000)])
    assert len(baseline.summarize(batch).to_bytes()) < 20_000


def test_the_manuals_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sales(0).to_parquet("train.parquet")
    sales(1).to_csv("batch.csv.gz")
    sales(1).to_csv("export.csv", sep=";", decimal=",", encoding="cp1252")
    assert run_python("docs/tables.md")["baseline"].check(sales(0)).status == "ok"
