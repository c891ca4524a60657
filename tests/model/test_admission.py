import shutil

import pytest
from PIL import Image

from bbrnet import InputError, Model, Site, show_progress
from tests.model.folders import QUICK, copy_site, patients, snapshot


def refused(model, message, site, **options):
    before = snapshot(model.folder)
    with pytest.raises(InputError, match=message):
        model.update(site, **options)
    return snapshot(model.folder) == before


def test_two_folders_of_one_name_never_merge_unasked(model_a, site_b, lessons):
    assert refused(model_a, r"--extend .* --name", Site.open(site_b, name="site-a"))
    assert refused(model_a, "no site site-b to extend", site_b, extend=True)
    assert not lessons


def test_an_update_never_changes_the_network(model_a, site_b):
    assert refused(model_a, "network.size from 32 to 64", site_b, overrides=["network.size=64"])
    assert refused(model_a, "cannot change the network", site_b, preset="accurate")


def test_a_site_with_no_structure_in_common_is_refused_until_mapped_or_added(model_a, site_b):
    site = Site.open(site_b, labels={"LV": 1, "LA": 2})
    lists = "has: lv, la. The model has: left_ventricle, myocardium, left_atrium.*--label.*--add-structures"
    assert refused(model_a, lists, site)
    model_a.update(site, add_structures=True)
    assert model_a.load(2).network.structures == ("left_ventricle", "myocardium", "left_atrium", "lv", "la")


def test_two_automatic_foregrounds_are_never_matched(site_a, site_b, tmp_path):
    first, second = (copy_site(site, tmp_path / site.name) for site in (site_a, site_b))
    for site in (first, second):
        (site / "site.toml").unlink()
        for path in site.glob("masks/*.png"):
            Image.open(path).convert("L").point(lambda value: 255 * (value > 0)).save(path)
    model = Model.train(first, tmp_path / "model", overrides=QUICK)
    assert refused(model, "does not name its structure", second)
    assert refused(model, "does not name its structure", second, add_structures=True)
    assert model.update(Site.open(second, labels=["foreground=255"])).current == 2


def test_a_witness_under_another_name_is_never_trained_on(model_a, site_a, site_b, tmp_path):
    site, witness = copy_site(site_b, tmp_path / "leaky"), f"{patients(site_a, 'val')[0]}_2CH_ED"
    case = f"{patients(site_b, 'train')[0]}_2CH_ED"
    shutil.copy(site_a / "images" / f"{witness}.png", site / "images" / f"{case}.png")
    assert refused(model_a, f"case {case} would be trained on, but it is a witness .*{witness} of site-a", site)


def test_patients_whose_names_lost_their_zeros_keep_their_splits(model_a, site_a, tmp_path):
    resaved = copy_site(site_a, tmp_path / "site-a", lambda row: row | {"patient": int(row["patient"][1:])})
    assert refused(model_a, "under other names.* 7 was a007.*cases.csv", resaved, extend=True)


def test_a_patient_who_was_filed_twice_may_lose_the_second_name(site_a, tmp_path):
    twice = copy_site(site_a, tmp_path / "site")
    for path in site_a.glob("*/a001_*"):
        shutil.copy(path, twice / path.parent.name / path.name.replace("a001", "a004"))
    model = Model.train(twice, tmp_path / "model", overrides=[*QUICK, "schedule.steps=1"])
    once = copy_site(twice, tmp_path / "mended" / "site", lambda row: row["patient"] != "a004" and row)
    assert model.update(once, extend=True).version == 2


@pytest.mark.parametrize(("was", "now"), [("test", "train"), ("test", "val"), ("val", "train")])
@pytest.mark.parametrize("name", ["site-a", "elsewhere"])
def test_a_held_out_patient_under_another_name_is_never_used(site_a, tmp_path, was, now, name):
    model = Model.train(site_a, tmp_path / "model", overrides=[*QUICK, "schedule.steps=1", "witness.patients=0"])
    patient, moved = patients(site_a, was)[0], {"patient": "x", "split": now}
    site = copy_site(site_a, tmp_path / name, lambda row: row | moved if row["patient"] == patient else row)
    message = f"x was {patient}" if name == "site-a" else f"{was} patient of site-a.* {was} split: x"
    assert refused(model, message, site, extend=name == "site-a")


def test_patients_may_be_named_anew_after_their_version_is_turned_down(model_a, site_b, tmp_path):
    model_a.update(copy_site(site_b, tmp_path / "site-b", lambda row: row | {"patient": row["case"]}))
    model_a.use(1)
    assert model_a.update(site_b).current == 3


def test_train_overwrites_nothing(model_a, site_b, tmp_path):
    (tmp_path / "mine" / "frames").mkdir(parents=True)
    (tmp_path / "mine" / "frames" / "x.safetensors").write_text("mine")
    for folder, message in (
        (model_a.folder, "already holds a model"),
        (tmp_path / "mine", "already holds other files"),
    ):
        before = snapshot(folder)
        with pytest.raises(InputError, match=message):
            Model.train(site_b, folder, overrides=QUICK)
        assert snapshot(folder) == before


def test_a_model_may_be_kept_inside_its_site(site_a, tmp_path):
    site = copy_site(site_a, tmp_path / "site")
    model = Model.train(site, site / "model", overrides=QUICK)
    assert model.evaluate(site).dice == model.evaluate(site_a).dice


def test_a_bad_site_makes_no_model_folder(site_a, tmp_path):
    site = copy_site(site_a, tmp_path / "bad")
    next(site.glob("images/*.png")).write_bytes(b"cut")
    with pytest.raises(InputError, match=r"images.*\.png"):
        Model.train(site, tmp_path / "model", overrides=QUICK)
    assert not (tmp_path / "model").exists()


def test_a_site_where_only_test_patients_are_drawn_is_refused(site_a, tmp_path):
    site = copy_site(site_a, tmp_path / "undrawn")
    for patient in patients(site, "train") + patients(site, "val"):
        for path in site.glob(f"masks/{patient}_*"):
            Image.new("L", (64, 64)).save(path)
    with pytest.raises(InputError, match="nothing drawn, but for test patients"):
        Model.train(site, tmp_path / "model", overrides=QUICK)


def test_a_site_of_one_patient_trains_and_says_that_it_cannot_be_judged(site_a, tmp_path, capsys):
    site = copy_site(site_a, tmp_path / "one", lambda row: row["patient"] == "a001" and row)
    with show_progress():
        Model.train(site, tmp_path / "model", overrides=QUICK)
    assert "one has no validation frame" in capsys.readouterr().err


def test_a_full_disk_is_found_before_training(model_a, site_b, monkeypatch, lessons):
    usage = shutil.disk_usage(model_a.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=100_000))
    assert refused(model_a, r"has 0.1 MB free", site_b)
    assert not lessons
