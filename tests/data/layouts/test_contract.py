"""What holds for every layout."""

import numpy as np
import pytest

from bbrnet import InputError, Site
from tests.data.builders import SHAPE, chambers, cut_short, picture
from tests.data.layouts.examples import PATIENTS, STRUCTURES

pytestmark = pytest.mark.parametrize("write", STRUCTURES, ids=lambda write: write.__name__)


@pytest.mark.parametrize("inner", [".", "unpacked"])
def test_a_layout_is_read_in_place_upright_and_with_its_names(tmp_path, write, inner):
    write(tmp_path / inner)
    files = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    site = Site.open(tmp_path)
    prepared, count = site.prepare(SHAPE), len(STRUCTURES[write])
    assert prepared.structures == site.structures == STRUCTURES[write]
    assert np.array_equal([sample.image for sample in prepared.samples], [picture(n) for n in PATIENTS])
    assert np.array_equal([sample.mask for sample in prepared.samples], [chambers(count)] * 3)
    assert len(site.splits) == len({case.name for case in site.cases}) == 3
    assert prepared.split("train")
    assert prepared.split("val")
    assert [sample.frame for sample in site.scored("all")] == [sample.frame for sample in prepared.samples]
    assert list(site.inspect().pixels.values()) == [180 * (n + 1) for n in range(count)]
    assert files == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}


@pytest.mark.parametrize("spoil", [cut_short, lambda path: path.unlink()], ids=["cut short", "missing"])
def test_every_spoilt_image_is_listed(tmp_path, write, spoil):
    write(tmp_path)
    for case in Site.open(tmp_path).cases[:2]:
        spoil(case.source.image)
    with pytest.raises(InputError, match=r"has [2-9] problems"):
        Site.open(tmp_path).prepare(SHAPE)


def test_site_toml_and_cases_csv_apply_to_it(tmp_path, write):
    write(tmp_path)
    names = [case.name for case in Site.open(tmp_path).cases]
    (tmp_path / "cases.csv").write_text("case,patient,split\n" + "".join(f"{name},one,test\n" for name in names))
    (tmp_path / "site.toml").write_text('name = "ours"\n[labels]\nall = [1, 2, 3, 4, 255]')
    site = Site.open(tmp_path)
    assert (site.name, site.structures, site.splits, site.problems) == ("ours", ("all",), {"one": "test"}, ())
