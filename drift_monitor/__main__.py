"""``python -m drift_monitor`` is the ``drift-monitor`` command."""

from drift_monitor.cli import main

if __name__ == "__main__":
    main()
