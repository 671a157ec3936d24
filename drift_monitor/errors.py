"""The errors that users are expected to meet. Each message says what to do next."""


class InputError(ValueError):
    """The data, an option or a configuration file cannot be used as given."""


class StoreError(RuntimeError):
    """The MLflow store or a data source is unreachable, damaged or of a newer format."""
