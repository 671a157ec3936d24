"""Where a scheduled monitor's rows come from.

A kind of source is a folder here, with a `SourceSettings` for its keys and a `Source` that reads
its rows, and one line in `registry.SOURCES`.
"""
