"""MLflow itself: the connection, experiments, artifacts and the model registry."""
