"""How anything is shown, with no knowledge of what it is.

A result makes a `card`, which holds `sections` written in `wording`. `terminal` and `markup` draw
it. They import rich and Jinja, so nothing imports them until there is something to show.
"""
