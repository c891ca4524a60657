import csv
import json
import math

import nibabel
import numpy as np
import pytest
from PIL import Image

from bbrnet import InputError, Site
from bbrnet.model.evaluation import evaluate, evaluate_masks
from bbrnet.model.file_prediction import Options, predict_files
from tests.model.greys import beat, heart, save, version


def write_site(folder, cases, labels="left_ventricle = 1\nmyocardium = 2"):
    """Each case is its columns, the labels that the model will predict, and the drawn mask."""
    for columns, predicted, drawn in cases:
        for part, pixels in (("images", 80 * predicted), ("masks", drawn)):
            if pixels.ndim == 2:
                save(folder / part / f"{columns['case']}.png", pixels)
            else:
                (folder / part).mkdir(exist_ok=True)
                nibabel.save(nibabel.Nifti1Image(pixels.T, np.eye(4)), folder / part / f"{columns['case']}.nii")
    (folder / "site.toml").write_text(labels if "[labels]" in labels else f"[labels]\n{labels}")
    with (folder / "cases.csv").open("w") as file:
        writer = csv.DictWriter(file, list(cases[0][0]))
        writer.writeheader()
        writer.writerows(columns for columns, _, _ in cases)
    return Site.open(folder)


def bar(start, value=1):
    labels = np.zeros((48, 64), np.uint8)
    labels[start : start + 10, 20] = value
    return labels


@pytest.fixture
def bars(tmp_path):
    """Patient a has Dice 1 and 0.5, and patient b has 0.2. The site's 7 is the model's 2."""
    cases = [("a1", "a", "test", "good", 0), ("a2", "a", "test", "poor", 5), ("b1", "b", "test", "poor", 8)]
    cases += [("c1", "c", "train", "good", 1), ("d1", "d", "val", "good", 2)]
    names, spacing = ("case", "patient", "split", "Quality"), {"spacing_y_mm": 2, "spacing_x_mm": 0.5}
    rows = [(dict(zip(names, case, strict=False)) | spacing, bar(case[-1], 2), bar(0, 7)) for case in cases]
    return write_site(tmp_path / "bars", rows, "myocardium = 7")


def test_scores_are_averaged_by_patient_in_millimetres(bars):
    summary = evaluate(version(), bars, by=["quality"]).summary()
    assert (summary["split"], summary["patients"], summary["unit"]) == ("test", 2, "mm")
    assert summary["dice"] == pytest.approx((0.75 + 0.2) / 2)
    assert summary["dice_ci"] == pytest.approx((0.2, 0.75))
    assert list(summary["structures"]) == ["myocardium"]
    assert summary["structures"]["myocardium"]["hausdorff"] == pytest.approx(2 * (2.5 + 8) / 2)
    [groups] = summary["by"].values()
    assert {value: group["dice"] for value, group in groups.items()} == pytest.approx({"good": 1, "poor": 0.35})


def test_a_breakdown_takes_a_column_as_by_does(bars):
    evaluation = evaluate(version(), bars)
    assert list(evaluation.breakdown("QUALITY")) == ["good", "poor"]
    with pytest.raises(InputError, match="no column qualty"):
        evaluation.breakdown("qualty")


def test_structures_and_patients_with_no_score_are_named(tmp_path):
    rows = [({"case": name, "split": "test"}, mask, mask) for name, mask in (("ill", bar(0)), ("well", bar(0, 0)))]
    rows.append(({"case": "other", "split": "train"}, bar(3, 2), bar(3, 2)))
    notes = " ".join(evaluate(version(), write_site(tmp_path, rows)).notes)
    assert "No frame has myocardium" in notes
    assert "predicted for well," in notes


def test_each_case_has_a_row(bars, tmp_path):
    [path] = evaluate(version(), bars).write(tmp_path / "out")
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert [(row["case"], float(row["dice"]), float(row["area_drawn"])) for row in rows] == [
        ("a1", 1, 10),
        ("a2", 0.5, 10),
        ("b1", 0.2, 10),
    ]


def test_patients_that_were_trained_on_are_counted_and_never_pass_for_test_patients(bars):
    trained = version(trained={"bars": {"a": "train", "c": "train", "d": "val"}})
    assert evaluate(trained, bars, "all").trained_on == 2
    assert evaluate(trained, bars).dice == pytest.approx(0.2)


def test_validation_patients_stand_in_for_test_patients(bars):
    site = bars.without(["a", "b"])
    assert evaluate(version(), site).split == "val"
    with pytest.raises(InputError, match="no test patients"):
        evaluate(version(), site, "test")


