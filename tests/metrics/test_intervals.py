import numpy as np
import pytest
from scipy import stats

from bbrnet.metrics.intervals import patient_interval


def test_interval_agrees_with_scipy():
    values = np.random.default_rng(1).beta(8, 2, 40)
    theirs = stats.bootstrap((values,), np.mean, method="percentile", random_state=1).confidence_interval
    assert patient_interval({"a": value} for value in values) == pytest.approx(theirs, abs=0.004)


def test_a_rare_structure_weighs_as_much_as_a_common_one():
    rows = [{"common": 1.0}] * 30 + [{"common": 1.0, "rare": 0.0}] * 10
    assert patient_interval(rows) == (0.5, 0.5)


def test_one_patient_gives_no_interval():
    assert patient_interval([{"a": 0.9}, {}]) is None
