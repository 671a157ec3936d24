"""Files derived from the ledger's commits, which save a worker from reading them all."""

from drift_monitor.storage.ledger.commits import digest
from drift_monitor.storage.tracking.artifacts import Artifacts


class DamagedCache(Exception):
    """A derived file is missing or damaged. Replaying the commits makes it again."""


class Cache:
    """Immutable files named by their checksum. Writes wait for `save`, so readers make none."""

    def __init__(self, folder: Artifacts) -> None:
        self._folder = folder
        self._unsaved: dict[str, bytes] = {}

    def put(self, content: bytes) -> str:
        checksum = digest(content)
        self._unsaved[checksum] = content
        return checksum

    def get(self, checksum: str) -> bytes:
        content = self._unsaved.get(checksum) or self._folder.read(f"cache/{checksum}.npz")
        if content is None or digest(content) != checksum:
            raise DamagedCache(f"cache/{checksum}.npz")
        return content

    def discard(self, checksum: str) -> None:
        """Spare the upload of a file that is no longer needed."""
        self._unsaved.pop(checksum, None)

    def save(self) -> None:
        for checksum, content in list(self._unsaved.items()):
            self._folder.write(f"cache/{checksum}.npz", content)
            del self._unsaved[checksum]
