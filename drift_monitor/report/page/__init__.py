"""The HTML report: its `content`, and the `charts` and `axes` that the templates draw."""
