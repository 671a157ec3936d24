"""Recognises the folders of Delta, Hudi and Iceberg tables, whose files are not their rows."""

import contextlib
import os
import posixpath
import re
from collections.abc import Callable, Iterable
from typing import Any

from drift_monitor.errors import InputError

DELTA_LOG = "_delta_log"
# For each kind: the subfolder that holds its log, and the name of a file that proves it.
_LOGS = {
    "a Delta": (DELTA_LOG, None),
    "a Hudi": (".hoodie", None),
    "an Iceberg": ("metadata", re.compile(r"v?\d.*\.metadata\.json(\.gz)?|snap-.*\.avro")),
}


class LakeGuard:
    """Refuses files in such a table, on an fsspec `system` or locally. A folder is checked once."""

    def __init__(self, system: Any = None) -> None:
        self._is_folder: Callable[[str], bool] = system.isdir if system else os.path.isdir
        self._list: Callable[[str], Iterable[str]] = (
            (lambda folder: system.ls(folder, detail=False)) if system else os.listdir
        )
        self._resolve: Callable[[str], str] = str if system else os.path.realpath
        # A web server has no folders, and may answer to any name.
        self._blind = system is not None and "http" in system.protocol
        self._plain: set[str] = set()

    def check(self, folder: str) -> None:
        """Raise InputError if `folder` is such a table, or lies in one."""
        if self._blind or folder in self._plain:
            return
        above = self._resolve(folder).replace(os.sep, "/").rstrip("/")
        passed = {folder}
        while above.strip("/") and above not in self._plain:
            if kind := self._kind(above):
                raise _refusal(above, kind)
            passed.add(above)
            above = posixpath.dirname(above)
        self._plain |= passed

    def _kind(self, folder: str) -> str | None:
        for kind, (name, proof) in _LOGS.items():
            # Access is often granted to one prefix alone, and not to those above it.
            with contextlib.suppress(PermissionError, FileNotFoundError):
                if self._is_folder(log := f"{folder}/{name}") and (
                    proof is None
                    or any(map(proof.fullmatch, map(posixpath.basename, self._list(log))))
                ):
                    return kind
        return None


def check_listing(name: str, paths: Iterable[str]) -> None:
    """Raise InputError if the files of the folder `name`, by relative path, show such a table."""
    for path in paths:
        *folders, file = path.split("/")
        for kind, (log, proof) in _LOGS.items():
            if log in folders and (proof is None or proof.fullmatch(file)):
                raise _refusal("/".join([name.rstrip("/"), *folders[: folders.index(log)]]), kind)


def _refusal(folder: str, kind: str) -> InputError:
    remedy = (
        "Give the table's own folder. In a configuration file, use 'delta:' in place of 'files:'."
        if _LOGS[kind][0] == DELTA_LOG
        else "Read it with its own library and pass the frame, or use a 'sql' source."
    )
    return InputError(
        f"{folder} is {kind} table, whose files also hold deleted rows and copies of rows. {remedy}"
    )
