import math

import nibabel
import numpy as np
import pytest
import SimpleITK

from bbrnet.metrics.cavity import Cavity
from bbrnet.metrics.exams import exam_ejection
from bbrnet.metrics.simpson import cut_discs, ejection, volume


def ellipse(long, short, angle=0.0, spacing=(0.5, 0.5), half=False):
    y, x = np.meshgrid(np.arange(-70, 70, spacing[0]), np.arange(-70, 70, spacing[1]), indexing="ij")
    along, across = y * math.cos(angle) + x * math.sin(angle), x * math.cos(angle) - y * math.sin(angle)
    return ((along / long) ** 2 + (across / short) ** 2 <= 1) & ((along >= 0) | (not half))


def discs(*shape, spacing=(0.5, 0.5), **options):
    return cut_discs(ellipse(*shape, spacing=spacing, **options), spacing)


@pytest.mark.parametrize("seed", range(10))
def test_any_tilted_ellipsoid_is_within_two_percent(seed):
    rng = np.random.default_rng(seed)
    long, shorts = rng.uniform(35, 50), rng.uniform(15, 28, 2)
    views = [discs(long, short, rng.uniform(0, math.tau), spacing=tuple(rng.uniform(0.2, 0.7, 2))) for short in shorts]
    assert volume(views) == pytest.approx(4 / 3 * math.pi * long * shorts.prod(), rel=0.02)
    assert volume(views[:1]) == pytest.approx(4 / 3 * math.pi * long * shorts[0] ** 2, rel=0.02)


def test_views_are_paired_base_to_base_whichever_way_up_they_are():
    views = [discs(66, 20, 0.2, half=True), discs(66, 16, math.pi, half=True)]
    assert volume(views) == pytest.approx(2 / 3 * math.pi * 66 * 20 * 16, rel=0.02)


def test_camus_rule_ignores_long_axis_shortening():
    phases = [discs(50, 25)], [discs(40, 20)]
    assert ejection(*phases).ef_percent == pytest.approx(100 * (1 - 0.8**3), abs=0.5)
    assert ejection(*phases, "camus").ef_percent == pytest.approx(100 * (1 - 0.8**2), abs=0.5)


def test_no_millilitres_without_spacing():
    result = ejection([cut_discs(ellipse(50, 25))], [cut_discs(ellipse(40, 20))])
    assert (result.edv_ml, result.esv_ml) == (None, None)
    assert result.ef_percent == pytest.approx(48.8, abs=0.5)


def test_a_stray_island_changes_nothing():
    cavity = ellipse(40, 20)
    stray = cavity.copy()
    stray[:6, :6] = True
    assert volume([cut_discs(stray)]) == volume([cut_discs(cavity)])


def test_an_empty_mask_is_no_cavity_and_one_pixel_has_a_volume():
    assert Cavity.pack(np.zeros((4, 4), bool), None) is None
    assert volume([cut_discs(np.ones((1, 1), bool))]) == pytest.approx(math.pi / 4)


def measure(read, spacing, rule):
    return ejection(*[[cut_discs(read(v, p) == 1, spacing) for v in ("2CH", "4CH")] for p in ("ED", "ES")], rule)


def test_camus_rule_gives_the_published_ejection_fraction(shared_data):
    folder = shared_data / "formats/camus-nifti/database_nifti/patient0001"

    def read(view, phase):
        return nibabel.load(folder / f"patient0001_{view}_{phase}_gt.nii.gz").get_fdata().T

    assert measure(read, (0.308, 0.308), "camus").ef_percent == pytest.approx(54, abs=2)


def test_textbook_rule_gives_the_volumes_of_the_first_camus_release(shared_data):
    folder = shared_data / "formats/camus-mhd/training/patient0002"

    def read(view, phase):
        return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(folder / f"patient0002_{view}_{phase}_gt.mhd"))[0]

    result = measure(read, (0.154, 0.308), "textbook")
    assert (result.edv_ml, result.esv_ml, result.ef_percent) == pytest.approx((119.1, 60.3, 49.4), rel=0.02)


def single_plane(diastole, systole, rule="textbook"):
    exam = {("4CH", "ED"): Cavity.pack(ellipse(50, 25), diastole), ("4CH", "ES"): Cavity.pack(ellipse(40, 20), systole)}
    return exam_ejection(exam, ["4CH"], rule)


def test_each_cavity_is_cut_once_whatever_its_pixels(monkeypatch):
    cuts, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: cuts.append(1) or eigh(matrix))
    assert single_plane((0.2, 0.3), (0.2, 0.3)).edv_ml
    assert len(cuts) == 2


@pytest.mark.parametrize("rule", ["textbook", "camus"])
@pytest.mark.parametrize("spacing", [(0.5, 0.5), (0.2, 0.3)])
def test_a_phase_in_millimetres_is_not_divided_by_one_in_pixels(rule, spacing):
    mixed, bare = (single_plane(given, None, rule) for given in (spacing, None))
    assert (mixed.ef_percent, mixed.edv_ml) == (pytest.approx(bare.ef_percent), None)
