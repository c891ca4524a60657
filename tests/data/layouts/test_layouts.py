"""What is particular to one layout."""

import json

import numpy as np
import pytest

from bbrnet import InputError, Site
from bbrnet.data.frames import IGNORE
from bbrnet.data.readers import open_image
from tests.data.builders import SHAPE, blob, chambers, clip, cut_short, drawn_on, picture, problems, samples, save
from tests.data.layouts import examples


@pytest.mark.parametrize(
    ("write", "splits"),
    [
        (examples.camus, {"patient0001": "train", "patient0002": "val", "patient0003": "test"}),
        (examples.echonet, {"0X0A": "train", "0X1A": "val", "0X2A": "test"}),
        (examples.by_split, {"test/1": "test", "train/1": "train", "val/1": "val"}),
    ],
)
def test_published_splits_are_kept(tmp_path, write, splits):
    write(tmp_path)
    assert Site.open(tmp_path).splits == splits


def test_camus_finds_its_splits_from_inside_its_database_folder(tmp_path):
    examples.camus(tmp_path)
    assert Site.open(tmp_path / "database_nifti").splits == Site.open(tmp_path).splits


def test_camus_test_patients_of_the_first_release_are_other_people(tmp_path):
    examples.camus_first(tmp_path)
    splits = Site.open(tmp_path).splits
    assert splits["testing_patient0001"] == "test" != splits["patient0001"]


def test_real_camus_trains_on_each_frame_once_and_scores_ed_and_es(shared_data):
    site = Site.open(shared_data / "formats/camus-nifti")
    frames = site.inspect().frames
    assert len({frame.digest for frame in frames}) == len(frames) == 18 + 20
    assert {(frame.shape, frame.spacing) for frame in frames} == {((389, 549), (0.308, 0.308))}
    assert [sample.frame.columns["phase"] for sample in site.scored("all")] == ["ED", "ES"] * 2
    assert len(Site.open(site.path, repeats=True).inspect().frames) == 18 + 20 + 4


def test_both_real_camus_releases_show_one_patient_alike_with_the_atrium_below(shared_data):
    sites = [Site.open(shared_data / "formats" / name) for name in ("camus-nifti", "camus-mhd")]
    new, old = (site.prepare((96, 96)).samples[0] for site in sites)
    assert np.corrcoef(new.image.ravel(), old.image.ravel())[0, 1] > 0.99
    assert np.nonzero(old.mask == 1)[0].mean() < np.nonzero(old.mask == 3)[0].mean()
    assert (old.frame.spacing, old.frame.columns["image_quality"]) == ((0.154, 0.308), "Good")


def test_cardiacnet_groups_by_inner_name_and_leaves_out_its_known_faults(tmp_path):
    examples.cardiacnet(tmp_path)
    group = tmp_path / "CardiacNet-PAH/Non-PAH"
    for number in (1, 2, 3):
        save(group / f"00{number}_image.nii/patient-2-4_image.nii", clip(3, number))
        save(group / f"00{number}_label.nii", drawn_on(3, [0, 1], chambers(4)))
    (group / "002_label.nii").unlink()
    cut_short(group / "003_label.nii")
    patients = [sample.frame.patient for sample in samples(tmp_path)]
    assert patients == ["patient-2", "patient-3", "patient-2", "patient-2", "PAH_001"]
    assert all(f"00{number}_label.nii: is " in problems(tmp_path) for number in (2, 3))
    assert len(list(Site.open(tmp_path).scored("all"))) == 5


def test_cardiacnet_can_be_taken_in_part_and_merged_by_number(tmp_path):
    examples.cardiacnet(tmp_path)
    labels = {"left_ventricle": 1, "myocardium": 2, "left_atrium": [3, 4]}
    found = samples(tmp_path, folders=["ASD", "Non-ASD"], labels=labels)
    assert [(sample.frame.case, sample.structures) for sample in found] == [
        (case, tuple(labels)) for case in ("ASD_001", "Non-ASD_001")
    ]
    assert np.array_equal(found[0].mask, np.minimum(chambers(4), 3))
    with pytest.raises(InputError, match="no cases in a folder named vsd"):
        Site.open(tmp_path, folders=["VSD"])


