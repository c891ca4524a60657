from collections import Counter

import numpy as np
import pytest
import torch

from bbrnet.methods import reliability as module
from bbrnet.methods.reliability import by_trust, reliability, smoothness, trust
from bbrnet.methods.table import METHODS
from bbrnet.methods.trusted import apportion, keep_reliable
from bbrnet.networks.base import Network, Output
from tests.samples import disc, lesson, sample


class Threshold(Network):
    """Outlines whatever is bright."""

    def __init__(self):
        super().__init__(("a",), (128, 128))

    def forward(self, grey):
        return Output(torch.cat([127 - grey, grey - 127], 1))


def case(patient, name="", radius=30, *, seen=None, ragged=0, centre=(64, 64)):
    """A disc, drawn perhaps raggedly or out of place, that the network sees with the radius `seen`."""
    image, mask = (
        255 * disc(seen or radius, side=128, centre=(64, 64)),
        disc(radius, side=128, centre=centre, ragged=ragged),
    )
    return sample(mask, ("a",), patient=patient, case=f"{patient}{name}", image=image)


GOOD = [case(f"good{patient}", frame, 24 + 4 * frame + patient) for patient in range(5) for frame in range(3)]
BAD = [case("ragged", ragged=5, seen=27), case("misplaced", centre=(64, 90))]
CARELESS = [case(f"careless{i}", ragged=5, seen=27) for i in range(10)]


def test_a_ragged_outline_is_less_smooth_and_a_small_one_is_not():
    assert smoothness(BAD[0]) < 0.7 and smoothness(GOOD[0]) > 0.97 and smoothness(case("small", radius=3)) > 0.8
    assert smoothness(sample(np.zeros((64, 64)))) == 1


def test_a_hard_case_drawn_well_rates_above_a_careless_one_with_the_same_dice():
    hard, careless = reliability(Threshold(), [case("hard", seen=27), BAD[0]])
    assert hard == pytest.approx(2 * 27**2 / (27**2 + 30**2), abs=0.03)
    assert careless < hard / 2


def test_trust_is_relative_to_the_site():
    scores = np.array([0.9, 0.9, 0.9, 0.9, 0.675, 0.3])
    assert trust(scores) == pytest.approx([1, 1, 1, 1, 0.5, 0]) == trust(scores / 2)


def test_memory_takes_good_masks_from_every_patient_where_the_papers_takes_the_ragged_one():
    given = lesson(GOOD + BAD, Threshold())
    assert Counter(kept.sample.frame.patient for kept in keep_reliable(given, 10)) == {f"good{i}": 2 for i in range(5)}
    assert len(keep_reliable(given, 99)) == len(GOOD)
    assert METHODS["bbr"].keep(given, 1)[0].sample is BAD[0]


@pytest.mark.parametrize("audited", [99, 24])
def test_doubtful_masks_are_seldom_drawn_even_where_only_some_frames_are_audited(monkeypatch, audited):
    monkeypatch.setattr(module, "AUDITED_FRAMES", audited)
    assert by_trust(lesson(GOOD + 2 * CARELESS, Threshold())).tolist() == [1] * len(GOOD) + [0.05] * 20


def test_hard_cases_and_lesions_of_every_raggedness_are_drawn_in_full():
    hard = [case(f"hard{i}", seen=10) for i in range(4)]
    assert by_trust(lesson(GOOD + hard + CARELESS, Threshold())).tolist() == [1] * 19 + [0.05] * 10
    spiky = [case(f"spiky{i}", ragged=3 * (i / 40) ** 4, seen=27) for i in range(40)]
    assert by_trust(lesson(spiky, Threshold())).min() == 1


def test_a_group_stands_apart_and_a_tail_does_not():
    rng = np.random.default_rng(0)
    groups = np.concatenate([rng.normal(0.85, 0.02, 30), rng.normal(0.98, 0.01, 170)])
    assert module.stand_apart(groups).tolist() == [True] * 30 + [False] * 170
    for values in (rng.random(200), rng.normal(size=200), -rng.exponential(size=200), np.ones(9), np.ones(1)):
        assert not module.stand_apart(values).any()


def test_each_set_of_structures_gets_its_share_of_the_class_score():
    # Twelve frames: the three that hold the structure score 1/12 + 1/3 each, or 15/12, against 9/12 for the rest.
    order = apportion(np.array([[True, False]] * 9 + [[True, True]] * 3))
    assert order[:3].tolist() == [9, 0, 10] and sorted(order[3:5]) == [1, 11] and order[5:].tolist() == [*range(2, 9)]


def test_a_structure_that_the_network_finds_hard_is_not_left_out_of_the_memory():
    dark = np.zeros((128, 128), np.uint8)
    empty = [sample(dark, ("a",), patient=f"empty{i}") for i in range(20)]
    kept = keep_reliable(lesson([*empty, case("lesion", seen=18)], Threshold()), 2)
    assert "lesion" in {each.sample.frame.patient for each in kept}
