import pickle
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bbrnet import InputError, Site
from bbrnet.data.case import Case, Source
from bbrnet.data.splits import assign_splits
from tests.data.builders import (
    HEART,
    SHAPE,
    blob,
    chambers,
    clip,
    cut_short,
    drawn_on,
    picture,
    samples,
    save,
    write_site,
)

SPLITS = "case,patient,split\na,p,train\nb,q,train\nc,r,val\nd,s,test\n"


@pytest.fixture
def folder(tmp_path):
    (write_site(tmp_path / "site") / "cases.csv").write_text(SPLITS)
    return tmp_path / "site"


def test_frames_are_resized_as_torch_resizes_them(folder):
    import torch
    from torch.nn.functional import interpolate

    sample = Site.open(folder).prepare((16, 24)).samples[0]
    image, mask = (torch.from_numpy(pixels)[None, None].float() for pixels in (picture(), chambers()))
    assert np.abs(sample.image - interpolate(image, (16, 24), mode="bilinear", antialias=True)[0, 0].numpy()).max() <= 1
    assert np.array_equal(sample.mask, interpolate(mask, (16, 24), mode="nearest-exact")[0, 0])
    assert sample.frame.shape == SHAPE


def test_read_and_scored_give_the_prepared_frames_at_their_own_size(folder):
    site = pickle.loads(pickle.dumps(Site.open(folder)))
    frames = [sample.frame for sample in site.prepare((8, 8)).samples]
    assert np.array_equal([sample.image for sample in site.read(frames[::-1])], [picture(n) for n in (3, 2, 1, 0)])
    assert [sample.frame for sample in site.scored("train")] == frames[:2]


def test_a_file_that_changes_during_a_run_is_noticed(folder):
    site = Site.open(folder)
    frame = site.prepare(SHAPE).samples[0].frame
    save(folder / "images/a.png", picture(9))
    with pytest.raises(InputError, match=r"a\.png: changed"):
        list(site.read([frame]))


def test_untidy_images_read_as_clean_ones(tmp_path):
    images = write_site(tmp_path, names="abcdef") / "images"
    save(images / "a.png", Image.fromarray(picture(0)).convert("RGB"))
    save(images / "b.png", Image.fromarray(picture(1)).convert("RGBA"))
    save(images / "c.png", picture(2).astype(np.uint16) * 257)
    (images / "d.png").rename(images / "d.PNG")
    (images / "e.png").unlink()
    save(images / "e.bmp", picture(4))
    save(images / "f.png", picture(5)[:30, :20])
    save(tmp_path / "masks/f.png", chambers()[:30, :20])
    for litter in (".DS_Store", "._a.png", "Thumbs.db", "notes.txt"):
        (images / litter).write_bytes(b"\0\5")
    read = list(Site.open(tmp_path).scored("all"))
    assert np.array_equal([sample.image for sample in read[:5]], [picture(seed) for seed in range(5)])
    assert read[5].image.shape == (30, 20)


@pytest.mark.parametrize("use", [lambda site: site.prepare(SHAPE), lambda site: list(site.scored("all"))])
def test_every_bad_file_is_listed_at_once(tmp_path, use):
    write_site(tmp_path, names="abcdefg")
    save(tmp_path / "masks/a.png", chambers()[:30])
    (tmp_path / "masks/b.png").unlink()
    (tmp_path / "images/c.png").unlink()
    cut_short(tmp_path / "images/d.png")
    (tmp_path / "masks/e.png").write_bytes(b"")
    cut_short(tmp_path / "images/f.png")
    save(tmp_path / "masks/f.png", chambers() * 9)
    with pytest.raises(InputError, match="7 problems") as error:
        use(Site.open(tmp_path))
    for words in ("a.png: has the size 56x30", "b.png: has no mask", "c.png: is a mask whose", "e.png: is empty"):
        assert words in str(error.value)
    for words in ("images/d.png", "images/f.png", "f.png: has the value 9"):
        assert words in str(error.value)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("nowhere", "does not exist"),
        ("empty", "holds no images"),
        ("site/images", "folder above"),
        ("site/cases.csv", "is a file"),
        (".", r"holds sites \(site\)"),
    ],
)
def test_an_empty_or_wrong_folder_is_explained(folder, path, cause):
    (folder.parent / "empty").mkdir()
    with pytest.raises(InputError, match=cause):
        Site.open(folder.parent / path)


