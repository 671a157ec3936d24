"""What a monitor shows people: its `results`, its `status`, its `history` and the HTML `page`.

`incidents` words the times of harm, and `by_itself` the verdicts that are not the monitor's status.
The `timeline` is what the page's charts remember.
"""
