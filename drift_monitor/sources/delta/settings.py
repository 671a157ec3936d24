"""The keys of a ``delta`` source."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo

from drift_monitor.plumbing.config_fields import NonEmpty, config_folder
from drift_monitor.sources.settings import SourceSettings


def _beside_file(location: str, info: ValidationInfo) -> str:
    return location if "://" in location else str(config_folder(info) / Path(location).expanduser())


class DeltaSettings(SourceSettings):
    """The rows that arrive in a Delta table, locally or on S3."""

    delta: Annotated[NonEmpty, AfterValidator(_beside_file), Field(repr=False)]
    storage_options: dict[str, Any] = Field(default={}, repr=False)
    start: Annotated[int, Field(ge=0, strict=True)] | None = None
    table_id: NonEmpty | None = None

    def urls(self) -> list[str]:
        return [self.delta]

    def private_options(self) -> Mapping[str, Any]:
        return self.storage_options
