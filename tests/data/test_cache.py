import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bbrnet import InputError, Site
from bbrnet.data.decode import Drawing
from tests.data.builders import SHAPE, chambers, picture, samples, save, write_site


@pytest.fixture
def folder(tmp_path):
    return write_site(tmp_path / "site")


@pytest.fixture
def decoded(monkeypatch):
    """The names of the images that have been decoded."""
    names, slices = [], Drawing.slices
    monkeypatch.setattr(Drawing, "slices", lambda self: names.append(self.clip.path.name) or slices(self))
    return names


def test_the_temporary_cache_has_no_name_that_could_outlive_the_process(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = set(tmp_path.rglob("*"))
    sample = samples(folder)[1]
    assert set(tmp_path.rglob("*")) == before
    assert np.array_equal(sample.image, picture(1))
    assert not sample.image.flags.owndata


def test_a_kept_cache_is_private_and_spares_all_decoding(folder, tmp_path, decoded):
    first, second = (samples(folder, cache=tmp_path / "cache") for _ in range(2))
    assert len(decoded) == 4
    assert [sample.frame for sample in first] == [sample.frame for sample in second]
    assert np.array_equal([sample.image for sample in second], [picture(seed) for seed in range(4)])
    assert [path.stat().st_mode & 0o077 for path in tmp_path.glob("cache/*.frames")] == [0]


def test_only_changed_files_are_decoded_again_even_with_the_same_size_and_date(folder, tmp_path, decoded):
    (folder / "images/b.png").unlink()
    raw = save(folder / "images/b.mhd", picture(1)).with_suffix(".raw")
    before, status = samples(folder, cache=tmp_path / "cache"), raw.stat()
    raw.write_bytes(picture(7).tobytes())
    os.utime(raw, ns=(status.st_atime_ns, status.st_mtime_ns))
    save(folder / "masks/c.png", chambers(2))
    after = samples(folder, cache=tmp_path / "cache")
    assert sorted(decoded[4:]) == ["b.mhd", "c.png"]
    assert np.array_equal([sample.image for sample in after], [picture(seed) for seed in (0, 7, 2, 3)])
    assert np.array_equal(after[2].mask, chambers(2))
    assert np.array_equal(before[1].image, picture(1))


def test_a_patient_who_is_left_out_leaves_the_kept_cache(folder, tmp_path):
    site = Site.open(folder, cache=tmp_path / "cache")
    site.prepare(SHAPE)
    site.without(["b"]).prepare(SHAPE)
    kept = b"".join(path.read_bytes() for path in (tmp_path / "cache").iterdir())
    assert [picture(seed).tobytes() in kept for seed in range(4)] == [True, False, True, True]


def test_sizes_and_labels_share_a_kept_cache_at_the_same_time(folder, tmp_path):
    def mask(job):
        return Site.open(folder, cache=tmp_path / "cache", labels=job[1]).prepare(job[0]).samples[0].mask

    jobs = [(SHAPE, []), ((8, 8), []), (SHAPE, ["left_atrium=myocardium"])] * 3
    with ThreadPoolExecutor(4) as pool:
        assert [(m.shape, m.max()) for m in pool.map(mask, jobs)] == [(SHAPE, 3), ((8, 8), 3), (SHAPE, 2)] * 3


@pytest.mark.parametrize("keep", [0, 5, 9000, -1])
def test_a_kept_cache_that_was_cut_short_is_made_again(folder, tmp_path, keep):
    samples(folder, cache=tmp_path / "cache")
    (path,) = tmp_path.glob("cache/*.frames")
    path.write_bytes(path.read_bytes()[:keep])
    assert np.array_equal(samples(folder, cache=tmp_path / "cache")[3].image, picture(3))


def test_a_kept_cache_does_not_hide_a_problem(folder, tmp_path):
    (folder / "images/a.png").write_bytes(b"")
    for _ in range(2):
        with pytest.raises(InputError, match=r"a\.png"):
            samples(folder, cache=tmp_path / "cache")


def test_a_cache_that_cannot_be_written_is_explained(folder):
    with pytest.raises(InputError, match="cache cannot be written"):
        samples(folder, cache=folder / "site.toml")
