"""From buckets of labelled rows to a gain and a sentence."""

from collections.abc import Sequence

import numpy as np

from drift_monitor.analysis.reference import Reference
from drift_monitor.analysis.refit.buckets import Bucket
from drift_monitor.analysis.refit.result import Refit
from drift_monitor.analysis.refit.sums import is_correction, is_cut
from drift_monitor.core.arrays import Indices, Vector
from drift_monitor.core.linear.refit import Trial, trials, unexplained
from drift_monitor.display.wording import DAY, count, percent

# A smaller gain is not worth a refit.
_WORTHWHILE = 0.05
# A gain counts after the first number of standard errors is taken off. Within the second, two tie.
_MARGIN, _TIE = 2.0, 1.0
# A window of a week holds every weekday, and seven days' luck.
_BRIEF = 7 * DAY
# With fewer rows for each column, a real change may be lost in the refit's own error.
_ROWS_A_COLUMN = 10
# Residuals below this share of the prediction are rounding.
_ROUNDING = 1e-12
# The error has risen if it is this multiple of training's, with this log-likelihood ratio.
_RISE, _EVIDENCE = 1.2, 4.0
# "100%" would claim a perfect model.
_HIGHEST_SHOWN = 0.99


def advise(reference: Reference, buckets: Sequence[Bucket]) -> Refit | None:
    """Tell what the best recent window gains, or return None if it is too early to tell."""
    rows = np.array([bucket.part.rows for bucket in buckets])
    grams = np.array([bucket.part.gram for bucket in buckets])
    training = reference.model.training_mse
    tried = [_lasting(trial, buckets, training) for trial in trials(grams, rows)]
    rounding = (_ROUNDING * np.abs(reference.linear.effects).sum()) ** 2
    start = _start_of_rise(grams[:, -1, -1], rows, max(training, rounding))
    if not tried or (start or 0) > tried[-1].start:
        return None
    if shown := [trial for trial in tried if _helps(trial) and trial.mse > rounding]:
        best = _chosen(shown)
        return _refit(reference, buckets[best.start :], best.gain)
    if start is None or _has_passed(grams[start:, -1, -1], rows[start:], training):
        return _refit(reference, buckets, 0.0)
    gram, n = grams[start:].sum(axis=0), int(rows[start:].sum())
    noisier = unexplained(gram, n) > (training + gram[-1, -1] / n) / 2  # Over half of the rise.
    if not noisier and n < _ROWS_A_COLUMN * len(gram):
        return None
    return _refit(reference, buckets[start:], 0.0, noisier=noisier)


def _lasting(trial: Trial, buckets: Sequence[Bucket], training: float) -> Trial:
    """Credit a brief window with no more than a return to the training error.

    One day's rows share their weather and their luck. A fit learns these, and they do not last.
    """
    first = buckets[trial.start].first
    brief = first > buckets[0].first and buckets[-1].last - first < _BRIEF
    return trial.no_better_than(training) if brief else trial


def _chosen(shown: list[Trial]) -> Trial:
    """Return the longest window that is as good as the best, so that none wins by luck."""
    best = max(shown, key=lambda trial: trial.log_ratio - _MARGIN * trial.error)
    return next(trial for trial in shown if trial.log_ratio >= best.log_ratio - _TIE * best.error)


def _helps(trial: Trial) -> bool:
    return trial.log_ratio > _MARGIN * trial.error and trial.gain >= _WORTHWHILE


def _start_of_rise(squares: Vector, rows: Indices, training: float) -> int | None:
    """Return the bucket since which the error has most clearly been above training's, if any."""
    n = np.cumsum(rows[::-1])[::-1]
    mse = np.cumsum(squares[::-1])[::-1] / np.maximum(n, 1)
    with np.errstate(all="ignore"):  # Training's error may be zero.
        ratio = np.minimum(mse / training, np.finfo(np.float32).max)
        evidence = np.where(ratio >= _RISE, n * (ratio - 1 - np.log(ratio)) / 2, 0)
    return int(evidence.argmax()) if evidence.max() >= _EVIDENCE else None


def _has_passed(squares: Vector, rows: Indices, training: float) -> bool:
    """Tell whether the latest quarter of a rise's rows has lost most of it."""
    n, sums = np.cumsum(rows[::-1]), np.cumsum(squares[::-1])
    latest = int(np.searchsorted(n, n[-1] / 4))
    return bool(sums[latest] / n[latest] - training < (sums[-1] / n[-1] - training) / 4)


def _refit(
    reference: Reference, window: Sequence[Bucket], gain: float, *, noisier: bool = False
) -> Refit:
    wild = sum(bucket.part.wild for bucket in window)
    rows = sum(bucket.part.rows for bucket in window) + wild
    span = round((window[-1].last - window[0].first) / DAY)
    days = span + 1 if span > 0 else None
    correction, cut = is_correction(reference), is_cut(reference)
    if gain:
        labelled = count(rows, "labelled row")
        recent = f"the last {count(days, 'day')} ({labelled})" if days else f"the last {labelled}"
        sentence = _gain_sentence(gain, recent, correction=correction, cut=cut)
    else:
        sentence = _no_gain_sentence(noisier=noisier, correction=correction, cut=cut)
    if wild:
        sentence += f" This leaves out {count(wild)} with wild values."
    return Refit(gain, rows, float(days) if days else None, correction, sentence)


def _gain_sentence(gain: float, recent: str, *, correction: bool, cut: bool) -> str:
    if correction:
        what = f"A linear correction of the model, fitted on {recent},"
    else:
        what = f"A refit {'of the columns that matter most ' if cut else ''}on {recent}"
    more = "; a full refit may gain more" if correction or cut else ""
    return f"{what} would have cut the error by {percent(min(gain, _HIGHEST_SHOWN))}{more}."


def _no_gain_sentence(*, noisier: bool, correction: bool, cut: bool) -> str:
    if cut:  # What looks like noise may be the effect of a column that was left out.
        return "A refit would not help, as far as the columns that matter most can tell."
    limit = ", as far as a linear correction of the model can tell" if correction else ""
    return f"A refit would not help{limit}{': the noise itself has grown' if noisier else ''}."
