"""Giving a stored baseline the model that it needs, which the store never holds."""

from __future__ import annotations

from typing import Any

from drift_monitor.analysis.baseline import Baseline
from drift_monitor.storage.baselines import wants_loading, with_model
from drift_monitor.storage.ledger.replica import Replica
from drift_monitor.storage.ledger.state import State
from drift_monitor.storage.tracking import registry


class Models:
    """The caller's ``model``, or with ``load`` the one that the followed version has."""

    def __init__(self, replica: Replica, model: Any, *, load: bool) -> None:
        self._replica, self._model, self._load = replica, model, load
        #: The baseline as it was last set in this process, which may hold its model.
        self.given: Baseline | None = None
        self._usable: tuple[Baseline, Baseline] | None = None
        self._loaded: dict[str | None, Any] = {}

    def baseline(self, state: State) -> Baseline:
        """Return the current baseline, ready to read rows."""
        stored, version = self._replica.baseline(state), state.facts.model_version
        given = self.given
        if given and given.geometry_id == stored.geometry_id and not given.takes_model:
            return given.with_noise(stored.noise) if stored.takes_model else stored
        if self._usable is None or self._usable[0] is not stored:
            model = self._model
            if model is None and self._load and wants_loading(stored, version):
                if version not in self._loaded:
                    self._loaded = {version: registry.load_model(self._replica.store, version)}
                model = self._loaded[version]
            self._usable = stored, with_model(stored, model)
        return self._usable[1]
