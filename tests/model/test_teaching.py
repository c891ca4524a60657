import json
import shutil
import time

import pytest

from bbrnet import InputError, Model, Site
from bbrnet.data.phantoms import write_site
from bbrnet.metrics.dice import site_mean
from bbrnet.store.folder import Folder
from bbrnet.training.scoring import score
from tests.model.folders import QUICK, copy_site, patients, snapshot, weights


def who(samples):
    return {sample.frame.patient for sample in samples}


def held(model, role, version=None):
    return {frame.patient for frame in model.memory(version) if frame.role == role}


@pytest.fixture
def few_held_out(site_b, tmp_path):
    """Too few validation patients for a verdict."""
    dropped = patients(site_b, "val")[2:]
    return copy_site(site_b, tmp_path / "few", lambda row: None if row["patient"] in dropped else row)


def test_forgetting_is_measured_on_witnesses_without_the_earlier_site(site_a, site_b, tiny, tmp_path):
    model = Model.train(copy_site(site_a, tmp_path / "gone"), tmp_path / "model", overrides=tiny)
    shutil.rmtree(tmp_path / "gone")
    summary = model.update(site_b).sites["gone"]
    first, now = (site_mean(score(model.load(n).network, Site.open(site_a).scored("val"))) for n in (1, 2))
    assert first > 0.1
    assert (summary.before, summary.after, summary.forgetting) == pytest.approx((first, now, first - now), abs=1e-4)


def test_a_harmful_update_fails_and_leaves_the_current_version(site_a, tiny, tmp_path):
    model = Model.train(site_a, tmp_path / "model", overrides=[*tiny, "schedule.steps=100"])
    other = write_site(tmp_path / "swapped", "a", patients=30, size=64, seed=3)
    before = snapshot(model.folder / "versions" / "1")
    swapped = Site.open(other, labels={"left_ventricle": 2, "myocardium": 1})
    result = model.update(swapped, method="finetune", memory=0, overrides=["schedule.update_steps=60"])
    assert (result.verdict, result.version, result.current, result.status) == ("fail", 2, 1, "waiting")
    assert (model.load().number, model.load().waiting) == (1, [2])
    assert snapshot(model.folder / "versions" / "1") == before


def test_replay_comes_from_training_patients_and_witnesses_from_validation(model_ab, site_a, site_b):
    assert held(model_ab, "witness") == {*patients(site_a, "val"), *patients(site_b, "val")}
    assert set() < held(model_ab, "replay") <= {*patients(site_a, "train"), *patients(site_b, "train")}


def test_witnesses_are_limited_by_their_own_settings(site_a, tmp_path):
    model = Model.train(site_a, tmp_path / "m", overrides=[*QUICK, "witness.patients=3", "witness.frames=2"])
    witnesses = [frame for frame in model.memory() if frame.role == "witness"]
    assert (len(witnesses), len(held(model, "witness"))) == (6, 3)


def test_test_patients_influence_nothing(model_a, site_a, tmp_path):
    site = copy_site(site_a, tmp_path / "site-a", lambda row: None if row["split"] == "test" else row)
    again = Model.train(site, tmp_path / "again", overrides=QUICK)
    assert model_a.result().sites["site-a"].after > 0.05
    assert weights(again, 1) == weights(model_a, 1)
    assert (again.memory(), again.result().sites) == (model_a.memory(), model_a.result().sites)


def test_a_version_records_what_made_it(model_ab):
    record = json.loads((model_ab.folder / "versions/2/version.json").read_text())
    made = record["training"]
    assert (made["seed"], made["steps"], made["settings"]["network"]["size"]) == (42, 3, 32)
    assert {"bbrnet", "torch", "numpy", "python"} <= made["libraries"].keys()
    assert record["lesson"]["fingerprint"]


def test_the_same_commands_return_their_results_without_training(model_ab, site_a, site_b, lessons):
    before = snapshot(model_ab.folder)
    Model.train(site_a, model_ab.folder, overrides=QUICK)
    assert model_ab.update(site_b).version == model_ab.update(site_b, from_version=1).version == 2
    assert (lessons, snapshot(model_ab.folder)) == ([], before)


def test_the_same_update_after_a_rollback_brings_its_version_back(model_ab, site_b, lessons):
    model_ab.use(1)
    assert (model_ab.update(site_b).current, lessons) == (2, [])


