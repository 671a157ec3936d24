"""Keeping passwords and tokens out of messages and logs."""

import re
from urllib.parse import unquote

_USER = re.compile(r"(?<=://)[^\s/]*@|(?<=://)[^\s/:@]*:(?!\d+(?:/|\s|$))\S*@")
_PARAMETER = re.compile(
    r"(?i)([?&;][\w.-]*(?:pass|pwd|token|secret|key|sig|credential|auth)[\w.-]*=)([^\s&;'\"]+)"
)


def scrub(text: str, *uris: str) -> str:
    """Remove credentials from the URLs in ``text``, and those of ``uris`` wherever they appear.

    >>> scrub("No answer from https://ann:hunter2@example.com/?token=abc")
    'No answer from https://example.com/?token=***'
    """
    secrets = set()
    for uri in uris:
        user, _, password = uri.partition("://")[2].rpartition("@")[0].partition(":")
        if password:
            text = text.replace(f"{user}:{password}@", "")
        for secret in (password, *(match[2] for match in _PARAMETER.finditer(uri))):
            secrets |= {secret, unquote(secret)}
    text = _PARAMETER.sub(r"\1***", _USER.sub("", text))
    for secret in sorted(secrets - {""}, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return text
