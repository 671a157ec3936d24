"""Files through fsspec, against moto's S3 server on loopback."""

from drift_monitor.daemon.validation import validate
from tests.servers import free_port
from tests.sites import csv, rows
from tests.sources.s3 import SECRET


def test_new_grown_and_replaced_objects(site, bucket):
    site.configure(bucket.source("in/*.csv"))
    log, other, replacement = rows(120), rows(40, 2), rows(45, 3)
    assert site.clean_tick() == []
    bucket.put("in/a.csv", csv(log[:70]))
    bucket.put("in/b.csv", csv(other))
    bucket.put("in/notes.txt", b"not matched")
    assert site.clean_tick() == [70, 40]
    bucket.put("in/b.csv", csv(other))
    assert site.clean_tick() == []
    bucket.put("in/a.csv", csv(log))
    bucket.put("in/b.csv", csv(replacement))
    assert site.clean_tick() == [50, 45]
    site.assert_counted(log, other, replacement)
    assert site.monitor.ingest(f"s3://{bucket.name}/in/b.csv").duplicate


def test_a_partitioned_folder_with_a_bad_object(site, bucket):
    site.configure(bucket.source("requests"))
    frame = rows(90).assign(city=["Oslo"] * 50 + ["Bergen"] * 40)
    inside = frame.drop(columns="city")
    bucket.put("requests/", b"")
    bucket.put("requests/_SUCCESS", b"")
    bucket.put("requests/date=2026-03-02/city=Bergen/part-0.parquet", inside[50:].to_parquet())
    bucket.put("requests/date=2026-03-01/city=Oslo/part-0.parquet", inside[:50].to_parquet())
    bucket.put("requests/date=2026-03-01/city=Oslo/part-1.parquet", b"this is not Parquet")
    bucket.put("requests-old/part-0.parquet", frame.to_parquet())
    assert site.tick() == [50, 40]
    assert [result.timestamp[:10] for result in site.results] == ["2026-03-01", "2026-03-02"]
    assert [failure.kind for failure in site.failures] == ["skipped"]
    assert site.clean_tick() == []
    site.assert_counted(frame)
    assert all(check.ok for check in validate(site.config))


def test_a_missing_bucket_is_not_taken_for_an_empty_one(site, bucket):
    bucket.client.delete_bucket(Bucket=bucket.name)
    site.configure(bucket.source("in/*.csv"))
    site.tick()
    assert "does not exist" in site.failures[0].message


def test_a_server_that_is_down_alerts_without_the_secret(site, bucket, webhook, caplog):
    source = bucket.source("in", endpoint_url=f"http://127.0.0.1:{free_port()}")
    source["storage_options"]["config_kwargs"] = {"retries": {"max_attempts": 0}}
    site.configure(source, alerts=[webhook.url])
    site.tick()
    assert site.failures[0].kind == "store"
    assert "Could not connect" in webhook.messages[0]["message"]
    assert SECRET not in f"{caplog.text}{webhook.messages}{site.monitor.history()}"


def test_a_job_is_one_batch_once_it_has_finished(site, bucket):
    site.configure(bucket.source("in"))
    frames, folder = [rows(40), rows(50, 2)], "in/date=2026-03-01"
    bucket.put(f"{folder}/part-00000.parquet", frames[0].to_parquet())
    assert site.clean_tick() == []
    bucket.put(f"{folder}/part-00001.parquet", frames[1].to_parquet())
    bucket.put(f"{folder}/_SUCCESS", b"")
    bucket.put(f"{folder}/_temporary/0/x", b"x")
    assert site.clean_tick() == []
    bucket.client.delete_object(Bucket=bucket.name, Key=f"{folder}/_temporary/0/x")
    assert site.clean_tick() == [90]
    assert site.results[0].batch_id == "date=2026-03-01"
    assert site.monitor.ingest(f"s3://{bucket.name}/{folder}").duplicate
