"""With a key a row counts once, and the index knows its batch and its prediction."""

import time
import uuid
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from sklearn.ensemble import HistGradientBoostingRegressor

import drift_monitor as dm
from drift_monitor.cli.app import invoke
from drift_monitor.storage.ledger.commits import Ledger
from drift_monitor.storage.rows import catalogue, index
from drift_monitor.storage.rows.hashing import hash_keys, salt_of
from tests.monitors import DAY, assert_omega, rows, stored_content

ALL = rows(1, 1000).assign(id=np.arange(1000))


@pytest.fixture
def keyed(store_uri, baseline):
    monitor = dm.Monitor("m", store_uri, key="id")
    monitor.set_baseline(baseline)
    with monitor.deferred():
        yield monitor


def look_up(monitor, ids):
    return monitor._replica.read(
        lambda state: state.rows.lookup(hash_keys(pa.array(ids), salt_of(state.facts)))
    )


def index_files(folder):
    return sorted(folder.rglob("rows/*/*.npz"))


def test_a_row_counts_once_wherever_it_turns_up(keyed, store_uri, tmp_path):
    first = keyed.ingest(pd.concat([ALL[:100], ALL[:30].assign(a=9.0)]), "first")
    assert (first.batch.rows, first.repeats, first.duplicate) == (100, 30, False)
    assert "Left out 30 rows" in str(first)
    other = dm.Monitor("m", store_uri)  # The store remembers the key.
    ALL[50:200].sample(frac=1, random_state=0).to_csv(tmp_path / "a.csv", index=False)
    assert other.ingest(tmp_path / "a.csv").to_dict()["repeats"] == 50
    again = keyed.ingest(ALL[20:60].astype({"id": float}), "again")
    assert (again.duplicate, again.repeats) == (True, 40)
    ALL[190:250].to_json(tmp_path / "b.jsonl", orient="records", lines=True, double_precision=15)
    assert keyed.ingest(tmp_path / "b.jsonl").batch.rows == 50
    assert_omega(keyed, [ALL[:250]])


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_long_ids_stay_exact_in_files(keyed, tmp_path, name):
    frame, path = ALL[:60].assign(id=lambda f: f.id + 2**62), tmp_path / name
    if name.endswith("jsonl"):
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    assert keyed.ingest(path).batch.rows == 60
    assert keyed.ingest(frame.astype({"id": str})).repeats == 60


def test_no_id_is_stored_and_uuid_objects_are_their_text(keyed, tmp_path):
    ids = [uuid.UUID(int=7**44 + number) for number in range(50)]
    keyed.ingest(ALL[:50].assign(id=ids))
    assert keyed.ingest(ALL[:50].assign(id=[str(one) for one in ids])).duplicate
    assert len(index_files(tmp_path)) == 1
    for content in stored_content(tmp_path):
        assert str(ids[0]).encode() not in content
        assert ids[0].bytes not in content


def test_rows_without_a_key_count_and_are_reported(keyed):
    frame = ALL[:100].assign(id=ALL.id[:100].where(ALL.id[:100] >= 10))
    result = keyed.ingest(frame)
    assert (result.batch.rows, result.without_key, result.repeats) == (100, 10, 0)
    assert "10 rows without a key" in str(result)
    assert keyed.ingest(ALL[100:105].assign(id=None)).without_key == 5
    assert_omega(keyed, [ALL[:105]])


def test_a_missing_or_misused_key_is_refused(keyed, store_uri):
    with pytest.raises(dm.InputError, match=r"no column .id., which is the monitor's key"):
        keyed.ingest(rows(1))
    with pytest.raises(dm.InputError, match="one of the baseline's features"):
        keyed.set_baseline(dm.fit(ALL, "y", features=["a", "id"]))
    with pytest.raises(dm.InputError, match="one of the baseline's features"):
        dm.Monitor("m", store_uri, key="a").ingest(ALL)
    with pytest.raises(dm.InputError, match="key and its segments"):
        dm.Monitor("m", store_uri, segments="id").ingest(ALL)
    with pytest.raises(dm.InputError, match="row 2: this id has been rounded"):
        keyed.ingest(ALL[:2].assign(id=[1, 2.0**60]))
    with pytest.raises(dm.InputError, match="one column's name"):
        dm.Monitor("m", store_uri, key=["id", "a"])
    assert keyed.status().rows == 0


def test_a_retracted_batchs_rows_are_free_again(keyed):
    keyed.ingest(ALL[:100], "one")
    keyed.ingest(ALL[100:200], "two")
    keyed.retract("one")
    assert keyed.ingest(ALL[:200]).repeats == 100
    assert_omega(keyed, [ALL[:200]])


