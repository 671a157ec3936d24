"""Labels by id. `delivery` reads them, `books` counts them by batch, `teaching` lets the
projection learn from them, and `commits` makes one commit of all that.
"""
