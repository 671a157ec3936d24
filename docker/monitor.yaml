# The monitor that compose.yaml runs. MLFLOW_TRACKING_URI names the store.
dashboard_url: http://127.0.0.1:5000
# Inside the container. Compose publishes the port on the host's loopback only.
health: {host: 0.0.0.0, port: 9108}
monitors:
  - name: bikes
    source: {files: /data/demo/data/weeks/*.csv}
    schedule: {seconds: 30}
    # alerts: ["${ALERT_URL}"]