def test_an_unknown_column_and_unshared_structures_are_refused_with_the_choices(bars):
    with pytest.raises(InputError, match=r"(?i)no column vendor.*quality"):
        evaluate(version(), bars, by=["vendor"])
    with pytest.raises(InputError, match=r"myocardium.*lesion, cyst.*--label"):
        evaluate(version(("lesion", "cyst")), bars)


def test_millimetres_and_pixels_are_never_averaged(tmp_path):
    columns = [{"case": n, "split": "test", "spacing_y_mm": s, "spacing_x_mm": s} for n, s in (("a", 0.1), ("b", ""))]
    site = write_site(tmp_path, [(columns[0], bar(3), bar(0)), (columns[1], bar(9), bar(0))])
    summary = evaluate(version(), site).summary()
    assert (summary["unit"], summary["structures"]["left_ventricle"]["hausdorff"]) == ("mm", pytest.approx(0.3))
    assert any("1 of 2 frames have no spacing" in note for note in summary["notes"])


def test_a_structure_that_the_model_lacks_is_missed(tmp_path):
    site = write_site(tmp_path, [({"case": "a", "split": "test"}, heart(), heart())], "left_ventricle = 1\naorta = 2")
    aorta = evaluate(version(), site).summary()["structures"]["aorta"]
    assert (aorta["dice"], aorta["hd95"]) == (0, 80)


@pytest.mark.parametrize(("value", "legend", "name"), [(7, None, "{}.png"), (4, {"Myocardium": 4}, "x/{}_pred.bmp")])
def test_another_tools_masks_are_scored_like_a_models(bars, tmp_path, value, legend, name):
    for case, start in (("a1", 0), ("a2", 5), ("b1", 8)):
        save(tmp_path / "tool" / name.format(case), bar(start, value))
    if legend:
        (tmp_path / "tool/labels.json").write_text(json.dumps(legend))
    assert evaluate_masks(tmp_path / "tool", bars).dice == pytest.approx(0.475)


def test_all_of_another_tools_bad_masks_are_listed_at_once(bars, tmp_path):
    save(tmp_path / "tool/a1.png", bar(0, 7)[:30])
    save(tmp_path / "tool/a2.png", bar(0, 7) + bar(20, 9))
    with pytest.raises(InputError, match=r"(?s)a1.png: has the size.*a2.png: has the value 9.*no mask for the case b1"):
        evaluate_masks(tmp_path / "tool", bars)


def test_what_predict_writes_for_a_clip_scores_as_the_model_does(tmp_path):
    for part, stack in (("images", 80 * beat()), ("masks", np.roll(beat(), 2, axis=2))):
        first, *others = map(Image.fromarray, stack)
        (tmp_path / "site" / part).mkdir(parents=True)
        first.save(tmp_path / "site" / part / "clip.tif", save_all=True, append_images=others)
    site = Site.open(tmp_path / "site", labels={"left_ventricle": 1, "myocardium": 2})
    predict_files(version(), site.path / "images", tmp_path / "out", Options(overlay=True))
    assert 0.5 < evaluate_masks(tmp_path / "out", site).dice == evaluate(version(), site).dice < 0.9


def exam(patient, predicted_es, views=("2CH", "4CH")):
    columns = {"patient": patient, "split": "test", "spacing_y_mm": 2, "spacing_x_mm": 2}
    return [
        ({"case": f"{patient}{view}{phase}", "view": view, "phase": phase, **columns}, predicted, drawn)
        for view in views
        for phase, predicted, drawn in (("ED", heart(), heart()), ("ES", predicted_es, heart(0.8)))
    ]


def test_ejection_fractions_are_compared_and_plotted(tmp_path):
    cases = [
        *exam("a", heart(0.8)),
        *exam("b", heart(0.7), ["A4C"]),
        *exam("c", 0 * heart()),
        *exam("d", heart(), ["PSAX"]),
    ]
    evaluation = evaluate(version(), write_site(tmp_path / "site", cases))
    echo = evaluation.summary()["echo"]
    assert (echo["patients"], echo["biplane"], echo["failed"]) == (3, 2, 1)
    assert echo["measures"]["ef_percent"]["bias"] == pytest.approx(100 * (0.8**3 - 0.7**3) / 2, abs=1)
    assert evaluation.echo.drawn["a"].edv_ml == pytest.approx(4 / 3 * math.pi * 40 * 20 * 20 / 1000, rel=0.03)
    plot, *_ = evaluation.write(tmp_path / "out")
    assert Image.open(plot).width > 3 * Image.open(plot).height


def test_two_exams_of_one_patient_are_not_paired(tmp_path):
    again = [({**columns, "case": f"later{columns['case']}"}, *masks) for columns, *masks in exam("a", heart(0.8))]
    echo = evaluate(version(), write_site(tmp_path, [*exam("a", heart(0.8)), *again])).echo
    assert (echo.drawn, echo.ambiguous) == ({}, ["a"])