def test_an_update_after_a_rollback_starts_from_that_version(model_ab, model_a, site_c):
    model_ab.use(1)
    result = model_ab.update(site_c)
    model_a.update(site_c)
    assert (result.version, result.parent, list(result.sites)) == (3, 1, ["site-a", "site-c"])
    assert (weights(model_ab, 3), model_ab.memory()) == (weights(model_a, 2), model_a.memory())
    assert [result.status for result in model_ab.history()] == ["earlier", "unused", "current"]


def test_an_update_from_an_old_version_is_judged_on_the_sites_that_it_would_drop(model_ab, site_c):
    result = model_ab.update(site_c, from_version=1)
    assert result.sites["site-b"].before == pytest.approx(model_ab.result(2).sites["site-b"].after, abs=1e-4)


def test_a_waiting_version_needs_a_decision(model_a, few_held_out, site_c, lessons):
    assert model_a.update(few_held_out).status == "waiting"
    assert (model_a.update(few_held_out).version, len(lessons)) == (2, 1)
    with pytest.raises(InputError, match=r"--from 2 to build on it, or --from 1 to go on without it"):
        model_a.update(site_c)
    result = model_a.update(site_c, from_version=1)
    assert (result.current, list(result.sites), model_a.load().waiting) == (3, ["site-a", "site-c"], [])


@pytest.mark.parametrize(("version", "status"), [(2, "current"), (1, "unused")])
def test_use_accepts_or_turns_down_a_waiting_version(model_a, few_held_out, version, status):
    model_a.update(few_held_out)
    model_a.use(version)
    assert (model_a.result(2).status, model_a.result(2).verdict) == (status, "inconclusive")


def test_extending_keeps_first_splits_and_keeps_witnesses_out_of_training(model_a, site_a, tmp_path, lessons):
    swap = {"train": "val", "val": "train", "test": "train"}
    reshuffled = copy_site(site_a, tmp_path / "site-a", lambda row: row | {"split": swap[row["split"]]})
    witnesses = held(model_a, "witness")
    result = model_a.update(reshuffled, extend=True)
    assert (who(lessons[0]["train"]), lessons[0]["val"]) == (set(patients(site_a, "train")), [])
    assert (held(model_a, "witness"), result.sites["site-a"].patients) == (witnesses, len(witnesses))


def test_extending_with_new_patients_judges_old_and_new_together(model_ab, site_b, tmp_path):
    fresh = write_site(tmp_path / "fresh", "b", patients=10, size=64, seed=9)
    more = copy_site(fresh, tmp_path / "more", lambda row: row | {"patient": f"new-{row['patient']}"})
    result = model_ab.update(Site.open(more, name="site-b"), extend=True)
    assert result.sites["site-b"].patients == len(patients(site_b, "val")) + len(patients(more, "val"))
    assert set(patients(more, "val")) <= held(model_ab, "witness")


def test_a_frame_is_stored_once_however_many_versions_keep_it(model_ab):
    files = {frame.digest: frame.file for number in (1, 2) for frame in model_ab.memory(number)}
    assert {frame.file for number in (1, 2) for frame in model_ab.memory(number)} == set(files.values())
    assert {frame.file for frame in model_ab.memory(1)} & {frame.file for frame in model_ab.memory(2)}


def test_columns_that_could_name_a_patient_stay_at_the_site(site_a, tmp_path):
    site = copy_site(site_a, tmp_path / "named", lambda row: row | {"surname": "Zyxwvut"})
    model = Model.train(site, tmp_path / "model", overrides=QUICK)
    assert not any(b"Zyxwvut" in path.read_bytes() for path in model.folder.rglob("*.*"))


def test_minutes_leave_room_after_training_and_the_steps_repeat_the_run(site_a, site_b, tmp_path, lessons):
    started = time.monotonic() - 59.9
    timed = Model.train(site_a, tmp_path / "timed", minutes=1, started=started, overrides=QUICK)
    assert started < lessons[0]["deadline"] < started + 60
    again = Model.train(site_a, tmp_path / "again", overrides=[*QUICK, f"schedule.steps={timed.result().steps}"])
    assert weights(again, 1) == weights(timed, 1)
    assert (timed.update(site_b, overrides=["schedule.update_steps=2"]).steps, lessons[-1]["deadline"]) == (2, None)


