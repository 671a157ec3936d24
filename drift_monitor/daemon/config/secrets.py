"""Keep a configuration's secrets out of messages that other libraries wrote."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from drift_monitor.daemon.config.model import Config
from drift_monitor.plumbing.redaction import scrub

_SECRET_NAME = re.compile(r"pass|pwd|token|secret|key|credential|auth|connection_string", re.I)
#: Shorter values are ports, counts and the like, and hiding them would garble every message.
_SHORTEST_SECRET = 8


class Redactor:
    """Removes credentials in URLs, secret options, and whatever came from the environment."""

    def __init__(self, config: Config, tracking_uri: str | None) -> None:
        self._uris = [uri for uri in (config.tracking_uri, tracking_uri) if uri]
        self._masks: dict[str, str] = {}
        for monitor in config.monitors:
            self._masks |= dict.fromkeys(monitor.alerts, "***")
            for source in filter(None, (monitor.source, monitor.labels)):
                self._uris += source.urls()
                self._masks |= dict.fromkeys(_secret_values(source.private_options()), "***")
        for name, value in config._from_environment.items():
            if len(value) >= _SHORTEST_SECRET or _SECRET_NAME.search(name):
                self._masks[value] = f"${{{name}}}"

    def __call__(self, text: str) -> str:
        for secret in sorted(self._masks, key=len, reverse=True):
            text = text.replace(secret, self._masks[secret])
        return scrub(text, *self._uris)


def _secret_values(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _secret_values(value)
        elif isinstance(value, str) and value and _SECRET_NAME.search(str(name)):
            yield value
