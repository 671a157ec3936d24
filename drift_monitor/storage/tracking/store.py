"""A connection to MLflow that fails fast, keeps secrets, and offers compare-and-set."""

from __future__ import annotations

import posixpath
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from drift_monitor.errors import InputError, StoreError, with_install_command
from drift_monitor.plumbing.redaction import scrub
from drift_monitor.storage.tracking.embedded import (
    create_database,
    database_path,
    database_uri,
    flush_file,
    reconnect_if_replaced,
)
from drift_monitor.storage.tracking.retries import impatiently
from drift_monitor.storage.tracking.schema import is_database, require_current_schema

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

MISSING = "RESOURCE_DOES_NOT_EXIST"
#: The codes of a server that has understood a request, and will not answer it.
_REFUSALS = ("INVALID_PARAMETER_VALUE", "PERMISSION_DENIED")
#: Where `mlflow ui` listens unless told otherwise.
LOCAL_UI = "http://127.0.0.1:5000"
_TIMEOUT = re.compile(r"(?i)(read |connect(ion)? )timed out")


class PurgedRun(StoreError):
    """The store has no trace of a run."""


def error_code(error: BaseException) -> str | None:
    """Return the code of an MLflow exception, or None for any other."""
    return getattr(error, "error_code", None)


class Store:
    """The MLflow store at ``uri``, or MLflow's current one. Nothing connects until it is used."""

    def __init__(self, uri: str | None = None) -> None:
        with impatiently():
            from mlflow import get_tracking_uri

            uri = str(uri or get_tracking_uri())
        #: The URI without credentials, for messages and links.
        self.label = scrub(uri, uri)
        self.database = database_path(uri)
        if self.database is not None:
            # A relative path would name another store once the working directory changes.
            uri = database_uri(self.database) + "".join(uri.partition("?")[1:])
        self.uri = uri

    @property
    def is_absent(self) -> bool:
        """Whether this is an embedded store that nothing has created yet."""
        return self.database is not None and not self.database.exists()

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def is_remote_database(self) -> bool:
        return is_database(self.uri) and not self.uri.startswith("sqlite")

    @property
    def is_folder(self) -> bool:
        """Whether this is MLflow's old store of plain files, in which two writers can both win."""
        return re.match(r"(?!file:)[\w+.-]{2,}://|databricks", self.uri) is None

    @cached_property
    def _client(self) -> MlflowClient:
        from mlflow import MlflowClient

        if self.database is not None:
            create_database(self.database)
        if is_database(self.uri):
            require_current_schema(self.uri)
        return MlflowClient(self.uri)

    @cached_property
    def _registry_client(self) -> MlflowClient:
        # MLFLOW_REGISTRY_URI can put the registry in another database, which opens on first use.
        uri = self._client._registry_uri
        if uri and uri != self.uri and is_database(uri):
            require_current_schema(uri)
        return self._client

    @contextmanager
    def calling(self, action: str, *, registry: bool = False) -> Iterator[MlflowClient]:
        """Lend the client. Any failure becomes a StoreError saying that we could not ``action``."""
        try:
            with impatiently():
                client = self._registry_client if registry else self._client
                if self.database is not None:
                    reconnect_if_replaced(self.database, self.uri)
                yield client
        except (InputError, StoreError):
            raise
        except Exception as error:  # Each backend and artifact store has exceptions of its own.
            text = scrub(str(error) or type(error).__name__, self.uri)
            missing = isinstance(error, ImportError)
            cause = with_install_command(error, text) if missing else _describe(text)
            # The original is dropped because its text may hold the password.
            raise StoreError(f"Could not {action} in MLflow at {self.label}: {cause}") from None

    def ping(self) -> None:
        """Raise StoreError unless the store answers. An embedded store is not created by this."""
        if not self.is_absent:
            with self.calling("look for experiments") as client:
                client.search_experiments(max_results=1)

    @cached_property
    def _serves_files(self) -> bool:
        """Whether this is a server on MLflow's file store, which older servers do not say.

        A database takes an experiment's id as a number, so it finds 7 under "07" too. The file
        store takes it as the name of a folder.
        """
        if not self.is_server:
            return False
        with self.calling("look for experiments") as client:
            from mlflow.entities import ViewType

            for experiment in client.search_experiments(ViewType.ALL, max_results=1):
                try:
                    client.get_experiment(f"0{experiment.experiment_id}")
                except Exception as error:
                    if error_code(error) == MISSING:
                        return str(experiment.experiment_id).isdecimal()
                    if error_code(error) not in _REFUSALS:
                        raise
        return False

    def require_atomic_claims(self) -> None:
        """Raise unless only one of two writers can win a `claim`. Reading needs no such thing."""
        if self.is_folder:
            raise InputError(
                f"The tracking URI {self.label!r} is read as a folder, in which MLflow cannot keep "
                "a batch from being counted twice. Use sqlite:///mlflow.db, or the URL of an "
                "MLflow server, such as http://localhost:5000."
            )
        if self._serves_files:
            del self._serves_files  # Ask again next time: the server may have been moved by then.
            raise StoreError(
                f"The MLflow server at {self.label} keeps its runs in plain files, where two "
                "writers can both win and batches are lost. Nothing was written. Stop the server, "
                "run `mlflow migrate-filestore --source mlruns --target sqlite:///mlflow.db`, and "
                "start it with `--backend-store-uri sqlite:///mlflow.db`."
            )

    def claim(self, run_id: str, key: str, value: str) -> str:
        """Write a param unless it is already written, and return the value that stands.

        Writing an equal value again succeeds, so ``value`` must be unique to the attempt.
        """
        with self.calling("write a record") as client:
            try:
                client.log_param(run_id, key, value, synchronous=True)
            except Exception:
                # A lost race, a deleted run and a lost answer all look alike until read back.
                params = self.live_run(run_id).data.params
                if key not in params:
                    raise
                return str(params[key])
        return value

    def live_run(self, run_id: str) -> Run:
        """Return one of a monitor's runs, which must not have been deleted."""
        with self.calling("read a run") as client:
            try:
                run = client.get_run(run_id)
            except Exception as error:
                if error_code(error) != MISSING:
                    raise
                raise PurgedRun(
                    f"Run {run_id} has been purged from {self.label}, and the monitor needs it. "
                    "Restore the store from a backup, or start a monitor with another name."
                ) from None
            if run.info.lifecycle_stage != "active":
                self.require_experiment(run.info.experiment_id)
                raise StoreError(
                    f"Run {run.info.run_name!r} has been deleted from {self.label}, and the "
                    f"monitor needs it. Restore it: mlflow runs restore --run-id {run_id}"
                )
        return run

    def require_experiment(self, experiment_id: str) -> None:
        """Raise StoreError if one of a monitor's experiments has been deleted."""
        with self.calling("read an experiment") as client:
            experiment = client.get_experiment(experiment_id)
        if experiment.lifecycle_stage != "active":
            raise StoreError(
                f"Experiment {experiment.name!r} has been deleted from {self.label}, and the "
                f"monitor needs it. Restore it: mlflow experiments restore -x {experiment_id}"
            )


