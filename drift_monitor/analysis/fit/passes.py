"""The two passes over training rows: one to solve, one to study the residuals."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from drift_monitor.analysis.fit.meat import Meat
from drift_monitor.analysis.reference import Reference, Settings
from drift_monitor.analysis.scan.encoding import PREDICTED, Encoded, Features, Usable
from drift_monitor.analysis.wording import count
from drift_monitor.core.arrays import Sums, Vector, merge
from drift_monitor.core.design import profile
from drift_monitor.core.design.geometry import Geometry, initial_geometry
from drift_monitor.core.design.layout import slot_offsets
from drift_monitor.core.design.moments import mean_moments, moment_sums
from drift_monitor.core.design.relations import Relations, training_relations
from drift_monitor.core.linear import least_squares
from drift_monitor.core.linear.least_squares import Factor, Solution
from drift_monitor.core.linear.sandwich import SELF_FITTED
from drift_monitor.core.noise.learning import fit_noise, sample_size
from drift_monitor.core.noise.model import NoiseModel
from drift_monitor.core.sampling import Reservoir, uniform
from drift_monitor.errors import InputError
from drift_monitor.tables import Block, Table

T = TypeVar("T")

_BLOCK_ROWS = 4096
#: The key of a fitted model's own weights among a block's extra numbers.
WEIGHTS = "\0weights"


class Training:
    """Learns a baseline from a table that can be read twice.

    ``given`` may hold, under WEIGHTS and PREDICTED, a value for each of the table's rows.
    """

    def __init__(
        self, table: Table, features: Features, settings: Settings, given: Mapping[str, Vector]
    ) -> None:
        self._table, self._features, self._settings = table, features, settings
        self._given = given
        self._weighting = WEIGHTS if WEIGHTS in given else settings.weights
        self._predicts = features.adapter.predict is not None
        self._prediction = PREDICTED if self._predicts else settings.prediction
        named = (settings.target, settings.weights, settings.prediction)
        self._numbers = list(dict.fromkeys(name for name in named if name is not None))

    def run(self, *, cluster_adjust: bool) -> tuple[Reference, NoiseModel]:
        """Return the fixed part of the baseline, and its first noise model."""
        solution, seen = self._solve()
        geometry = initial_geometry(
            solution, int(seen["rows_used"]), seen, held_out=self._prediction is not None
        )
        relations = training_relations(solution, seen)
        meat = Meat(self._settings, geometry)
        sample = Reservoir(sample_size(len(geometry.coefficients)))
        sums, moments = self._study(geometry, relations, meat, sample)

        training = mean_moments(moments, geometry.n, geometry.layout)
        # Only when every row fits itself is nothing left to leave out.
        loo = sums["squared_error"] / sums["judged"] if sums["judged"] else geometry.sigma2
        if "gradient" in sums:
            geometry = geometry.refined(sums["gradient"])
        geometry = replace(
            geometry,
            meat=meat.finish(sums, cluster_adjust=cluster_adjust),
            shares=training.mean,
            training_mse=max(float(loo), solution.resolution),
        )
        _, numeric, codes, residuals, weights = sample.draw()
        by_input = np.split(seen["input_levels"], slot_offsets(self._features.input_levels)[1:])
        facts = profile.Profile(
            rows_read=int(seen["rows"]),
            null_rows=int(seen["null_rows"]),
            nulls=seen["nulls"],
            unseen_expected=np.array([np.sum(counts == 1) for counts in by_input[:-1]], dtype=int),
            self_fitted=int(sums["self_fitted"]),
            persistence=profile.persistence(sums, training),
            modal=profile.modal_shares(numeric, training),
            magnitudes=profile.magnitude_grid(numeric, geometry.layout),
            input_logs=seen.get("input_logs", np.zeros((3, 0))),
        )
        settings = replace(self._settings, dropped=self._dropped(seen), lags=meat.lags)
        relations = replace(relations, slack=relations.slack + sums["highest"])
        reference = Reference(self._features, settings, geometry, relations, facts, moments)
        return reference, fit_noise(geometry, geometry.rows(numeric, codes), residuals, weights)

    def _blocks(self, work: Callable[[Usable, Encoded, Block], T], *keys: str) -> Iterator[T]:
        features = self._features

        def clean(encoded: Encoded, block: Block) -> T:
            encoded.numbers.update({k: v[encoded.positions] for k, v in self._given.items()})
            if self._weighting is not None:
                self._check_weights(encoded, self._weighting)
            return work(features.usable(self._table, encoded), encoded, block)

        # Blocks much taller than wide keep the merging of factors a small part of the work.
        width = len(features.labels)
        rows = max(_BLOCK_ROWS, min(8 * width, 2**25 // width))
        return features.map(
            self._table, clean, numbers=self._numbers, keys=keys, rows=rows, predict=self._predicts
        )

    def _check_weights(self, encoded: Encoded, name: str) -> None:
        weights = encoded.numbers[name]
        if np.any(weights < 0):
            row = encoded.positions[np.argmax(weights < 0)] + 1
            raise InputError(
                f"{self._table.name}: the weight in column {name!r}, row {row:,}, is negative. "
                "Weights are precisions."
            )
        encoded.numbers[name] = np.where(weights == 0, np.nan, weights)  # Such a row is dropped.

    def _weights(self, rows: Encoded) -> Vector:
        name = self._weighting
        return np.ones(len(rows.positions)) if name is None else rows.numbers[name]

    def _solve(self) -> tuple[Solution, Sums]:
        features, adapter = self._features, self._features.adapter
        offsets = slot_offsets(features.input_levels)

        def work(usable: Usable, encoded: Encoded, _: Block) -> tuple[Sums, Factor | None]:
            rows = usable.rows
            absent = [np.sum(~np.isfinite(encoded.numbers[name])) for name in self._numbers]
            slots = (rows.input_codes + offsets[:-1])[rows.input_codes >= 0]
            sums = usable.quality | {
                "absent": np.array(absent),
                "input_levels": np.bincount(slots, minlength=offsets[-1]),
                "lowest": usable.lowest,
                "highest": usable.highest,
                "precision": np.array(least_squares.precision_counts(rows.numeric)),
            }
            if not len(usable):
                return sums, None
            y, weights = rows.numbers[self._settings.target], self._weights(rows)
            return sums, least_squares.factor_rows(
                rows.numeric, rows.codes, y, weights, features.levels, intercept=adapter.intercept
            )

        seen: Sums = {}
        factor = None
        for sums, part in self._blocks(work):
            seen = merge(seen, sums)
            if part is not None:
                factor = part if factor is None else factor + part
        if factor is None or 2 * factor.rows < seen["rows"] or factor.rows < 2:
            raise self._too_few(seen)
        seen["single"] = (seen["precision"][0] == 0) & (seen["precision"][1] > 0)
        return least_squares.solve(
            factor,
            levels=features.levels,
            intercept=adapter.intercept,
            lowest=seen["lowest"],
            highest=seen["highest"],
            single=seen["single"],
            tolerance=self._settings.rank_tolerance,
            deployed=adapter.coefficients,
        ), seen

    def _dropped(self, seen: Sums) -> dict[str, int]:
        counts = Counter(dict(zip(self._features.input_names, seen["nulls"].tolist(), strict=True)))
        counts |= Counter(dict(zip(self._numbers, seen["absent"].tolist(), strict=True)))
        return dict(counts.most_common()) if seen["rows_used"] < seen["rows"] else {}

    def _too_few(self, seen: Sums) -> InputError:
        name, read, used = self._table.name, int(seen.get("rows", 0)), int(seen.get("rows_used", 0))
        if used == read:
            return InputError(f"{name} has {count(read, 'data row')}. A fit needs at least 2.")
        worst = ", ".join(f"{c!r} in {n:,}" for c, n in list(self._dropped(seen).items())[:5])
        return InputError(
            f"{name}: {read - used:,} of {read:,} rows have a missing or infinite value ({worst}). "
            "Fill those values, or leave the columns out of the features."
        )

    def _study(
        self, geometry: Geometry, relations: Relations, meat: Meat, sample: Reservoir
    ) -> tuple[Sums, Sums]:
        settings, layout = self._settings, geometry.layout
        refine = geometry.probes.size > 0 and self._features.adapter.coefficients is None

        def work(usable: Usable, _: Encoded, block: Block) -> tuple[Any, ...] | None:
            if not len(usable):
                return None
            raw = usable.rows
            slack = np.abs(relations.residuals(raw.numeric, raw.codes)).max(axis=0)
            exact = raw.numeric.astype(np.longdouble) if refine else None
            rows = geometry.rows(layout.standardise(raw.numeric), raw.codes)
            y, weights = raw.numbers[settings.target], self._weights(raw) / geometry.mean_weight
            residuals, hat = y - rows.prediction, weights * rows.leverage
            judged = hat < 1 - SELF_FITTED
            if self._prediction is None:
                errors, left_out = residuals, residuals[judged] / (1 - hat[judged])
            else:
                errors = left_out = y - raw.numbers[self._prediction]
            sums, scores = meat.block(rows.whitened, residuals, hat, weights)
            sums |= profile.step_sums(rows.numeric, rows.codes) | {
                "highest": slack,
                "squared_error": np.array(left_out @ left_out),
                "judged": np.array(len(left_out)),
                "self_fitted": np.sum(~judged),
            }
            if exact is not None:
                sums["gradient"] = least_squares.gradient(
                    layout, exact, raw.codes, weights * residuals
                )
            priority = 1 / uniform(raw.positions)
            kept = sample.offer(
                priority, np.ones(len(y)), rows.numeric, rows.codes, errors, weights
            )
            keys = [key.take(raw.positions - block.start) for key in block.keys.values()]
            return sums, moment_sums(rows.numeric, rows.codes, layout.levels), kept, scores, keys

        totals: Sums = {}
        moments: Sums = {}
        for result in self._blocks(work, *([settings.cluster] if settings.cluster else [])):
            if result is not None:
                sums, block_moments, kept, scores, keys = result
                totals, moments = merge(totals, sums), merge(moments, block_moments)
                sample.add(kept)
                meat.add(scores, *keys)
        return totals, moments
