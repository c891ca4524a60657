import pytest

from bbrnet import Site
from tests.data.builders import blob, picture, problems, save, write_site

SPLITS = "case,split\na,train\nb,train\nc,val\nd,test\n"


def with_column(folder, column, cells):
    lines = (f"{case},{cell}\n" for case, cell in zip("abcd", cells.split(","), strict=True))
    (write_site(folder) / "cases.csv").write_text(f"case,{column}\n" + "".join(lines))
    return folder


def with_folder(site, name):
    write_site(site, None, blob(), "abc")
    save(site / f"images/{name}/d.png", picture(3))
    save(site / f"masks/{name}/d.png", blob())
    return site


@pytest.mark.parametrize("column", ["data_split", "Subset", "partition"])
def test_common_names_for_the_split_column_set_it(tmp_path, column):
    site = Site.open(with_column(tmp_path, column, "train,train,val,test"))
    assert list(site.splits.values()) == ["train", "train", "val", "test"]


@pytest.mark.parametrize(
    ("column", "cells", "meant"),
    [
        ("group", "Training set,Training set,x,external", "split"),
        ("cohort", ",,,Hold-out", "split"),
        ("is_test", "0,0,0,1", "split"),
        ("our_split", "0,0,1,2", "split"),
        ("Patient Name", "p,q,r,p", "patient"),
        ("pt_id", "1,2,3,1", "patient"),
        ("Patient UID", "1,2,3,1", "patient"),
        ("MRN", "1,2,3,1", "patient"),
    ],
)
def test_splits_or_patients_under_another_name_are_refused(tmp_path, column, cells, meant):
    assert f"none named {meant}" in problems(with_column(tmp_path, column, cells))


@pytest.mark.parametrize(
    ("column", "cells"),
    [("valve", "TR,TS,MR,AS"), ("stress_test", "valid,invalid,,after a test"), ("patient_age", "1,2,3,4")],
)
def test_clinical_columns_are_not_taken_for_splits_or_patients(tmp_path, column, cells):
    assert not problems(with_column(tmp_path, column, cells))


@pytest.mark.parametrize("name", ["test_set", "External Test", "TestDataset", "holdout", "val2", "valid_set"])
def test_a_folder_that_looks_held_out_is_refused_until_the_table_gives_its_split(tmp_path, name):
    assert f"{name}: is named as if held out" in problems(with_folder(tmp_path, name))
    (tmp_path / "cases.csv").write_text(SPLITS)
    assert not problems(tmp_path)


def test_a_folder_that_is_left_out_need_not_have_a_split(tmp_path):
    for seed, name in enumerate(("ours", "holdout")):
        save(tmp_path / name / f"{seed}.png", picture(seed))
        save(tmp_path / name / f"{seed}_mask.png", blob())
    assert not problems(tmp_path, folders=["ours"])


@pytest.mark.parametrize("name", ["testis", "valve", "train_val", "stress_test", "ExerciseTest", "test-retest"])
def test_other_folders_are_read(tmp_path, name):
    assert not problems(with_folder(tmp_path, name))


@pytest.mark.parametrize(("name", "split"), [("tr", "train"), ("dev", "val"), ("Ts", "test"), ("train/test", "test")])
def test_a_folder_sets_the_split_unless_the_table_does(tmp_path, name, split):
    assert [case.split for case in Site.open(with_folder(tmp_path, name)).cases if case.split] == [split]
    (tmp_path / "cases.csv").write_text(SPLITS.replace("test", "train"))
    assert Site.open(tmp_path).splits["d"] == "train"


@pytest.mark.parametrize("name", ["test.txt", "splits.csv", "train_test_split.json", "valid.txt", "splits/test.txt"])
def test_a_list_of_splits_is_refused_until_the_table_gives_them(tmp_path, name):
    path = write_site(tmp_path) / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("d\n")
    assert f"{path}: is not read" in problems(tmp_path)
    (tmp_path / "cases.csv").write_text(SPLITS)
    assert not problems(tmp_path)


def test_a_table_or_a_held_out_folder_that_is_not_read_is_named(tmp_path):
    (write_site(tmp_path) / "metadata.csv").write_text(SPLITS)
    save(tmp_path / "images_test/e.png", picture(4))
    site = Site.open(tmp_path)
    assert not site.problems
    assert all(f"Nothing is read from {name}" in " ".join(site.notes) for name in ("metadata.csv", "images_test/"))


def test_an_images_own_json_is_no_list_of_splits(tmp_path):
    save(tmp_path / "test_1.png", picture())
    save(tmp_path / "test_1_mask.png", blob())
    (tmp_path / "test_1.json").write_text("{}")
    assert not problems(tmp_path)
