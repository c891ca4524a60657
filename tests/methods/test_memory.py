from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbrnet.methods.corruption import corrupt
from bbrnet.methods.memory import Kept, highest, replay_probabilities, share
from bbrnet.methods.table import METHODS
from tests.samples import disc, lesson, sample


def frames(count, site="site"):
    return [sample([[0]], site=site, case=str(i)) for i in range(count)]


@given(st.lists(st.integers(0, 999), unique=True, min_size=1), st.integers(1, 8))
def test_eq_14_keeps_what_algorithm_1s_buffer_would(priorities, capacity):
    buffer = []
    for priority in priorities:
        if len(buffer) < capacity:
            buffer.append(priority)
        elif priority > min(buffer):
            buffer[buffer.index(min(buffer))] = priority
    kept = highest(frames(len(priorities)), np.array(priorities), capacity, np.random.default_rng(0))
    assert [each.priority for each in kept] == sorted(buffer, reverse=True)


def test_ties_are_broken_by_the_seed_and_not_by_file_order():
    def chosen(seed):
        return [k.sample.frame.case for k in highest(frames(100), np.ones(100), 5, np.random.default_rng(seed))]

    assert chosen(0) == chosen(0) != chosen(1)
    assert set(chosen(0)) != set("01234")


@given(st.lists(st.integers(0, 12), min_size=1, max_size=5), st.integers(0, 30))
def test_sites_share_one_capacity_evenly_and_keep_their_best(sizes, capacity):
    offered = [Kept(each) for site, size in enumerate(sizes) for each in frames(size, str(site))]
    memory = share(offered, capacity)
    counts = Counter(kept.sample.frame.site for kept in memory)
    assert len(memory) == min(capacity, sum(sizes))
    for site, size in enumerate(sizes):
        cases = [int(kept.sample.frame.case) for kept in memory if kept.sample.frame.site == str(site)]
        assert cases == list(range(len(cases)))
        assert len(cases) == size or len(cases) >= max(counts.values(), default=0) - 1


def test_replay_follows_priority_within_a_site_and_is_even_between_sites():
    memory = [Kept(frames(1, site)[0], priority) for site, priority in [("x", 1), ("x", 3), ("y", 100)]]
    assert replay_probabilities(memory, 1).tolist() == [0.125, 0.375, 0.5]


@pytest.mark.parametrize(("method", "best"), [("class-replay", "rare"), ("boundary-replay", "long"), ("bbr", "rare")])
def test_each_method_keeps_what_its_score_favours(method, best):
    masks = {"plain": disc(8), "long": disc(20), "rare": 2 * disc(4)}
    kept = METHODS[method].keep(lesson([sample(mask, case=name) for name, mask in masks.items()]), 1)
    assert [each.sample.frame.case for each in kept] == [best]


def test_the_weighted_sampler_favours_frames_with_a_rare_class():
    samples = [sample(disc(8)), sample(disc(8)), sample(2 * disc(8))]
    assert METHODS["bbr"].sampler(lesson(samples)) == pytest.approx([1 / 3 + 1 / 2, 1 / 3 + 1 / 2, 1 / 3 + 1])


def test_corruption_shifts_erodes_or_dilates_by_up_to_its_severity():
    square = np.zeros((256, 256), np.uint8)
    square[100:150, 100:150] = 1
    moves = set()
    for seed in range(60):
        rows, columns = np.nonzero(corrupt(sample(square), 3, np.random.default_rng(seed)).mask)
        sides = np.array([rows.min() - 100, rows.max() - 149, columns.min() - 100, columns.max() - 149])
        moves.add((int(np.sign(len(rows) - 2500)), int(abs(sides).max())))
    assert moves == {(kind, pixels) for kind in (-1, 0, 1) for pixels in (1, 2, 3)}