def test_a_cardiacnet_file_is_turned_outside_a_site_too_and_can_be_turned_back(tmp_path):
    examples.cardiacnet(tmp_path)
    opened = open_image(tmp_path / "CardiacNet-PAH/PAH/001_image.nii.gz")
    frames = np.stack(list(opened.frames()))
    assert np.array_equal(frames[1], picture(2))
    assert np.array_equal(opened.to_stored(frames), frames[:, ::-1, ::-1].T)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0X1A.avi", "0X9A.avi", "has no tracings"),
        ("0X1A.avi,4.2,7", "0X1A.avi,,7", "on line 9"),
        ("0X1A.avi,4.2,4.5,12.8,4.5", "0X1A.avi,4.2,30,12.8,30", "out of order"),
        ("0X1A.avi,4.2,7,12.8,7,1", "0X1A.avi,4.2,7,12.8,7,2", "too few lines"),
        ("0X1A.avi,8.5,0,8.5,30,1", "0X1A.avi,1,1,9,1,7\n" * 3 + "0X1A.avi,8.5,0,8.5,30,1", "outside the video"),
    ],
)
def test_echonet_leaves_out_and_lists_a_video_that_is_traced_badly(tmp_path, old, new, cause):
    examples.echonet(tmp_path)
    table = tmp_path / "VolumeTracings.csv"
    table.write_text(table.read_text().replace(old, new))
    assert [sample.frame.case for sample in samples(tmp_path)] == ["0X0A", "0X2A"]
    assert cause in problems(tmp_path)


def test_echonet_tables_survive_a_european_spreadsheet(tmp_path):
    examples.echonet(tmp_path)
    for table in tmp_path.glob("*.csv"):
        text = table.read_text().replace("A,", "A.avi,").replace(",", ";").replace(".", ",").replace(",avi", ".avi")
        table.write_text(text.lower(), "utf-8-sig", newline="\r\n")
    assert np.array_equal([sample.mask for sample in samples(tmp_path)], [chambers(1)] * 3)


def describe(folder, labels):
    (folder / "dataset.json").write_text(json.dumps({"labels": labels}))


def test_nnunet_ignores_undrawn_pixels_and_takes_the_first_fold(tmp_path):
    examples.nnunet(tmp_path)
    describe(tmp_path, {"background": 0, "a": "1", "b": 2, "ignore": 3})
    folds = [{"train": [], "val": [f"heart_000{n}"]} for n in (2, 1)]
    (tmp_path / "splits_final.json").write_text(json.dumps(folds))
    found = samples(tmp_path)
    assert [sample.frame.split for sample in found] == ["train", "train", "val"]
    assert np.array_equal(found[0].mask, np.array([0, 1, 2, IGNORE])[chambers()])


def test_nnunet_gives_a_value_to_the_smallest_region_that_holds_it(tmp_path):
    examples.nnunet(tmp_path)
    describe(tmp_path, {"background": 0, "core": [2, 3], "enhancing": 3, "whole": [1, 2, 3]})
    inspection = Site.open(tmp_path).inspect()
    assert inspection.pixels == {"whole": 180, "core": 360, "enhancing": 540}
    assert "Regions overlap" in inspection.notes[0]


def test_an_empty_slice_of_a_volume_is_background_and_labelled_test_cases_are_held_out(tmp_path):
    for seed, ending in enumerate(["Tr", "Ts"]):
        save(tmp_path / f"images{ending}/a_0000.nii.gz", clip(4, seed))
        save(tmp_path / f"labels{ending}/a.nii.gz", drawn_on(4, [2], blob()))
    describe(tmp_path, {"background": 0, "organ": 1})
    prepared = Site.open(tmp_path).prepare(SHAPE)
    assert [[s.mask.sum() for s in prepared.split(split)] for split in ("train", "test")] == [[0, 0, 240, 0]] * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"labels": {"a": 1,}}', "not valid JSON"),
        ('{"labels": {"a": 1, "a": 2}}', "key a twice"),
        ('{"labels": {"a": 1, "b": 1}}', "both have the value 1"),
        ('{"labels": {"a": 0, "b": 1}}', "background"),
        ('{"labels": ["a"]}', "no table of labels"),
        ("[]", "no table of labels"),
    ],
)
def test_a_wrong_dataset_json_is_refused_with_its_cause(tmp_path, text, cause):
    examples.nnunet(tmp_path)
    (tmp_path / "dataset.json").write_text(text)
    with pytest.raises(InputError, match=rf"dataset\.json.*{cause}"):
        Site.open(tmp_path)


