import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bbrnet.model.verdict import VerdictSettings, bounds, judge, losses
from bbrnet.store.records import SiteScores


def patients(**structures):
    rows = zip(*structures.values(), strict=True)
    return {f"p{place}": dict(zip(structures, map(float, row), strict=True)) for place, row in enumerate(rows)}


def verdict(before, after, first=None, **margins):
    scores = SiteScores(source="witnesses", before=before, after=after, first=first or before)
    return judge({"site": scores}, 1, VerdictSettings(**margins))


def share_that_pass(count, loss, deviation, runs):
    draws = np.random.default_rng(count).normal(loss, deviation, (runs, count))
    before = patients(lv=[0.8] * count)
    return np.mean([verdict(before, patients(lv=0.8 - lost)).outcome == "pass" for lost in draws])


def test_bounds_are_those_of_a_one_sided_t_test():
    # Mean 3, standard error sqrt(2.5 / 5), and t(0.95, 4) = 2.1318 from the tables.
    assert bounds([1, 2, 3, 4, 5]) == pytest.approx((1.4926, 4.5074), abs=1e-4)
    values = np.random.default_rng(0).normal(size=17).tolist()
    assert bounds(values)[1] == pytest.approx(stats.ttest_1samp(values, 0, alternative="less").confidence_interval()[1])


@pytest.mark.parametrize("count", [5, 10, 20, 50])
def test_a_loss_just_over_the_margin_passes_at_most_one_time_in_twenty(count):
    assert 0 < share_that_pass(count, 0.0215, 0.02, 2000) <= 0.05


def test_no_loss_passes_nine_times_in_ten_with_twenty_patients():
    assert share_that_pass(20, 0, 0.02, 500) >= 0.9


def test_a_clear_loss_fails_and_a_noisy_one_is_inconclusive():
    before = patients(lv=[0.9] * 5)
    assert verdict(before, patients(lv=[0.80, 0.81, 0.79, 0.80, 0.80])).outcome == "fail"
    noisy = verdict(before, patients(lv=[0.80, 0.99, 0.85, 0.95, 0.90]))
    assert noisy.outcome == "inconclusive"
    assert "5 patients cannot rule out" in noisy.reasons[0]


def test_a_gain_on_one_structure_cannot_hide_the_loss_of_another():
    result = verdict(patients(lv=[0.7] * 6, la=[0.9] * 6), patients(lv=[0.8] * 6, la=[0.8] * 6))
    assert result.outcome == "fail"
    assert [reason.split(" changed")[0] for reason in result.reasons] == ["la at site"]


def test_small_losses_cannot_add_up_unseen():
    first, before, after = (patients(lv=[dice] * 6) for dice in (0.9, 0.885, 0.87))
    assert verdict(before, after).outcome == "pass"
    result = verdict(before, after, first)
    assert result.outcome == "fail"
    assert "since it was first learnt" in result.reasons[0]


@pytest.mark.parametrize("after", [0.1, 0.99])
def test_under_five_patients_decide_nothing(after):
    result = verdict(patients(lv=[0.9] * 4), patients(lv=[after] * 4))
    assert (result.outcome, result.reasons) == (
        "inconclusive",
        ["site was scored on 4 of the 5 patients that a verdict needs."],
    )


def test_margins_are_settings():
    before, after = patients(lv=[0.9] * 6), patients(lv=[0.8] * 6)
    assert verdict(before, after, site_margin=0.2, structure_margin=0.2).outcome == "pass"


def test_inventing_a_structure_is_a_loss_and_an_empty_frame_is_no_evidence():
    assert losses({"normal": {}, "empty": {}}, {"normal": {"lesion": 0.0}, "empty": {}}) == {"normal": {"lesion": 1.0}}


@given(st.lists(st.floats(0.2, 1), min_size=5, max_size=12), st.floats(0.001, 0.2))
def test_a_version_that_is_worse_on_every_patient_never_gets_a_better_verdict(after, drop):
    rank, before = ["fail", "inconclusive", "pass"].index, patients(lv=[0.7] * len(after))
    worse = patients(lv=[dice - drop for dice in after])
    assert rank(verdict(before, worse).outcome) <= rank(verdict(before, patients(lv=after)).outcome)


def test_gains_on_an_extended_sites_new_patients_do_not_hide_a_loss_on_its_old_ones():
    old, new = [f"old{n}" for n in range(6)], [f"new{n}" for n in range(30)]
    before = {patient: {"lv": 0.9 if patient in old else 0.6} for patient in old + new}
    after = {patient: {"lv": 0.8} for patient in before}
    scores = SiteScores(source="validation", before=before, after=after, first=before, earlier=old)
    verdict = judge({"a": scores}, 1, VerdictSettings())
    assert verdict.outcome == "fail"
    assert verdict.reasons[0].startswith("a's earlier data changed by -0.100")
