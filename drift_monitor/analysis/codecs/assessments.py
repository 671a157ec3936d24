"""An assessment as the JSON values that a monitor's commit holds."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter

from drift_monitor.analysis.assessment import Assessment


@cache
def _adapter() -> TypeAdapter[Assessment]:
    return TypeAdapter(Assessment)


def encode_assessment(assessment: Assessment) -> dict[str, Any]:
    return assessment.to_dict()


def decode_assessment(values: dict[str, Any]) -> Assessment:
    return _adapter().validate_python(values)
