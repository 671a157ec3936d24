"""What the tables of all file formats share."""

from drift_monitor.tables.files.locations import Blob
from drift_monitor.tables.options import ReadOptions
from drift_monitor.tables.table import Table


class FileTable(Table):
    """A table that is known by its bytes."""

    def __init__(self, blob: Blob, options: ReadOptions) -> None:
        super().__init__(blob.name, options)
        self.blob = blob

    @property
    def size(self) -> int | None:
        return None if self.location is None else self.blob.size()

    def fingerprint(self) -> str:
        return self.blob.fingerprint()
