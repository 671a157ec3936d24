"""Terminal and notebook display of results: the one place that looks up to the report layer."""

from importlib import import_module


class Displayed:
    """Hands ``repr`` and notebook display to the report layer, which loads on first use."""

    def __repr__(self) -> str:
        return str(import_module("drift_monitor.report.display").as_text(self))

    def _repr_html_(self) -> str:
        return str(import_module("drift_monitor.report.display").as_html(self))
