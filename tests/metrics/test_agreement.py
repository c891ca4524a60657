import numpy as np
import pytest

from bbrnet.metrics.agreement import Agreement


def test_bias_and_limits_worked_by_hand():
    summary = Agreement(np.array([49.0, 61, 43]), np.array([50.0, 60, 40])).summary()
    assert (summary["bias"], summary["mae"]) == pytest.approx((1, 5 / 3))
    assert summary["limits"] == pytest.approx((1 - 3.92, 1 + 3.92))


def test_one_patient_has_no_limits():
    assert Agreement(np.array([49.0]), np.array([50.0])).limits is None
