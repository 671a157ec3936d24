"""The measures of error. To add one, write its class in this folder and list it in ``catalogue``.

The fit, summaries, assessments, reviews of labels and their stored forms then all carry it.
"""
