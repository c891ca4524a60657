import numpy as np
import pytest

from bbrnet import Site
from bbrnet.model.doubt import build_profile, novelty
from tests.model.greys import samples

SHAPE = (48, 48)


def flagged(profile, site, split):
    return np.mean([novelty(profile, sample.image[None], SHAPE)[0] > 1 for sample in site.scored(split)])


def learn(profile, site):
    return build_profile(profile, site.name, site.prepare(SHAPE).split("train"))


def test_another_scanner_is_flagged_until_it_is_learnt_and_the_first_stays_familiar(site_a, site_b):
    a, b = Site.open(site_a), Site.open(site_b)
    first = learn({}, a)
    both = learn(first, b)
    assert flagged(first, b, "test") >= 0.95
    assert max(flagged(first, a, "test"), flagged(both, a, "test"), flagged(both, b, "test")) <= 0.1


def test_real_breast_images_are_unlike_echo(shared_data):
    echo = Site.open(shared_data / "echo-a")
    profile = learn({}, echo)
    assert flagged(profile, echo, "val") <= 0.05
    assert flagged(profile, Site.open(shared_data / "breast-spain"), "val") >= 0.95


@pytest.mark.parametrize("count", [1, 2, 40])
def test_a_profile_has_one_size_however_many_patients_made_it(count):
    images = np.random.default_rng(0).integers(0, 255, (count, *SHAPE), np.uint8)
    profile = build_profile({}, "site", samples(images))
    assert sum(array.size for array in profile.values()) == 34 + 34 * 34
    assert novelty(profile, images, SHAPE).max() < 1 < novelty(profile, images // 4, SHAPE).min()
