import json
import shutil
from statistics import fmean

import numpy as np
import pytest
from PIL import Image

from bbrnet import InputError, Model, Site
from bbrnet.data.phantoms import write_site
from bbrnet.store.folder import Folder
from tests.data import builders, dicom_builders
from tests.model.folders import QUICK, copy_site, patients, pictures, snapshot


def files_that_show(folder, site, patient):
    """Look at pixels, not at what the folder says of them: tinted or resized, a frame keeps its speckle."""
    found, frames = set(), [Image.open(path).convert("L") for path in site.glob(f"images/{patient}_*")]
    masks = [np.asarray(Image.open(path)) for path in site.glob(f"masks/{patient}_*")]
    for path, picture in pictures(folder):
        for frame, mask in zip(frames, masks, strict=True):
            resized = np.asarray(frame.resize(picture.shape[::-1], Image.Resampling.BILINEAR), float)
            lit = resized > 0
            if np.mean(abs(resized - picture)[lit] <= 1) > 0.5 or np.array_equal(mask, picture):
                found.add(path.suffix)
    return found


def shown_patient(model):
    return next(case.frame for case in Folder(model.folder).version(1).worst).patient


def test_a_witness_is_found_in_frames_and_reports_before_erasure_and_nowhere_after(model_ab, site_a):
    patient = shown_patient(model_ab)
    other = next(name for name in patients(site_a, "val") if name != patient)
    assert files_that_show(model_ab.folder, site_a, patient) == {".safetensors", ".html"}
    erased = model_ab.forget(patient, "site-a")
    assert (erased.frames, erased.trained) == (4, [])
    assert files_that_show(model_ab.folder, site_a, patient) == set()
    assert ".safetensors" in files_that_show(model_ab.folder, site_a, other)
    assert not any(patient in path.read_text("utf-8") for path in model_ab.folder.rglob("*.html"))
    model_ab.verify()


def test_erasure_holds_in_every_version_whatever_use_does(model_ab, site_a):
    later = {frame.patient for frame in model_ab.memory(2)}
    patient = next(frame.patient for frame in model_ab.memory(1) if frame.patient not in later)
    assert files_that_show(model_ab.folder, site_a, patient) == {".safetensors"}
    (model_ab.folder / "checkpoint").mkdir()
    assert model_ab.forget(patient, "site-a").trained == [1, 2]
    model_ab.use(1)
    assert patient not in {frame.patient for frame in model_ab.memory()}
    assert files_that_show(model_ab.folder, site_a, patient) == set()
    assert not (model_ab.folder / "checkpoint").exists()


def test_baselines_and_verdicts_are_recomputed_over_the_remaining_witnesses(model_ab, site_a):
    first = json.loads((model_ab.folder / "versions/2/version.json").read_text())["scores"]["site-a"]["first"]
    gone, remaining = patients(site_a, "val")[:-4], patients(site_a, "val")[-4:]
    changes = [model_ab.forget(patient, "site-a").verdicts for patient in gone]
    result = model_ab.result(2)
    assert result.sites["site-a"].first == pytest.approx(fmean(fmean(first[p].values()) for p in remaining))
    assert (changes[-1], result.verdict, result.current) == ({2: "inconclusive"}, "inconclusive", 2)


def test_an_erased_patient_stays_out_of_later_updates_even_under_another_name(model_a, site_a, tmp_path, lessons):
    patient = next(frame.patient for frame in model_a.memory() if frame.role == "replay")
    model_a.forget(patient, "site-a")
    model_a.update(site_a, extend=True, memory=1000)
    renamed = copy_site(site_a, tmp_path / "renamed", lambda row: row | {"patient": f"x{row['patient']}"})
    model_a.update(Site.open(renamed, name="elsewhere"), from_version=2)
    for lesson in lessons:
        seen = lesson["train"] + [kept.sample for kept in lesson["previous"].memory]
        assert not {patient, f"x{patient}"} & {sample.frame.patient for sample in seen}
    assert files_that_show(model_a.folder, site_a, patient) == set()


def test_a_folder_that_was_learnt_under_two_names_is_erased_under_both(model_a, site_a):
    kept = {(frame.patient, frame.case) for frame in model_a.memory() if frame.role == "replay"}
    model_a.update(Site.open(site_a, name="renamed"), memory=1000, method="replay")
    patient = min(kept)[0]
    assert sum(frame.patient == patient and frame.site == "renamed" for frame in model_a.memory(2)) == 4
    assert model_a.forget(patient, "site-a").frames == 4
    assert files_that_show(model_a.folder, site_a, patient) == set()


def test_a_patient_who_was_learnt_again_under_another_name_is_erased_under_both(model_a, site_a, tmp_path):
    pool = copy_site(site_a, tmp_path / "pool", lambda row: row | {"patient": f"x{row['patient']}"})
    model_a.update(pool, memory=1000, method="replay")
    patient = patients(site_a, "train")[0]
    assert model_a.forget(patient, "site-a").frames == 4
    assert files_that_show(model_a.folder, site_a, patient) == set()