@pytest.mark.parametrize(("stacks", "patients"), [("clips", 1), ("volumes", 0)])
def test_the_drawn_frames_of_a_clip_give_its_phases(tmp_path, stacks, patients):
    drawn = beat() * np.isin(np.arange(9), (2, 6))[:, None, None]
    labels = f'stacks = "{stacks}"\n[labels]\nleft_ventricle = 1\nmyocardium = 2'
    echo = evaluate(version(), write_site(tmp_path, [({"case": "a", "split": "test"}, beat(), drawn)], labels)).echo
    assert [each.ef_percent for each in echo.predicted.values()] == [pytest.approx(48.8, abs=2)] * patients


def test_masks_for_cardiacnet_are_turned_with_their_images_wherever_they_lie(tmp_path):
    (tmp_path / "site/ASD").mkdir(parents=True)
    for name, stack in (("image", 80 * beat()), ("label", beat())):
        nibabel.save(nibabel.Nifti1Image(stack.T, np.eye(4)), tmp_path / f"site/ASD/001_{name}.nii")
    predict_files(version(), tmp_path / "site/ASD/001_image.nii", tmp_path / "out", Options())
    assert evaluate_masks(tmp_path / "out", Site.open(tmp_path / "site", labels={"myocardium": 2})).dice == 1


def test_results_of_two_sites_in_one_folder_are_told_apart_by_their_inputs(tmp_path):
    sizes = {"a": 1, "b": 0.5}
    sites = [write_site(tmp_path / name, [({"case": "1"}, heart(size), heart(size))]) for name, size in sizes.items()]
    for site in sites:
        predict_files(version(), site.path / "images", tmp_path / "out", Options())
    assert [evaluate_masks(tmp_path / "out", site).dice for site in sites] == [1, 1]
    (tmp_path / "out/1-2.png").unlink()
    with pytest.raises(InputError, match="no mask for the case 1"):
        evaluate_masks(tmp_path / "out", sites[1])


def test_a_missing_mask_is_not_replaced_by_that_of_a_namesake_in_another_folder(tmp_path):
    cases = [({"case": f"{split}/1"}, heart(size), heart(size)) for split, size in (("train", 1), ("test", 0.5))]
    save(tmp_path / "tool/train/1.png", heart())
    with pytest.raises(InputError, match="no mask for the case test/1"):
        evaluate_masks(tmp_path / "tool", write_site(tmp_path / "site", cases))


def test_a_view_that_only_the_cases_name_shows_not_to_be_apical_is_left_out(tmp_path):
    cases = [
        ({"case": f"{patient}_{view}_{phase}", "patient": patient, "split": "test"}, heart(size), heart(size))
        for patient, views in (("a", ("A4C", "PLAX", "PSAX")), ("b", ("A3C",)), ("c", ("subcostal_4CH",)))
        for view in views
        for phase, size in (("ED", 1), ("ES", 0.8))
    ]
    site = write_site(tmp_path / "site", cases)
    assert list(evaluate(version(), site).echo.drawn) == ["a"]
    exams = predict_files(version(), site.path / "images", tmp_path / "out", Options()).exams
    assert [exam["files"] for exam in exams] == [["a_A4C_ED", "a_A4C_ES"]]


def test_ignored_pixels_count_in_no_area_or_volume(tmp_path):
    cases = exam("a", heart(0.8))
    for _, _, drawn in cases:
        drawn[36:] = 255
    evaluation = evaluate(version(), write_site(tmp_path, cases, "left_ventricle = 1\nmyocardium = 2\nignore = 255"))
    assert all(each.values["area_predicted"] == each.values["area_drawn"] for each in evaluation.frames)
    assert evaluation.echo.predicted == evaluation.echo.drawn


def test_a_fully_drawn_stack_of_an_apical_view_is_a_clip_as_it_is_for_predict(tmp_path):
    echo = evaluate(version(), write_site(tmp_path, [({"case": "a_4CH", "split": "test"}, beat(), beat())])).echo
    assert [each.ef_percent for each in echo.drawn.values()] == [pytest.approx(48.8, abs=2)]


def test_new_scores_do_not_lie_beside_the_echo_files_of_earlier_ones(tmp_path):
    still = {**exam("b", heart())[0][0], "split": "val"}, heart(0.6), heart(0.6)
    site = write_site(tmp_path / "site", [*exam("a", heart(0.8)), still])
    assert len(evaluate(version(), site).write(tmp_path / "out")) == 3
    assert evaluate(version(), site, "val").write(tmp_path / "out") == list((tmp_path / "out").iterdir())
