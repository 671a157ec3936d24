"""The kinds of source, and how a configuration file chooses one."""

from __future__ import annotations

import operator
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Discriminator, Tag

from drift_monitor.sources.delta.source import DeltaSource
from drift_monitor.sources.files.source import FileSource
from drift_monitor.sources.settings import SourceSettings
from drift_monitor.sources.source import Source
from drift_monitor.sources.sql.source import SqlSource

#: Each kind of source, by the key that chooses it.
SOURCES: dict[str, type[Source[Any]]] = {
    "files": FileSource,
    "sql": SqlSource,
    "delta": DeltaSource,
}
#: The name that pydantic puts in an error's path for each kind.
SOURCE_TAGS = {key: f"<{key}>" for key in SOURCES}


def open_source(settings: SourceSettings, conditions: str) -> Source[Any]:
    """Return the source that `settings` describe. Nothing is reached yet."""
    (kind,) = (kind for kind in SOURCES.values() if type(settings) is kind.settings_type)
    return kind(settings, conditions)


def _tag(value: Any) -> str | None:
    if not isinstance(value, dict) or not value:
        return None

    def required_keys_given(key: str) -> int:
        fields = SOURCES[key].settings_type.model_fields
        return sum(name in value and field.is_required() for name, field in fields.items())

    # A misspelt key is named if the rest is checked as the kind of source that it is most like.
    chosen = [key for key in SOURCES if key in value] or [max(SOURCES, key=required_keys_given)]
    return SOURCE_TAGS[chosen[0]] if len(chosen) == 1 else None


if TYPE_CHECKING:
    AnySourceSettings = SourceSettings
else:
    _TAGGED = [
        Annotated[kind.settings_type, Tag(SOURCE_TAGS[key])] for key, kind in SOURCES.items()
    ]
    _CHOICES = " or ".join(map(repr, SOURCES))
    #: The type of a key that holds the settings of any one source.
    AnySourceSettings = Annotated[
        reduce(operator.or_, _TAGGED),
        Discriminator(
            _tag,
            custom_error_type="source",
            custom_error_message=f'give either {_CHOICES}, as in {{files: "incoming/*.csv"}}',
        ),
    ]