def test_a_patient_who_was_never_in_memory_stays_out_of_a_renamed_folder(model_a, site_a, lessons):
    patient = min(set(patients(site_a, "train")) - {frame.patient for frame in model_a.memory()})
    model_a.forget(patient, "site-a")
    model_a.update(Site.open(site_a, name="renamed"))
    assert {sample.frame.patient for sample in lessons[0]["train"]} == set(patients(site_a, "train")) - {patient}


def test_a_patient_who_was_never_in_memory_stays_out_under_another_name(model_a, site_a, tmp_path, lessons):
    patient = min(set(patients(site_a, "train")) - {frame.patient for frame in model_a.memory()})
    model_a.forget(patient, "site-a")
    site = copy_site(site_a, tmp_path / "site-a", lambda row: row | {"patient": row["patient"].replace(patient, "x")})
    model_a.update(site, extend=True)
    assert {sample.frame.patient for sample in lessons[0]["train"]} == set(patients(site_a, "train")) - {patient}


def test_a_namesake_at_another_hospital_is_not_erased(model_ab, site_b, site_c):
    model_ab.update(site_c)
    patient = patients(site_b, "val")[0]
    model_ab.forget(patient, "site-b")
    assert {frame.site for frame in model_ab.memory(3) if frame.patient == patient} == {"site-c"}


def test_one_shared_patient_does_not_make_two_hospitals_namesakes_the_same(model_a, site_a, tmp_path):
    other = write_site(tmp_path / "other", "a", patients=10, size=64, seed=5)
    for path in site_a.glob("*/a001_*"):
        shutil.copy(path, other / path.parent.name)
    model_a.update(other, memory=1000, method="replay")
    assert model_a.evaluate(other, "all", version=1).trained_on == 1
    for patient in ("a001", "a004"):
        model_a.forget(patient, "site-a")
    assert {frame.patient for frame in model_a.memory(2) if frame.site == "other"} & {"a001", "a004"} == {"a004"}


def test_a_patient_is_erased_from_a_pool_whose_files_come_in_another_order(model_a, site_a, tmp_path):
    pool = copy_site(site_a, tmp_path / "pool", lambda row: row | {"patient": f"x{row['patient']}"})
    for path in list(pool.glob("*/*_2CH_*")):
        path.rename(path.with_name(path.name.replace("_2CH_", "_two_")))
    (pool / "cases.csv").write_text((pool / "cases.csv").read_text().replace("_2CH_", "_two_"))
    patient = min(set(patients(site_a, "train")) - {frame.patient for frame in model_a.memory()})
    model_a.update(pool, memory=1000, method="replay")
    assert model_a.forget(patient, "site-a").frames == 4
    assert files_that_show(model_a.folder, site_a, patient) == set()


def test_a_dicom_patient_is_erased_by_the_hospitals_own_id_which_is_never_stored(tmp_path):
    (site := tmp_path / "site").mkdir()
    for number in range(3):
        image = dicom_builders.ultrasound(builders.picture(number), f"MRN-{number}")
        image.save_as(site / f"{number}.dcm", enforce_file_format=True)
        builders.save(site / f"{number}_mask.png", builders.blob())
    model = Model.train(site, tmp_path / "model", method="replay", overrides=QUICK)
    assert model.forget("MRN-1", "site").frames == 1
    assert sorted(frame.case for frame in model.memory()) == ["0", "2"]
    assert not any(b"MRN-" in path.read_bytes() for path in model.folder.rglob("*.json"))


def test_no_cache_or_picture_is_put_where_erasure_would_miss_it(model_a, site_a, site_b):
    before = snapshot(model_a.folder)
    with pytest.raises(InputError, match="erasure would miss it"):
        model_a.update(Site.open(site_b, cache=model_a.folder / "cache"))
    with pytest.raises(InputError, match="erasure would miss it"):
        model_a.inspect(site_a, doubtful=model_a.folder / "doubtful.png")
    assert snapshot(model_a.folder) == before


def test_a_patient_with_no_frame_in_memory_can_be_erased_and_twice_is_harmless(model_a, site_a):
    patient = patients(site_a, "test")[0]
    assert [model_a.forget(patient, "site-a").frames for _ in range(2)] == [0, 0]
    assert [erasure.patient for erasure in Folder(model_a.folder).index.erased] == [patient]


@pytest.mark.parametrize(
    ("patient", "site", "message"), [("A001", "site-a", "such as .*a001"), ("a001", "x", "site-a")]
)
def test_an_unknown_patient_or_site_is_refused(model_a, patient, site, message):
    before = snapshot(model_a.folder)
    with pytest.raises(InputError, match=message):
        model_a.forget(patient, site)
    assert snapshot(model_a.folder) == before


def test_a_damaged_frame_stops_no_erasure_and_locks_no_folder(model_ab, site_a):
    folder, patient = Folder(model_ab.folder), shown_patient(model_ab)
    case = next(case for case in folder.version(2).worst if case.frame.patient != patient)
    folder.frame_path(case.file).write_bytes(b"")
    model_ab.forget(patient, "site-a")
    assert patient not in json.loads(folder.record_path(2).read_text())["scores"]["site-a"]["after"]
    assert "holds no patient image" in folder.report_path(2).read_text("utf-8")
    assert model_ab.use(1).current == 1
    with pytest.raises(InputError, match=case.file):
        model_ab.verify()
