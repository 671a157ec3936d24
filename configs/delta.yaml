# Requests and their outcomes in two Delta tables on S3. This needs the delta and s3 extras.
tracking_uri: ${MLFLOW_TRACKING_URI}
monitors:
  - name: prices
    source:
      delta: s3://example-bucket/lake/requests  # with the usual AWS credentials
      split: {column: created_at, every: day}
    labels: {delta: "s3://example-bucket/lake/outcomes"}
    schedule: 15m
    no_data_after: 1d
    alerts: ["${ALERT_URL}"]
