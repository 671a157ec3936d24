"""Tables for tests, and short ways to read an assessment."""

from pathlib import Path

import numpy as np
import pandas as pd

#: Reference material that is not part of the project. Tests that need it skip without it.
OUTSIDE = Path(__file__).parent.parent.parent / "shared"


def houses(rows, seed=0):
    """Return a linear table with numeric, boolean and categorical columns, and noise of sd 10."""
    rng = np.random.default_rng(seed)
    area = rng.gamma(9, 10, rows)
    frame = pd.DataFrame(
        {
            "area": area,
            "city": rng.choice(["Bergen", "Oslo", "Tromsø"], rows, p=[0.3, 0.5, 0.2]),
            "rooms": np.round(area / 25 + rng.normal(0, 0.6, rows)),
            "garden": rng.random(rows) < 0.4,
            "age": rng.uniform(0, 80, rows),
        }
    )
    effect = frame.city.map({"Bergen": 0, "Oslo": 40, "Tromsø": -15}).astype(float)
    mean = 50 + 2 * area + 4 * frame.rooms + 8 * frame.garden - 0.3 * frame.age + effect
    return frame.assign(price=mean + rng.normal(0, 10, rows))


def severities(assessment):
    """Return the worst severity of each kind of finding."""
    return {finding.kind: finding.severity for finding in reversed(assessment.findings)}


def finding(assessment, kind):
    return next(found for found in assessment.findings if found.kind == kind)
