import os
import shutil
import sys

import numpy as np
import pytest
import torch

from bbrnet import InputError, Model, Site
from bbrnet.store import files
from bbrnet.store.writer import lock
from tests.model.folders import QUICK, copy_site


def test_a_second_writer_is_refused_while_readers_go_on(model_ab, site_c):
    with lock(model_ab.folder):
        for write in (lambda: model_ab.update(site_c), lambda: model_ab.use(1), lambda: model_ab.forget("a", "b")):
            with pytest.raises(InputError, match="Another command is changing"):
                write()
        assert (len(model_ab.history()), model_ab.load().number) == (2, 2)
    assert model_ab.use(1).current == 1


def test_a_moved_folder_works_and_names_no_path(model_a, site_a, site_b, tmp_path):
    moved = Model.open(shutil.move(model_a.folder, tmp_path / "élsewhere [1]"))
    assert moved.update(site_b).current == 2
    for path in moved.folder.rglob("*.*"):
        assert not any(bytes(place) in path.read_bytes() for place in (tmp_path, site_a.parent, site_b.parent))


@pytest.mark.parametrize("pattern", ["model.json", "versions/2/version.json", "versions/2/*.safetensors", "frames/*"])
@pytest.mark.parametrize("damage", ["flip", "cut"])
def test_a_damaged_file_is_named(model_ab, pattern, damage):
    for path in sorted(model_ab.folder.glob(pattern))[:2]:
        whole = path.read_bytes()
        path.write_bytes(whole[:-9] if damage == "cut" else whole.replace(b"1", b"2", 1))
        with pytest.raises(InputError, match=f"{path.name} is damaged"):
            model_ab.verify()
        path.write_bytes(whole)
    model_ab.verify()


@pytest.mark.parametrize("name", ["weights.safetensors", "version.json"])
def test_a_damaged_version_is_never_used_and_can_be_rolled_back_from(model_ab, name):
    (model_ab.folder / "versions" / "2" / name).unlink()
    for use in (model_ab.load, lambda: model_ab.use(2)):
        with pytest.raises(InputError, match=f"{name} is damaged: it is missing"):
            use()
    model_ab.use(1)
    assert model_ab.load().number == 1


def test_a_damaged_witness_stops_an_update_before_training(model_a, site_b, lessons):
    (model_a.folder / "frames" / f"{model_a.memory()[-1].file}.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match="is damaged"):
        model_a.update(site_b)
    assert not lessons


def test_a_record_cannot_point_outside_the_folder(model_a):
    path = model_a.folder / "versions/1/version.json"
    record = files.read_record(path)
    record["frames"][0]["file"] = "../../elsewhere"
    files.write_record(path, record)
    with pytest.raises(InputError, match=r"frames\.0\.file"):
        model_a.verify()


def test_what_is_no_model_says_so(model_a, tmp_path):
    for folder, message in [(tmp_path / "nowhere", "no such folder"), (tmp_path, "has no model.json")]:
        with pytest.raises(InputError, match=message):
            Model.open(folder)
    with pytest.raises(InputError, match="no version 0"):
        model_a.use(0)
    files.write_record(model_a.folder / "model.json", {"format": 2})
    with pytest.raises(InputError, match=r"has format 2.*Upgrade"):
        Model.open(model_a.folder)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode in file names")
def test_names_that_are_not_utf_8_never_cost_a_trained_version(model_a, site_b, tmp_path):
    site = copy_site(site_b, tmp_path / os.fsdecode(b"caf\xe9"))
    (site / "cases.csv").unlink()
    for path in list(site.glob("*/*.png")):
        path.rename(path.with_name(os.fsdecode(b"\xe9") + path.name))
    with pytest.raises(InputError, match="--name"):
        model_a.update(site)
    assert "\\udce9b0" in model_a.update(Site.open(site, name="café")).report.read_text("utf-8")


def test_a_rollback_from_a_damaged_version_can_be_evaluated(model_ab, site_a):
    (model_ab.folder / "versions/2/version.json").write_text("{")
    model_ab.use(1)
    assert model_ab.evaluate(site_a, "val").dice == pytest.approx(model_ab.result().sites["site-a"].after, abs=1e-4)


def test_a_new_version_does_not_take_over_a_damaged_frame(model_ab, site_b):
    witness = model_ab.memory()[-1]
    (model_ab.folder / "frames" / f"{witness.file}.safetensors").write_bytes(b"")
    model_ab.use(1)
    assert model_ab.update(site_b, seed=1, overrides=["report.images=false"]).current == 3
    assert witness in model_ab.memory()
    model_ab.verify()


def test_use_stores_a_plain_version_number(model_ab):
    assert model_ab.use(np.int64(1)).current == model_ab.use(None).current == 1


def test_the_callers_random_numbers_are_left_alone_and_training_needs_no_gradient_mode(site_a, site_b, tmp_path):
    state = torch.get_rng_state()
    with torch.no_grad():
        model = Model.train(site_a, tmp_path, overrides=QUICK)
        model.update(site_b)
    model.predict(np.zeros((8, 8)))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_tilde_is_the_home_folder_in_every_path(model_a, site_a, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.chdir(tmp_path)
    shutil.copy(min(site_a.glob("images/*")), home / "x.png")
    model_a.evaluate(site_a).write("~/scores")
    model_a.inspect(site_a, sheet="~/sheet.png")
    model_a.predict_files("~/x.png", "~/outlines")
    assert model_a.predict("~/x.png").shape == (64, 64)
    assert {"scores", "sheet.png", "outlines"} < {path.name for path in home.iterdir()}
    assert not (tmp_path / "~").exists()