def test_a_site_with_nothing_drawn_is_refused(tmp_path):
    with pytest.raises(InputError, match="nothing drawn"):
        samples(write_site(tmp_path, mask=blob(0)))


@pytest.mark.parametrize("mask", [chambers(), chambers()[::-1]])
def test_one_image_in_two_splits_is_refused_naming_both(folder, mask):
    save(folder / "images/a.png", Image.fromarray(picture(3)).convert("RGB"))
    save(folder / "masks/a.png", mask)
    with pytest.raises(InputError, match=r"a\.png: is in the train split.*identical.*d\.png"):
        samples(folder)


def test_a_test_image_that_was_filed_and_drawn_twice_is_not_trained_on(folder):
    shutil.copy(folder / "images/d.png", folder / "images/a.png")
    save(folder / "masks/a.png", np.roll(chambers(), 1, axis=1))
    assert [sample.frame.case for sample in samples(folder)] == ["b", "c", "d"]
    assert "a (as d, in test)" in Site.open(folder).inspect().notes[0]


def test_a_copy_that_the_hash_parts_is_counted_but_not_trained_on(tmp_path):
    val, train, *_ = sorted(splits := Site.open(write_site(tmp_path)).splits, key=splits.get, reverse=True)
    shutil.copy(tmp_path / f"images/{val}.png", tmp_path / f"images/{train}.png")
    assert {sample.frame.case for sample in samples(tmp_path)} == set("abcd") - {train}
    assert len(Site.open(tmp_path).inspect().frames) == 4


def test_a_site_made_of_copies_is_told_that_its_validation_means_little(tmp_path):
    shutil.copy(write_site(tmp_path, names="ab") / "images/a.png", tmp_path / "images/b.png")
    assert len(samples(tmp_path)) == 2
    assert "scores mean little" in Site.open(tmp_path).inspect().notes[-1]


def test_blank_images_are_not_taken_for_copies(folder):
    for name in "ad":
        save(folder / f"images/{name}.png", blob(0))
    assert len({sample.frame.digest for sample in samples(folder)}) == 4


def test_test_patients_decide_neither_structures_nor_fingerprint(folder):
    for name in "abcd":
        save(folder / f"masks/{name}.png", np.where(chambers() == 2, 0, chambers()))
    before = Site.open(folder).prepare(SHAPE)
    save(folder / "masks/d.png", chambers())
    site = Site.open(folder)
    after = site.prepare(SHAPE)
    assert after.structures == before.structures == ("left_ventricle", "left_atrium")
    assert after.fingerprint == before.fingerprint
    assert np.array_equal(next(site.read([after.samples[3].frame])).mask, np.array([0, 1, 0, 2])[chambers()])
    assert next(site.scored("test")).structures == tuple(HEART)
    save(folder / "masks/a.png", blob(1))
    assert Site.open(folder).prepare(SHAPE).fingerprint != before.fingerprint


@pytest.mark.parametrize(
    ("drawn", "stacks", "used"),
    [([1, 4], "", [1, 4]), ([2, 3], "", range(6)), ([2, 3], "clips", [2, 3]), ([1, 4], "volumes", range(6))],
)
def test_empty_masks_are_undrawn_in_clips_and_background_in_volumes(tmp_path, drawn, stacks, used):
    save(tmp_path / "images/a.nii.gz", clip(6))
    save(tmp_path / "masks/a.nii.gz", drawn_on(6, drawn, blob()))
    (tmp_path / "site.toml").write_text(stacks and f'stacks = "{stacks}"')
    assert np.array_equal([sample.image for sample in samples(tmp_path)], clip(6)[list(used)])