def test_the_ids_of_another_column_are_other_rows(keyed, store_uri):
    keyed.ingest(ALL[:100])
    other = ALL[100:200].assign(order=np.arange(100))
    assert dm.Monitor("m", store_uri, key="order").ingest(other).repeats == 0


def test_the_loser_of_a_race_leaves_out_the_winners_rows(store_uri, monitor, monkeypatch):
    append, rival = Ledger.append, [dm.Monitor("m", store_uri, key="id")]

    def overtaken(self, commit):
        if rival:
            rival.pop().ingest(ALL[:150])  # It also draws the salt first.
        return append(self, commit)

    monkeypatch.setattr(Ledger, "append", overtaken)
    assert dm.Monitor("m", store_uri, key="id").ingest(ALL[100:300]).repeats == 50
    assert monitor.ingest(ALL[:300]).duplicate
    assert_omega(monitor, [ALL[:300]])


def test_an_index_whose_commit_failed_does_not_count(keyed, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "append", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            keyed.ingest(ALL[:100])
    assert keyed.ingest(ALL[:100]).batch.rows == 100
    assert len(index_files(tmp_path)) == 2
    keyed.forget_rows()
    assert index_files(tmp_path) == []


@pytest.mark.parametrize("sieved", [1, 10**6])
def test_a_lookup_gives_the_batch_the_prediction_and_the_segment(
    store_uri, baseline, monkeypatch, sieved
):
    monkeypatch.setattr(index, "_SIEVED_ROWS", sieved)
    monitor = dm.Monitor("m", store_uri, key="id", segments="city")
    monitor.set_baseline(baseline)
    frame = ALL.assign(a=ALL.a.where(ALL.id != 700))
    monitor.ingest(frame[:500])
    monitor.ingest(frame[300:][::-1])
    ids = [900, 3, 700, 400, 3]
    found = look_up(dm.Monitor("m", store_uri), [*ids, 5000, None])
    assert found.seqs.tolist() == [2, 1, 2, 1, 1, -1, -1]
    assert found.segments.tolist() == [*frame.city[ids], None, None]
    expected = smf.ols("y ~ a + b + city", rows(0, 3000)).fit().predict(frame)[ids]
    np.testing.assert_allclose(found.predictions, [*expected, np.nan, np.nan], atol=1e-5)


@pytest.mark.parametrize("source", ["column", "model"])
def test_another_models_predictions_are_kept(store_uri, source):
    train = rows(0, 500)
    model = HistGradientBoostingRegressor(max_iter=5).fit(train[["a", "b"]], train.y)
    frame = ALL.assign(p=model.predict(ALL[["a", "b"]]))
    options = {"model": model} if source == "model" else {"prediction": "p", "features": ["a", "b"]}
    monitor = dm.Monitor("m", store_uri, key="id")
    monitor.set_baseline(
        dm.fit(frame[["a", "b", "y", "p"][: 3 + (source == "column")]], "y", **options)
    )
    result = monitor.ingest(frame[:100].assign(p=frame.p.where(frame.id != 5)))
    assert result.batch.rows_used == 100
    np.testing.assert_allclose(look_up(monitor, [7, 2]).predictions, frame.p[[7, 2]], atol=1e-5)
    dm.Monitor("m", store_uri).ingest(ALL[100:200])  # It has neither the column nor the model.
    found = look_up(monitor, [150])
    assert (found.seqs[0], np.isnan(found.predictions[0])) == (2, True)


def test_indexes_expire_and_are_deleted(keyed, store_uri, tmp_path, monkeypatch):
    now = time.time()
    keyed.ingest(ALL[:100])
    monkeypatch.setattr(time, "time", lambda: now + 89 * DAY)
    assert keyed.ingest(ALL[50:200]).repeats == 50
    assert len(index_files(tmp_path)) == 2
    monkeypatch.setattr(time, "time", lambda: now + 91 * DAY)
    keyed.flush()
    assert len(index_files(tmp_path)) == 1
    assert look_up(keyed, [0, 150]).seqs.tolist() == [-1, 2]
    dm.Monitor("m", store_uri, keep_rows=timedelta(days=1)).flush()
    assert index_files(tmp_path) == []
    assert keyed.status().rows == 200


def test_a_lost_index_stops_the_count_until_the_rows_are_forgotten(keyed, store_uri, tmp_path):
    keyed.ingest(ALL[:100])
    index_files(tmp_path)[0].write_bytes(b"damaged")
    with pytest.raises(dm.StoreError, match="forget-rows"):
        dm.Monitor("m", store_uri).ingest(ALL[50:200])
    assert invoke(["forget-rows", "--name", "m", "--tracking-uri", store_uri]) == 0
    assert keyed.ingest(ALL[100:200]).batch.rows == 100


def test_many_small_batches_are_searched_through_guides(
    keyed, store_uri, reads, monkeypatch, tmp_path
):
    for module in (catalogue, index):
        monkeypatch.setattr(module, "PAGE", 4)
    monkeypatch.setattr(index, "_FEWEST_GUIDED", 2)
    for start in range(0, 130, 10):
        keyed.ingest(ALL[start : start + 10], f"from {start}")
    keyed.retract("from 40")
    keyed.flush()
    keyed._writer.finish()
    reads.clear()
    found = look_up(dm.Monitor("m", store_uri), [5, 45, 75, 999])
    assert found.seqs.tolist() == [1, -1, 8, -1]
    opened = [path for path in reads if path.startswith("rows/") and "guide" not in path]
    assert len(opened) == 4  # The two that have a row, and the two of the latest page.
    next(path for path in index_files(tmp_path) if "guide" in path.name).write_bytes(b"damaged")
    assert dm.Monitor("m", store_uri).ingest(ALL[:150]).repeats == 120
    keyed.ingest(ALL[150:160], "last")
    reads.clear()
    keyed.ingest(ALL[160:170])
    assert len([path for path in reads if path.startswith("rows/")]) <= 2  # What "last" added.
    keyed.forget_rows()
    assert index_files(tmp_path) == []


def test_a_batch_is_dated_by_its_middle_new_row(keyed, store_uri, tmp_path):
    monitor = dm.Monitor("m", store_uri, time="at")
    frame = ALL.assign(at=pd.date_range("2026-03-01", periods=1000, freq="h"))
    frame.loc[0, "at"] = pd.Timestamp("2200-01-01")
    assert monitor.ingest(frame[:5]).timestamp == "2026-03-01T03:00:00+00:00"
    frame[:8].to_csv(tmp_path / "a.csv")
    assert monitor.ingest(tmp_path / "a.csv").timestamp == "2026-03-01T06:00:00+00:00"
    assert monitor.ingest(frame[8:20], timestamp="2026-05-01").timestamp.startswith("2026-05-01")
    assert monitor.ingest(frame[20:30].assign(at=None)).batch.rows == 10
    with pytest.raises(dm.InputError, match="which is the monitor's time"):
        monitor.ingest(ALL[30:40])
    with pytest.raises(dm.InputError, match=r"column .at., row 2"):
        monitor.ingest(ALL[30:32].assign(at=["2026-03-01", "soon"]))


def test_the_command_sets_both(monitor, store_uri, tmp_path):
    for name, part in (("a.csv", ALL[:100]), ("b.csv", ALL[50:150])):
        part.assign(at="2026-03-01").to_csv(tmp_path / name, index=False)
    store = ["--name", "m", "--tracking-uri", store_uri]
    assert invoke(["ingest", str(tmp_path / "a.csv"), *store, "--key", "id", "--time", "at"]) == 0
    assert invoke(["ingest", str(tmp_path / "b.csv"), *store]) == 0
    assert (monitor.status().rows, monitor.status().timestamp[:10]) == (150, "2026-03-01")
    assert invoke(["ingest", str(tmp_path / "a.csv"), *store, "--key", "", "--batch-id", "a"]) == 0
    assert monitor.status().rows == 250


def test_keys_in_an_index_in_nullable_integers_and_in_a_folder(keyed, tmp_path):
    frame = ALL.assign(id=pd.array([None, *range(2**62, 2**62 + 999)], "Int64"))
    assert keyed.ingest(frame[:50]).without_key == 1
    assert keyed.ingest(frame[1:80].set_index("id")).repeats == 49
    (folder := tmp_path / "parts").mkdir()
    frame[60:100].to_parquet(folder / "a.parquet")
    frame[90:120].to_csv(folder / "b.csv", index=False)
    assert keyed.ingest(folder).repeats == 30
    assert_omega(keyed, [ALL[:120]])


def test_the_time_may_be_a_feature(store_uri, tmp_path):
    frame = ALL.assign(at=pd.date_range("2026-03-01", periods=1000, freq="h"))
    monitor = dm.Monitor("m", store_uri, key="id", time="at")
    monitor.set_baseline(dm.fit(frame, "y", features=["a", "at"]))
    frame[:3].to_csv(tmp_path / "a.csv", index=False)
    assert monitor.ingest(tmp_path / "a.csv").timestamp == "2026-03-01T01:00:00+00:00"
    assert monitor.ingest(frame[:0]).batch.rows == 0
