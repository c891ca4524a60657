import numpy as np
import pytest

from bbrnet.metrics.phases import find_phases


def beats(frames, start=0):
    """ED at every multiple of 30 frames from `start`, ES 15 frames later."""
    return 1000 + 300 * np.cos(2 * np.pi * (np.arange(frames) - start) / 30)


@pytest.mark.parametrize("seed", range(10))
def test_ed_and_es_come_from_one_beat_of_a_noisy_clip(seed):
    rng = np.random.default_rng(seed)
    start = int(rng.integers(30))
    ed, es = find_phases(beats(130, start) + rng.normal(0, 8, 130))
    assert abs((ed - start + 15) % 30 - 15) <= 2
    assert abs(es - ed - 15) <= 3


def test_half_a_beat_runs_either_way():
    assert find_phases(beats(16)) == (0, 15)
    assert find_phases(beats(16)[::-1]) == (15, 0)


def test_failed_frames_are_not_taken_for_a_phase():
    areas = beats(30, start=5)
    areas[[10, 13, 26]] = 0, 3000, 100
    assert find_phases(areas) == (5, 20)


@pytest.mark.parametrize("areas", [[], [5], [0, 0, 0], [7, 7, 7]])
def test_no_motion_gives_no_phases(areas):
    assert find_phases(areas) is None