@pytest.mark.parametrize(("drawn", "frames", "guess"), [([1, 2, 7], 3, "clips"), ([2, 3, 4], 9, "volumes")])
def test_a_stack_that_could_be_a_clip_or_a_volume_is_named_with_the_guess(tmp_path, drawn, frames, guess):
    save(tmp_path / "images/a.nii.gz", clip(9))
    save(tmp_path / "masks/a.nii.gz", drawn_on(9, drawn, blob()))
    inspection = Site.open(tmp_path).inspect()
    assert len(inspection.frames) == frames
    assert inspection.notes[-1].startswith(f"Taken for {guess}")
    (tmp_path / "site.toml").write_text(f'stacks = "{guess}"')
    assert "Taken for" not in " ".join(Site.open(tmp_path).inspect().notes)


def test_without_patients_each_case_is_one_and_the_site_says_so(tmp_path):
    site = Site.open(write_site(tmp_path))
    assert sorted(site.splits.values()) == ["train", "train", "train", "val"]
    assert "Patients are unknown" in site.notes[0]


def test_leaving_a_patient_out_moves_no_other(folder):
    assert Site.open(folder).without(["r"]).splits == {"p": "train", "q": "train", "s": "test"}


@given(st.sets(st.text(min_size=1), min_size=2, max_size=40), st.sets(st.text(min_size=1), max_size=40))
def test_a_fifth_are_validation_patients_and_keep_their_split_as_the_site_grows(first, later):
    def split(patients, remembered):
        return assign_splits([Case(name, Source(None), name) for name in patients], remembered)

    splits = split(sorted(first), {})
    assert Counter(splits.values())["val"] == max(1, round(len(first) / 5))
    assert splits == split(sorted(first, reverse=True), {})
    assert splits.items() <= split(sorted(first | later), splits).items()


def test_a_site_of_pictures_loads_no_other_library(site_a):
    script = (
        "import sys, bbrnet; bbrnet.Site.open(sys.argv[1]).prepare((32, 32));"
        "print(*{'torch', 'scipy', 'nibabel', 'pydicom', 'SimpleITK', 'av', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script, site_a], capture_output=True, check=True).stdout.strip() == b""


@pytest.mark.parametrize(
    ("name", "patients"), [("echo-c", [54, 10, 25]), ("breast-poland", [157, 32, 63]), ("breast-spain", [22, 4, 9])]
)
def test_real_sites_have_their_published_splits_and_no_problem(shared_data, name, patients):
    inspection = Site.open(shared_data / name).inspect()
    assert [split["patients"] for split in inspection.splits.values()] == patients
    assert not inspection.problems


def test_validation_patients_that_the_hash_chose_are_not_said_to_have_moved(folder):
    (folder / "cases.csv").write_text(SPLITS.replace("val", "train"))
    site = Site.open(folder)
    assert site.as_remembered(site.splits).notes == site.notes
    assert site.as_remembered(site.splits | {"s": "val"}).notes[-1].startswith("s stay in the split")


def test_splits_do_not_depend_on_how_a_system_stores_accents(tmp_path):
    joined, apart = (
        Site.open(write_site(tmp_path / str(len(letter)), names=[f"M{letter}ller{n}" for n in range(5)]))
        for letter in ("\u00fc", "u\u0308")
    )
    assert joined.splits == apart.splits


def test_inspect_names_a_structure_that_only_test_masks_hold(folder):
    for name in "abc":
        save(folder / f"masks/{name}.png", chambers(2))
    assert Site.open(folder).inspect().notes == ["Only test masks hold left_atrium, so it is not learnt here."]
    assert not Site.open(folder).without("pqr").inspect().notes


def test_a_test_clip_drawn_only_with_a_structure_that_is_not_learnt_can_be_read(tmp_path):
    for value, split in enumerate(("train", "test"), 1):
        save(tmp_path / f"images/{split}/a.nii", clip(5, value))
        save(tmp_path / f"masks/{split}/a.nii", drawn_on(5, [1, 3], blob(value)))
    site = Site.open(tmp_path, labels=["x=1", "y=2"])
    assert [sample.frame.index for sample in site.read(site.inspect().frames)] == [1, 3, 1, 3]
