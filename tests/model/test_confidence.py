import pytest
import torch

from bbrnet.model.confidence import confidence


def of(*pixels):
    overall, each = confidence(torch.tensor(pixels).T[None, :, None].log())
    return overall.item(), *each[0].tolist()


def test_confidence_is_the_expected_dice_worked_by_hand():
    found = of((0.2, 0.8, 0.0), (0.1, 0.6, 0.3), (0.9, 0.1, 0.0))
    assert found == pytest.approx((2 * 1.4 / (1.8 + 2), 2 * 1.4 / (1.5 + 2), 1 - 2 * 0.3))


def test_finding_nothing_is_sure_only_if_nothing_came_close():
    assert of((1.0, 0.0), (1.0, 0.0)) == (1, 1)
    assert of((1.0, 0.0), (0.55, 0.45)) == pytest.approx((0.1, 0.1))