def test_extending_with_swapped_names_is_judged_on_the_masks_that_the_witnesses_had(model_a, site_a):
    swapped = Site.open(site_a, labels=["left_ventricle=myocardium", "myocardium=left_ventricle"])
    number = model_a.update(swapped, extend=True).version
    first, second = (Folder(model_a.folder).version(n).scores["site-a"] for n in (1, number))
    assert second.earlier == patients(site_a, "val")
    assert second.before == {patient: pytest.approx(row, abs=1e-4) for patient, row in first.after.items()}


def test_a_verdict_against_a_version_that_was_rolled_back_is_not_repeated(model_ab, site_c):
    assert "site-b" in model_ab.update(site_c, from_version=1).sites
    assert model_ab.update(site_c, from_version=1).version == 3
    model_ab.use(1)
    result = model_ab.update(site_c)
    assert (result.version, result.current, list(result.sites)) == (4, 4, ["site-a", "site-c"])


def test_a_number_of_steps_overrules_the_minutes_that_an_update_inherits(site_a, site_b, tmp_path, lessons):
    timed = Model.train(site_a, tmp_path / "m", minutes=0.001, overrides=QUICK)
    timed.update(site_b, overrides=["schedule.steps=5"])
    assert lessons[-1]["deadline"] is None
    timed.update(site_b, from_version=1, seed=1)
    assert lessons[-1]["deadline"] is not None


@pytest.fixture
def follow_up(site_b, tmp_path):
    """The patients of site-a again, on another scanner."""
    folder = copy_site(site_b, tmp_path / "follow-up", lambda row: row | {"patient": f"a{row['patient'][1:]}"})
    return Site.open(folder, name="site-a")


def test_extending_keeps_the_earlier_data_familiar(model_a, site_a, follow_up):
    image = min(site_a.glob("images/*"))
    assert not model_a.predict(image).unfamiliar
    assert model_a.update(follow_up, extend=True).current == 2
    assert not model_a.predict(image).unfamiliar
    assert not model_a.predict(min(follow_up.path.glob("images/*"))).unfamiliar


def test_gains_on_new_frames_of_the_same_patients_do_not_hide_a_loss_on_their_witnesses(
    site_a, follow_up, tiny, tmp_path
):
    settings = [*tiny, "schedule.steps=100", "witness.frames=1"]
    site = Site.open(site_a, labels=["myocardium=background"])
    model = Model.train(site, tmp_path / "model", overrides=settings)
    result = model.update(follow_up, extend=True, method="finetune", overrides=["schedule.update_steps=40"])
    assert model.evaluate(site, version=2).dice < model.evaluate(site, version=1).dice - 0.2
    assert result.verdict == "fail"
    assert result.reasons[0].startswith("site-a's earlier data changed by")
    model.forget(gone := patients(site_a, "val")[0], "site-a")
    assert gone not in json.dumps(json.loads((model.folder / "versions/2/version.json").read_text())["scores"])


@pytest.fixture
def without_myocardium(site_a, tmp_path):
    return Model.train(Site.open(site_a, labels=["myocardium=background"]), tmp_path / "model", overrides=QUICK)


def test_a_structure_that_is_drawn_later_on_the_same_patients_gets_witnesses(without_myocardium, site_a, site_b):
    model = without_myocardium
    model.update(site_a, extend=True)
    model.update(site_b)
    second, third = (Folder(model.folder).version(n).scores["site-a"] for n in (2, 3))
    assert third.before == {patient: pytest.approx(row, abs=1e-4) for patient, row in second.after.items()}
    assert model.update(site_a, extend=True, seed=1).version == 4
    assert [f for f in model.memory(4) if f.role == "witness"] == [f for f in model.memory(3) if f.role == "witness"]


def test_a_structure_that_no_witness_has_waits_for_a_check(without_myocardium, site_a, site_b):
    model = without_myocardium
    assert model.update(site_a, extend=True, overrides=["witness.patients=0"]).verdict == "pass"
    assert model.update(site_b).reasons == [
        "myocardium at site-a has no patient to be scored on. Run `bbrnet check` at that site."
    ]
    narrow = Site.open(site_a, labels=["myocardium=background"])
    assert [model.check(site, 3).verdict for site in (narrow, site_a, narrow)] == ["inconclusive", "pass", "pass"]
