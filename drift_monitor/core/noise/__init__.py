"""The model of each row's error, its projection to a batch, and the columns to blame.

A constant here that is called *tuned* was settled while scoring the accuracy benchmark's
development scenarios, and no script derives it. Judge a change of one by
``python -m benchmarks.accuracy --development``, never by the held-out scenarios.
"""
