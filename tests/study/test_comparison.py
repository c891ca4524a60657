from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from bbrnet.report.tables import Table
from bbrnet.study.comparison import Group, paired_difference, welch_reach
from bbrnet.study.results import RunResult


def group(dice):
    """From Dice by seed and patient."""
    runs = []
    for seed, row in enumerate(dice):
        run = SimpleNamespace(order=("site",), settings=SimpleNamespace(seed=seed))
        runs.append(RunResult(run, (), [], [{"site": {"patients": {i: {"x": value} for i, value in enumerate(row)}}}]))
    return Group(runs)


def test_two_sources_of_noise_give_welchs_interval():
    one, other = [1, 2, 4], [3, 3, 8, 9, 20]
    interval = stats.ttest_ind(one, other, equal_var=False).confidence_interval()
    assert welch_reach([one, other]) == pytest.approx((interval.high - interval.low) / 2)


def test_equal_methods_tie_and_a_real_gain_does_not():
    rng = np.random.default_rng(0)

    def words(gain):
        for _ in range(200):
            patients = rng.uniform(0.6, 0.9, 20)
            # Each method has its luck by seed, by patient and by both.
            ours, theirs = (patients + sum(rng.normal(0, 0.004, s) for s in [(3, 1), 20, (3, 20)]) for _ in "ab")
            yield paired_difference(group(ours + gain), group(theirs)).word

    assert list(words(0)).count("tie") >= 186
    assert list(words(0.04)).count("ahead") >= 190


def test_names_stay_text_in_markdown_and_latex():
    table = Table("T", ["a|b", "<i>"], [[r"\input{x} 5% a_b", "1 ± 2"]])
    assert r"| a\|b | \<i\> |" in table.markdown()
    assert r"\textbackslash{}input\{x\} 5\% a\_b & 1 $\pm$ 2 \\" in table.latex()


def test_equal_methods_tie_where_few_patients_have_a_structure():
    rng, ties = np.random.default_rng(0), 0
    for _ in range(200):
        both = [group(rng.normal(0.8, 0.02, (1, 60))) for _ in "ab"]
        for each in both:
            for patient in range(8):
                each.runs[0].patients("site")[patient]["rare"] = rng.normal(0.6, 0.1)
        ties += paired_difference(*both).word == "tie"
    assert ties >= 182
