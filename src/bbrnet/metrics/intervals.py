"""Confidence intervals that take the patient, not the frame, as the unit."""

from collections.abc import Iterable, Mapping

import numpy as np

_RESAMPLES = 2000

Interval = tuple[float, float]


def patient_interval(patients: Iterable[Mapping[str, float]]) -> Interval | None:
    """A 95% percentile bootstrap interval of the mean over patients, then over structures.

    Each row holds one patient's value for each structure that the patient has. One patient gives no interval.
    """
    rows = [row for row in patients if row]
    if len(rows) < 2:
        return None
    names = sorted({name for row in rows for name in row})
    values = np.array([[row.get(name, np.nan) for name in names] for row in rows])
    known = ~np.isnan(values)
    draws = np.random.default_rng(0).multinomial(len(rows), np.full(len(rows), 1 / len(rows)), _RESAMPLES)
    with np.errstate(invalid="ignore"):  # A resample may hold nobody with a rare structure.
        means = np.nanmean((draws @ np.where(known, values, 0)) / (draws @ known), axis=1)
    low, high = np.percentile(means, (2.5, 97.5))
    return float(low), float(high)