def test_further_lesions_are_added_and_a_black_mask_is_a_normal_scan(tmp_path):
    examples.beside(tmp_path)
    save(tmp_path / "benign/b (1)_mask_1.png", blob() > 0)
    save(tmp_path / "other/c_tumor.png", blob(0))
    assert [sample.mask.sum() for sample in samples(tmp_path)] == [60 + 240, 60, 0]


def test_two_rival_masks_are_not_merged(tmp_path):
    examples.beside(tmp_path)
    save(tmp_path / "other/c_gt.png", blob())
    assert "has two masks, c_gt.png and c_tumor.png" in problems(tmp_path)


def test_an_image_may_say_that_it_is_one(tmp_path):
    save(tmp_path / "1_image.png", picture())
    save(tmp_path / "1_label.png", blob())
    assert [sample.frame.case for sample in samples(tmp_path)] == ["1_image"]


@pytest.mark.parametrize(("image", "mask"), [("p1", "p1_label"), ("p1_image", "p1_mask")])
def test_a_mask_stays_on_its_image_where_only_one_is_named_like_cardiacnets(tmp_path, image, mask):
    save(tmp_path / f"images/ASD/{image}.nii", np.stack([blob(200)] * 2))
    save(tmp_path / f"masks/ASD/{mask}.nii", np.stack([blob()] * 2))
    assert [np.array_equal(sample.image, 200 * sample.mask) for sample in samples(tmp_path)] == [True] * 2


@pytest.mark.parametrize(("read", "unread"), [("train", "test_set"), (".", "test")])
def test_a_folder_of_cases_that_is_not_read_is_named(tmp_path, read, unread):
    for seed, folder in enumerate((read, unread)):
        save(tmp_path / folder / "images/a.png", picture(seed))
        save(tmp_path / folder / "masks/a.png", blob())
    assert f"Nothing is read from {unread}/." in Site.open(tmp_path).notes[0]


@pytest.mark.parametrize("split", ["val", "test"])
@pytest.mark.parametrize("files", [("images/a.png", "masks/a.png"), ("a.png", "a_mask.png")])
def test_a_site_of_one_held_out_folder_keeps_its_split(tmp_path, split, files):
    for name, pixels in zip(files, (picture(), blob()), strict=True):
        save(tmp_path / "unpacked" / split / name, pixels)
    assert Site.open(tmp_path).splits == {"a": split}
    (tmp_path / "unpacked" / split / "site.toml").write_text("[labels]\nlesion = 1")
    assert Site.open(tmp_path).structures == ("lesion",)


@pytest.mark.parametrize("image", ["patient{0}/patient{0}_4CH_ED.nii", "ASD/{0}_image.nii"])
def test_a_public_set_that_was_sorted_into_split_folders_keeps_them(tmp_path, image):
    splits = ["test", "train", "train", "val"]
    for n, split in enumerate(splits):
        name = f"test/{split}/{image.format(n)}"
        save(tmp_path / name, picture(n))
        save(tmp_path / name.replace("_image", "_label").replace("_ED", "_ED_gt"), chambers())
    assert list(Site.open(tmp_path / "test").splits.values()) == splits


def test_two_cardiacnet_cases_of_one_name_are_refused(tmp_path):
    for n, part in enumerate(["first", "second"]):
        save(tmp_path / part / "ASD/001_image.nii", clip(3, n))
        save(tmp_path / part / "ASD/001_label.nii", drawn_on(3, [1], chambers(4)))
    assert "second/ASD/001_image.nii: is the case ASD_001, which is also in" in problems(tmp_path)


