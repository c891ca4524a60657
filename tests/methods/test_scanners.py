import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from bbrnet.methods.scanners import Imitation, measure, swap_scanners
from tests.samples import disc, lesson, sample

SIDE = 160
SCAN, ORGAN = (disc(radius, side=SIDE, centre=(80, 80)) for radius in (75, 30))
TISSUE = disc(68, side=SIDE, centre=(80, 80)) > disc(38, side=SIDE, centre=(80, 80))
CORE = disc(22, side=SIDE, centre=(80, 80)) > 0


def frames(tissue, organ, speckle, grain=0):
    noise = gaussian_filter(np.random.default_rng(0).standard_normal((8, SIDE, SIDE)), (0, 0, grain))
    grey = np.where(ORGAN, organ, tissue) * (1 + speckle * noise / noise.std())
    return list(grey.clip(1, 255).astype(np.uint8) * SCAN)


CLEAN, NOISY = frames(80, 30, 0.02), frames(150, 90, 0.2, grain=0.8)


def imitation(source, target, shape):
    made = Imitation(source, target, shape)
    return lambda image, rng: made.add_noise(*made.convert(image), rng)


@pytest.mark.parametrize(("source", "target"), [(CLEAN, NOISY), (NOISY, CLEAN)])
def test_a_frame_takes_the_other_scanners_grey_levels_and_keeps_its_anatomy(source, target):
    made = imitation(measure(source), measure(target), (SIDE, SIDE))(source[0], np.random.default_rng(0))
    for region in (TISSUE, CORE):
        assert made[region].mean() == pytest.approx(target[0][region].mean(), rel=0.08)
    assert made[TISSUE].std() == pytest.approx(target[0][TISSUE].std(), abs=6)
    assert made.dtype == np.uint8 and not made[SCAN == 0].any()


def test_added_speckle_has_the_targets_grain_and_is_new_each_time():
    imitate, rng = imitation(measure(CLEAN), measure(NOISY), (SIDE, SIDE)), np.random.default_rng(0)
    one, other = (imitate(CLEAN[0], rng).astype(float) for _ in range(2))
    down, across = (np.corrcoef(one[TISSUE], np.roll(one, 1, axis)[TISSUE])[0, 1] for axis in (0, 1))
    assert across > 0.55 and down < 0.25
    assert np.corrcoef(one[TISSUE], other[TISSUE])[0, 1] < 0.25


def test_a_scanner_imitates_itself_without_change():
    same = measure(NOISY)
    made = imitation(same, same, (SIDE, SIDE))(NOISY[0], np.random.default_rng(0))
    assert np.array_equal(made, NOISY[0])


@pytest.mark.parametrize("grey", [0, 255])
def test_blank_and_oblong_frames_give_frames(grey):
    blank, other = np.full((24, 37), grey, np.uint8), NOISY[0][40:64, 40:77]
    for source, target in ((blank, other), (other, blank)):
        with np.errstate(all="raise"):
            made = imitation(measure([source]), measure([target]), (24, 37))(source, np.random.default_rng(0))
        assert made.shape == (24, 37)


def test_half_of_the_frames_of_either_site_are_swapped_and_none_of_a_lone_site():
    new, old = sample(ORGAN, image=CLEAN[0], site="new"), sample(ORGAN, image=NOISY[0], site="old")
    rng = np.random.default_rng(0)
    restyle = swap_scanners(lesson([new], replayed=[old]))
    for each in (new, old):
        drawn = [restyle(each, rng) for _ in range(200)]
        assert 80 < sum(one.image[TISSUE].mean() > 115 for one in drawn) < 120
        assert all(one.mask is each.mask for one in drawn)
    alone = swap_scanners(lesson([new], replayed=[new]))
    assert all(alone(new, rng) is new for _ in range(20))


def test_among_many_sites_each_frame_keeps_to_two_scanners_and_the_site_meets_them_all():
    def flat(grey, site, case="case"):
        return sample(np.zeros((16, 16)), image=np.full((16, 16), grey, np.uint8), site=site, case=case)

    greys, new = {40, 80, 120, 160, 200}, [flat(10, "new", str(case)) for case in range(20)]
    restyle = swap_scanners(lesson(new, replayed=[flat(grey, str(grey)) for grey in greys]))
    rng = np.random.default_rng(0)
    seen = [{restyle(each, rng).image[8, 8] for _ in range(60)} - {10} for each in new]
    assert {len(each) for each in seen} == {2} and set().union(*seen) == greys
