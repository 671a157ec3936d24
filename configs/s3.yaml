# A Hive-partitioned folder on S3, such as requests/date=2026-03-01/region=eu/part-0.parquet.
# The baseline comes from the registered model, and changes when its alias moves.
tracking_uri: ${MLFLOW_TRACKING_URI}
timezone: Europe/Oslo
health: {port: 9108}
monitors:
  - name: prices
    follow: models:/prices@champion
    source: {files: "s3://example-bucket/requests"}  # with the usual AWS credentials
    labels: {files: "s3://example-bucket/outcomes/*.parquet"}
    schedule: "30 6 * * mon-fri"
    segments: region
    thresholds: {warning: 1.25, alert: 1.5}
    no_data_after: 4d
    remind_after: 1d
    alerts: ["${ALERT_URL}"]
