# The least that a monitor needs. Give it a baseline first:
#   drift-monitor fit train.csv --target price --name prices
#   drift-monitor run configs/files.yaml
monitors:
  - name: prices
    source: {files: "incoming/*.parquet"}  # relative to this file
    schedule: "*/15 * * * *"
    alerts: ["json://localhost:9000/hook"]  # Apprise URLs
