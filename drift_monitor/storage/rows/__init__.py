"""The row index of a monitor with a ``key``: for each row a hash of its id, and its prediction.

`hashing` turns ids into hashes, `files` is what is stored, `catalogue` says which of those files
count, and `index` looks hashes up in them. ``state.rows`` is a monitor's `RowIndex`.
"""
