"""A monitor's records in MLflow."""