def test_camus_finds_its_splits_through_a_link(tmp_path):
    examples.camus(tmp_path / "camus")
    (tmp_path / "link").symlink_to(tmp_path / "camus/database_nifti")
    assert Site.open(tmp_path / "link").splits == Site.open(tmp_path / "camus").splits


def test_nnunet_finds_its_folds_through_a_link(tmp_path):
    raw, preprocessed = (tmp_path / f"nnUNet_{part}/Dataset001" for part in ("raw", "preprocessed"))
    for n, name in enumerate("abc"):
        save(raw / f"imagesTr/{name}_0000.png", picture(n))
        save(raw / f"labelsTr/{name}.png", blob())
    (raw / "dataset.json").write_text(json.dumps({"labels": {"lesion": 1}}))
    preprocessed.mkdir(parents=True)
    (preprocessed / "splits_final.json").write_text(json.dumps([{"train": ["a"], "val": ["b", "c"]}]))
    (tmp_path / "link").symlink_to(raw)
    assert Site.open(tmp_path / "link").splits == {"a": "train", "b": "val", "c": "val"}


def test_a_case_in_a_format_that_is_not_read_is_refused_unless_it_was_converted(tmp_path):
    for part in ("images", "masks"):
        save(tmp_path / part / "a.png", blob())
        save(tmp_path / part / "b.gif", blob())
    assert problems(tmp_path).count("b.gif: is not of a format") == 2
    for part in ("images", "masks"):
        save(tmp_path / part / "b.png", blob())
    assert not problems(tmp_path)


def test_nnunet_does_not_train_on_a_case_that_its_fold_leaves_out(tmp_path):
    examples.nnunet(tmp_path)
    (tmp_path / "splits_final.json").write_text(json.dumps([{"train": ["heart_0000"], "val": ["heart_0001"]}]))
    assert list(Site.open(tmp_path).splits.values()) == ["train", "val", "test"]


def test_a_folder_of_validation_volumes_that_is_not_read_is_named(tmp_path):
    examples.decathlon(tmp_path)
    save(tmp_path / "imagesVa/la_0009.nii.gz", picture())
    assert "Nothing is read from imagesVa/" in " ".join(Site.open(tmp_path).notes)


def test_camus_names_the_patients_that_its_lists_leave_out(tmp_path):
    examples.camus(tmp_path)
    (tmp_path / "database_split/subgroup_testing.txt").unlink()
    assert "does not list patient0003" in Site.open(tmp_path).notes[0]


def test_the_cases_that_a_data_list_holds_out_keep_their_split(tmp_path):
    examples.decathlon(tmp_path)
    description = json.loads((tmp_path / "dataset.json").read_text())
    lists = {"validation": [{"image": "./imagesTr/la_0002.nii.gz"}], "test": ["imagesTr/la_0001.nii.gz"]}
    (tmp_path / "dataset.json").write_text(json.dumps(description | lists))
    assert Site.open(tmp_path).splits == {"la_0001": "test", "la_0002": "val", "la_0000": "train"}


@pytest.mark.parametrize(
    ("image", "split"),
    [
        ("imagesTr\\la_0001.nii.gz", "test"),
        ("/elsewhere/imagesTr/la_0001.nii.gz", "test"),
        (["imagesTr/la_0001.nii.gz"], "test"),
        ("la_0001.nii.gz", "test"),
        ("./imagesTs/la_0001.nii.gz", None),
    ],
)
def test_a_data_list_holds_a_case_out_however_its_path_is_written(tmp_path, image, split):
    examples.decathlon(tmp_path)
    description = json.loads((tmp_path / "dataset.json").read_text())
    (tmp_path / "dataset.json").write_text(json.dumps(description | {"test": [{"image": image}]}))
    assert [case.split for case in Site.open(tmp_path).cases] == [None, split, None]


def test_a_fold_of_other_training_cases_does_not_make_all_ours_test_cases(tmp_path):
    examples.nnunet(tmp_path)
    (tmp_path / "splits_final.json").write_text(json.dumps([{"train": ["liver_1"], "val": []}]))
    assert "names training cases that are not here" in problems(tmp_path)
