"""What a monitor shows people: its `results`, its `status`, its `history` and the HTML `page`.

The `timeline` is what the page's charts remember.
"""
