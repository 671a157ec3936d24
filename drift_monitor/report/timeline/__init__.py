"""A monitor's history in constant space: `points`, merged into `buckets`, stored by `codec`.

`pairing` finds the batch that labels belong to.
"""
