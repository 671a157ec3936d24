"""The detectors, which each read the evidence and say what they find, and what they share.

To add a finding, write a function of the ``Evidence`` here and list it in ``detectors``.

The constants in these modules were set by judgement, against the tests' harmful and harmless
batches. None was fitted. Unless its comment says otherwise, each trades missed harm against
false alarms.
"""
