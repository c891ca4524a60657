import numpy as np

from bbrnet import Site
from bbrnet.data.phantoms import write_site


def test_the_scanners_draw_their_own_structures_and_chambers_shrink_in_systole(site_a, site_b):
    a, b = (Site.open(folder).prepare((64, 64)) for folder in (site_a, site_b))
    assert a.structures == ("left_ventricle", "myocardium", "left_atrium")
    assert b.structures == ("left_ventricle", "left_atrium")
    for prepared in (a, b):
        areas = np.array([np.count_nonzero(sample.mask == 1) for sample in prepared.samples])
        assert (areas[::2] > areas[1::2]).all()
        assert all(s.image[s.mask == 1].mean() < s.image[s.image > 0].mean() for s in prepared.samples)


def test_a_seed_fixes_the_phantoms(tmp_path):
    folders = [write_site(tmp_path / str(n), "a", patients=2, size=32, seed=seed) for n, seed in enumerate((1, 1, 2))]
    first, again, other = (Site.open(folder).prepare((32, 32)).fingerprint for folder in folders)
    assert first == again != other