def _describe(cause: str) -> str:
    """Cut a nest of retry errors or an SQL dump down to its cause, and say what to do."""
    if found := re.search(r"\[Errno -?\d+\][^'\")]*", cause) or _TIMEOUT.search(cause):
        cause = found[0]
    elif "Invalid Host header" in cause:
        return "the server refuses this host name. Add it, with its port, to --allowed-hosts."
    elif re.search(r"error code 40[13]\b|UNAUTHENTICATED|PERMISSION_DENIED", cause):
        return (
            "the server refuses access. Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, "
            "or MLFLOW_TRACKING_TOKEN, to credentials that it accepts."
        )
    cause = " ".join(cause.partition("\n[SQL:")[0].split())[:400].rstrip(".: ")
    return f"{cause}. Check that the store is running, reachable and has space, then try again."


class Folder:
    """The artifacts under one URI. Each file is written whole or not at all."""

    def __init__(self, store: Store, uri: str) -> None:
        self._store = store
        #: The URI without credentials, for messages.
        self.label = scrub(uri, uri)
        with store.calling("open the artifacts"):
            from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

            self._repository = get_artifact_repository(uri, tracking_uri=store.uri)

    def write(self, path: str, content: bytes, *, durable: bool = False) -> None:
        """Write a file. On a local disk, a ``durable`` one is flushed, as MLflow does not."""
        parent, name = posixpath.split(path)
        with self._store.calling(f"write {name}"), tempfile.TemporaryDirectory() as scratch:
            Path(scratch, name).write_bytes(content)
            # Unlike log_artifacts, this renames a complete file into place.
            self._repository.log_artifact(str(Path(scratch, name)), parent or None)
            if durable and (root := getattr(self._repository, "artifact_dir", None)):
                flush_file(Path(root, path))

    def read(self, path: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""
        with self._store.calling(f"read {path}"), tempfile.TemporaryDirectory() as scratch:
            local = Path(scratch, "artifact")
            try:
                # download_artifacts lists the path first, starts threads and draws a progress bar.
                self._repository._download_file(path, str(local))
            except Exception as error:
                # Artifact stores report a missing file in many ways, but not as a timeout.
                if error_code(error) == MISSING or not (
                    _TIMEOUT.search(str(error)) or self._lists(path)
                ):
                    return None
                raise
            return local.read_bytes()

    def _lists(self, path: str) -> bool:
        files = self._repository.list_artifacts(posixpath.dirname(path) or None)
        return any(file.path == path and not file.is_dir for file in files)
