import shutil

import pytest

from bbrnet import InputError, Model, Site
from bbrnet.data.phantoms import write_site
from bbrnet.networks.segmenter import Segmenter
from tests.data import builders
from tests.model.folders import QUICK, copy_site, patients, pictures, snapshot


@pytest.fixture(scope="module")
def _imageless(site_a, site_b, tmp_path_factory):
    model = Model.train(site_a, tmp_path_factory.mktemp("check"), memory=0, overrides=[*QUICK, "witness.patients=0"])
    model.update(site_b)
    return model


@pytest.fixture
def imageless(_imageless, tmp_path):
    return Model.open(shutil.copytree(_imageless.folder, tmp_path / "model"))


def test_with_no_memory_and_no_witnesses_the_verdict_waits_for_each_earlier_site(imageless, site_a):
    waiting = imageless.result(2)
    assert (waiting.verdict, waiting.current, waiting.sites["site-a"].after) == ("inconclusive", 1, None)
    assert "Run `bbrnet check`" in waiting.reasons[0]
    before = snapshot(imageless.folder)
    result = imageless.check(site_a, 2)
    assert (result.verdict, result.current) == ("pass", 2)
    assert result.sites["site-a"].patients == len(patients(site_a, "val"))
    assert result.sites["site-a"].before == pytest.approx(imageless.result(1).sites["site-a"].after, abs=1e-4)
    assert snapshot(imageless.folder).keys() == before.keys()
    assert list(pictures(imageless.folder)) == []


def test_a_check_runs_each_version_once(imageless, site_a, monkeypatch):
    runs, segment = [], Segmenter.segment
    monkeypatch.setattr(Segmenter, "segment", lambda *arguments: runs.append(1) or segment(*arguments))
    imageless.check(site_a, 2)
    assert len(runs) == 2


def test_a_check_never_revives_a_version_that_was_turned_down(imageless, site_a):
    imageless.use(1)
    result = imageless.check(site_a, 2)
    assert (result.verdict, result.current) == ("pass", 1)


def test_a_check_leaves_out_erased_patients(imageless, site_a):
    imageless.forget(patients(site_a, "val")[0], "site-a")
    assert imageless.check(site_a, 2).sites["site-a"].patients == len(patients(site_a, "val")) - 1


def test_volumes_that_end_in_blank_slices_are_recognised_after_a_move(tmp_path, site_b):
    for number in range(3):
        volume = builders.clip(4, number)
        volume[-1] = 0
        builders.save(tmp_path / f"old/images/{number}.nii", volume)
        builders.save(tmp_path / f"old/masks/{number}.nii", builders.drawn_on(4, [1, 2], builders.blob()))
    (tmp_path / "old/site.toml").write_text('name = "mri"\n[labels]\nleft_ventricle = 1')
    model = Model.train(tmp_path / "old", tmp_path / "model", overrides=QUICK)
    model.update(site_b)
    assert model.check((tmp_path / "old").rename(tmp_path / "new"), 2).sites["mri"].source == "check"


def test_data_that_could_give_a_false_pass_is_refused(imageless, site_a, site_c, tmp_path):
    namesake = write_site(tmp_path / "site-a", "a", patients=30, size=64, seed=7)
    before = snapshot(imageless.folder)
    for site, version, message in [
        (namesake, 2, "none of the validation frames"),
        (Site.open(site_a, labels=["myocardium=wall"]), 2, "was learnt with myocardium"),
        (site_c, 2, "not about a site called site-c"),
        (site_a, 1, "is the first"),
    ]:
        with pytest.raises(InputError, match=message):
            imageless.check(site, version)
    assert snapshot(imageless.folder) == before


def test_labels_that_were_mixed_up_cannot_pass_a_version(site_a, site_b, tiny, tmp_path):
    model = Model.train(site_a, tmp_path / "model", overrides=[*tiny, "schedule.steps=100"])
    assert model.update(site_b, method="finetune").verdict == "fail"
    before = snapshot(model.folder)
    mixed = Site.open(site_a, labels={"left_ventricle": 3, "myocardium": 1, "left_atrium": 2})
    with pytest.raises(InputError, match=r"version 1 scores .* when it was learnt"):
        model.check(mixed, 2)
    assert snapshot(model.folder) == before
    assert model.check(site_a, 2).verdict == "fail"


def test_the_labels_of_a_version_that_was_turned_down_play_no_part(model_a, site_b, site_c):
    misnamed = Site.open(site_b, labels=["left_atrium=atrium"])
    model_a.update(misnamed)
    model_a.use(1)
    model_a.update(site_b)
    number = model_a.update(site_c).version
    assert model_a.check(site_b, number).sites["site-b"].source == "check"
    with pytest.raises(InputError, match="was learnt with left_atrium"):
        model_a.check(misnamed, number)


@pytest.mark.parametrize("count", [10, 30])
def test_with_no_witnesses_an_extension_by_new_patients_waits_for_a_check_of_the_old(site_a, tmp_path, count):
    first = write_site(tmp_path / "first", "a", patients=count, size=64, seed=9)
    old = copy_site(first, tmp_path / "old", lambda row: row | {"patient": f"old-{row['patient']}"})
    old = Site.open(old, name="site-a")
    model = Model.train(old, tmp_path / "model", overrides=[*QUICK, "witness.patients=0"])
    waiting = model.update(site_a, extend=True)
    assert (waiting.verdict, waiting.current) == ("inconclusive", 1)
    assert waiting.reasons == ["site-a's earlier data has no patient to be scored on. Run `bbrnet check` at that site."]
    assert model.check(site_a, 2).current == 1
    assert model.check(old, 2).current == 2
