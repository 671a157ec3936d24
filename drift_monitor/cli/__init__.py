"""The ``drift-monitor`` command. Each command imports what it needs when it runs."""

from drift_monitor.cli.app import main

__all__ = ["main"]
