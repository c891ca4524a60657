import csv
import json
import math
import os
import shutil
import tracemalloc
from pathlib import Path

import av
import nibabel
import numpy as np
import pytest
from PIL import Image
from pydicom.data import get_testdata_file

from bbrnet import InputError
from bbrnet.data.readers import open_image
from bbrnet.data.writers.destination import claim_names
from bbrnet.model import file_prediction
from bbrnet.model.file_prediction import Options, predict_files
from bbrnet.progress import show_progress
from tests.data import builders
from tests.model.greys import beat, heart, save, version


def predict(inputs, out, **options):
    return predict_files(version(), inputs, out, Options(**options))


def read(path):
    return np.array(Image.open(path))


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def save_clip(path, labels, spacing=(1.0, 1.0)):
    nibabel.save(nibabel.Nifti1Image(80 * labels.T, np.diag([*spacing[::-1], 1, 1])), path)
    return path


def save_video(path, labels):
    return builders.save(path, 80 * labels)


def test_masks_beside_their_images_are_passed_over_unless_named(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in ("p1_ED", "p1_ED_gt", "lone_gt"):
        save(folder / f"{name}.png", 80 * heart())
    assert set(predict(folder, tmp_path / "out").files) == {"p1_ED", "lone_gt"}
    assert len(predict(sorted(folder.iterdir()), tmp_path / "named").files) == 3


def test_a_still_that_replaces_a_clip_leaves_none_of_its_frames(tmp_path):
    pages, path = [Image.fromarray(80 * heart())] * 3, tmp_path / "x.tif"
    for more in (pages[1:], []):
        pages[0].save(path, save_all=True, append_images=more)
        predict(path, tmp_path / "out", overlay=True)
    assert sorted(each.name for each in (tmp_path / "out").glob("x.*")) == ["x.overlay.png", "x.png"]


def test_a_picture_gives_labels_of_its_size_and_their_names(tmp_path):
    labels = heart(shape=(51, 77))
    predict(save(tmp_path / "scan.v2.PNG", 80 * labels), tmp_path / "out", spacing=(0.5, 0.2))
    assert np.array_equal(read(tmp_path / "out/scan.v2.png"), labels)
    assert json.loads((tmp_path / "out/labels.json").read_text()) == {"left_ventricle": 1, "myocardium": 2}
    [row] = table(tmp_path / "out/predictions.csv")
    assert (float(row["area_myocardium"]), row["unit"]) == (3.6, "mm2")


def test_a_video_gives_every_frame_with_overlays_and_probabilities(tmp_path):
    labels = beat()[:, :47, :63]
    source = save_video(tmp_path / "clip.avi", labels)
    predict(source, tmp_path / "out", overlay=True, video=True, probabilities=True)
    assert np.array_equal([read(path) for path in sorted((tmp_path / "out/clip.frames").iterdir())], labels)
    probabilities = np.load(tmp_path / "out/clip.probabilities.npy")
    assert np.array_equal(probabilities.argmax(axis=1), labels)
    assert np.allclose(probabilities.sum(axis=1), 1, atol=2e-3)
    picture = read(tmp_path / "out/clip.overlay.frames/00002.png")
    assert (picture[23, 36].argmax(), picture[3, 5].argmax(), tuple(picture[2, 3])) == (0, 1, (255, 230, 0))
    with av.open(tmp_path / "out/clip.overlay.mp4") as container:
        assert (container.streams.video[0].average_rate, len(list(container.decode(video=0)))) == (50, 9)


def test_memory_does_not_grow_with_a_clips_length(tmp_path):
    peaks = []
    for count in (30, 150):
        source = save_video(tmp_path / f"{count}.avi", np.broadcast_to(heart(shape=(400, 500)), (count, 400, 500)))
        tracemalloc.start()
        predict(source, tmp_path / "out")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 120 * 400 * 500 / 4


def test_two_views_of_one_exam_give_biplane_volumes(tmp_path):
    views = {"p1_A2C": 0.9, "p1_A4C": 1.2, "p2_A4C": 1.2}
    inputs = [save_clip(tmp_path / f"{name}.nii.gz", beat(), (2.0, x)) for name, x in views.items()]
    results = predict(inputs, tmp_path / "out")
    assert results.files["p1_A2C"].frames.phases == {"ED": 2, "ES": 6}
    both, single = results.exams
    assert (both["planes"], single["planes"]) == (2, 1)
    assert both["edv_ml"] == pytest.approx(4 / 3 * math.pi * 40 * 9 * 12 / 1000, rel=0.04)
    assert both["ef_percent"] == pytest.approx(100 * (1 - 0.8**3), abs=2)


def test_stills_named_by_phase_give_an_ejection_fraction_but_no_millilitres(tmp_path):
    for phase, size in (("ED", 1), ("ES", 0.8)):
        save(tmp_path / f"in/p1_4CH_{phase}.png", 80 * heart(size))
    predict(tmp_path / "in", tmp_path / "out")
    [row] = table(tmp_path / "out/ejection-fraction.csv")
    assert (float(row["ef_percent"]), row["edv_ml"]) == (pytest.approx(48.8, abs=2), "")


def test_the_slices_of_a_volume_are_not_taken_for_a_beat(tmp_path):
    source = save_clip(tmp_path / "scan.nii", beat(), (1.5, 1.5))
    assert predict(source, tmp_path / "out").exams == []
    assert len(predict(source, tmp_path / "out", stacks="clips").exams) == 1


def test_bad_files_are_listed_and_leave_nothing_and_the_rest_are_done(tmp_path):
    whole = save(tmp_path / "in/good.png", 80 * heart()).read_bytes()
    (tmp_path / "in/cut.png").write_bytes(whole[: len(whole) // 2])
    results = predict([tmp_path / "in", tmp_path / "gone.png"], tmp_path / "out", overlay=True)
    assert [problem.file for problem in results.problems] == [str(tmp_path / "gone.png"), str(tmp_path / "in/cut.png")]
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert written == {"good.png", "good.overlay.png", "labels.json", "sources.json", "predictions.csv"}


def test_a_studys_reports_and_segmentations_are_passed_over(tmp_path):
    for name in ("examples_rgb_color.dcm", "test-SR.dcm", "liver_1frame.dcm"):
        shutil.copy(get_testdata_file(name, download=False), tmp_path / name.removesuffix(".dcm"))
    results = predict(tmp_path, tmp_path / "out")
    assert (list(results.files), results.problems) == (["examples_rgb_color"], [])


def test_a_result_that_cannot_be_written_stops_no_other(tmp_path):
    inputs = [save(tmp_path / f"{name}.png", 80 * heart()) for name in ("x" * 250, "y")]
    results = predict(inputs, tmp_path / "out", overlay=True)
    assert (list(results.files), [problem.file for problem in results.problems]) == (["y"], [str(inputs[0])])


def test_equal_names_each_keep_their_own_result(tmp_path):
    names = ["a/x.png", "b/x.png", "b/X.bmp", "b/x.overlay.png", "b/y.png", "c/y.overlay.png"]
    truth = {save(tmp_path / name, 80 * heart(1 - n / 10)): heart(1 - n / 10) for n, name in enumerate(names)}
    results = predict(truth, tmp_path / "out", overlay=True)
    assert {"a/x", "y"} <= results.files.keys()
    assert len(results.files) == len(names)
    for each in results.files.values():
        assert np.array_equal(read(each.outputs[0]), truth[each.input])


def test_a_later_run_replaces_only_its_own_inputs_results(tmp_path):
    first, second = save(tmp_path / "a/x.png", 80 * heart()), save(tmp_path / "b/x.png", 80 * heart(0.5))
    for source in (first, second, second):
        predict(source, tmp_path / "out")
    assert np.array_equal(read(tmp_path / "out/x.png"), heart())
    assert np.array_equal(read(tmp_path / "out/x-2.png"), heart(0.5))
    assert [row["file"] for row in table(tmp_path / "out/predictions.csv")] == ["x", "x-2"]


def test_results_inside_the_input_folder_are_not_inputs_next_time(tmp_path):
    save(tmp_path / "x.png", 80 * heart())
    assert [list(predict(tmp_path, tmp_path / "out").files) for _ in range(2)] == [["x"], ["x"]]


@pytest.mark.parametrize(
    ("given", "out"), [("images/x.png", "images"), ("images", "images"), ("images", "masks"), ("images", "link")]
)
def test_inputs_and_drawn_masks_are_never_replaced(tmp_path, given, out):
    files = [save(tmp_path / folder / "x.png", 80 * heart()) for folder in ("images", "masks")]
    (tmp_path / "link").symlink_to(tmp_path / "images")
    with pytest.raises(InputError, match="--out"):
        predict(tmp_path / given, tmp_path / out)
    for path in files:
        assert list(path.parent.iterdir()) == [path]
        assert np.array_equal(read(path), 80 * heart())


def test_an_earlier_result_that_is_now_an_input_is_not_replaced(tmp_path):
    source = save(tmp_path / "x.png", 80 * heart())
    predict(source, tmp_path / "out")
    with pytest.raises(InputError, match="replace this input"):
        predict([source, tmp_path / "out/x.png"], tmp_path / "out")


def test_results_of_a_model_with_other_structures_are_not_mixed_in(tmp_path):
    source = save(tmp_path / "x.png", 80 * heart())
    predict(source, tmp_path / "out")
    with pytest.raises(InputError, match="other structures"):
        predict_files(version(("lesion", "cyst")), source, tmp_path / "out", Options())


def test_a_file_name_stays_text_in_a_spreadsheet(tmp_path):
    predict(save(tmp_path / "=1+1.png", 80 * heart()), tmp_path / "out")
    assert table(tmp_path / "out/predictions.csv")[0]["file"] == "'=1+1"


def test_an_empty_folder_and_a_file_for_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no image"):
        predict(tmp_path, tmp_path / "out")
    source = save(tmp_path / "x.png", 80 * heart())
    with pytest.raises(InputError, match="cannot write"):
        predict(source, source)


def test_an_exam_is_the_files_of_one_input_folder_whatever_their_results_are_named(tmp_path):
    names = ("anna/2CH", "bob/4CH", "cleo/4CH", "cleo/A2C")
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        save_clip(tmp_path / f"{name}.nii", beat())
    results = predict([tmp_path / folder for folder in ("anna", "bob", "cleo")], tmp_path / "out")
    patients = [[results.files[name].input.parent.name for name in exam["files"]] for exam in results.exams]
    assert patients == [["anna"], ["bob"], ["cleo", "cleo"]]
    assert [exam["planes"] for exam in predict([tmp_path / "anna", tmp_path / "bob"], tmp_path / "two").exams] == [1, 1]


def test_a_clip_that_was_trimmed_keeps_no_frames_from_its_earlier_result(tmp_path):
    for count in (9, 5):
        predict(save_video(tmp_path / "clip.avi", beat(count)), tmp_path / "out", overlay=True)
    assert (
        len(list(tmp_path.glob("out/clip.frames/*.png"))) == len(list(tmp_path.glob("out/clip.overlay.frames/*"))) == 5
    )


def test_naming_many_inputs_of_one_name_takes_linear_time(tmp_path, monkeypatch):
    wanted = {tmp_path / f"patient{number}/IM1": "IM1" for number in range(300)}
    calls, equal = [], Path.__eq__
    monkeypatch.setattr(Path, "__eq__", lambda *paths: calls.append(1) or equal(*paths))
    assert len(set(claim_names(wanted, tmp_path / "out", ("lesion",)).values())) == 300
    assert len(calls) < 30 * 300


def test_pictures_and_videos_of_other_formats_in_a_folder_are_listed(tmp_path):
    save(tmp_path / "in/x.png", 80 * heart())
    for name in ("x.gif", "y.WMV", "notes.pdf"):
        (tmp_path / "in" / name).write_bytes(b"something")
    results = predict(tmp_path / "in", tmp_path / "out")
    assert list(results.files) == ["x"]
    assert [Path(problem.file).name for problem in results.problems] == ["x.gif", "y.WMV"]
    assert "Save it as" in results.problems[0].message


def test_predicting_part_of_an_exam_again_keeps_its_row(tmp_path):
    views = [save_clip(tmp_path / f"p1_{view}.nii", beat(), (2.0, 1.0)) for view in ("2CH", "4CH")]
    whole = predict(views, tmp_path / "out").exams
    before = table(tmp_path / "out/ejection-fraction.csv")
    assert predict(views[0], tmp_path / "out", overlay=True).exams == whole
    assert table(tmp_path / "out/ejection-fraction.csv") == before


def test_an_exam_follows_its_labels_as_its_files_come_and_change(tmp_path):
    predict(save(tmp_path / "p1_4CH_ED.png", 80 * heart()), tmp_path / "out")
    for size in (0.8, 0.6):
        predict(save(tmp_path / "p1_4CH_ES.png", 80 * heart(size)), tmp_path / "out")
        [row] = table(tmp_path / "out/ejection-fraction.csv")
        assert float(row["ef_percent"]) == pytest.approx(100 * (1 - size**3), abs=2)
    predict(save(tmp_path / "p1_4CH_ES.png", 0 * heart()), tmp_path / "out")
    assert not (tmp_path / "out/ejection-fraction.csv").exists()


def test_a_view_whose_input_has_gone_is_not_paired_with_the_next_patients(tmp_path, capsys):
    views = [save_clip(tmp_path / f"{view}.nii", beat()) for view in ("2CH", "4CH")]
    with show_progress():
        predict(views, tmp_path / "out")
        predict(views[1], tmp_path / "out")
        assert not capsys.readouterr().err
        views[0].unlink()
        predict(views[1], tmp_path / "out")
    assert "2CH | 4CH" in capsys.readouterr().err
    assert [row["files"] for row in table(tmp_path / "out/ejection-fraction.csv")] == ["4CH"]


@pytest.mark.parametrize("name", ["'a", "a | b", "=a", os.fsdecode(b"M\xfcller")])
def test_a_file_of_any_name_keeps_one_set_of_rows(tmp_path, name):
    odd, plain = (save_video(tmp_path / "clip.avi", beat()).rename(tmp_path / f"{each}.avi") for each in (name, "a"))
    for source in (odd, odd, plain):
        assert not predict(source, tmp_path / "out").problems
    assert len(table(tmp_path / "out/predictions.csv")) == 18
    assert len(table(tmp_path / "out/ejection-fraction.csv")) == 2


def test_a_table_that_a_spreadsheet_saved_with_semicolons_is_not_garbled(tmp_path):
    predict(save(tmp_path / "x.png", 80 * heart()), tmp_path / "out")
    path = tmp_path / "out/predictions.csv"
    path.write_text(saved := path.read_text().replace(",", ";"))
    with pytest.raises(InputError, match=r"predictions\.csv.*commas"):
        predict(save(tmp_path / "y.png", 80 * heart()), tmp_path / "out")
    assert (path.read_text(), (tmp_path / "out/y.png").exists()) == (saved, False)


def test_an_interrupted_run_keeps_the_rows_of_the_files_that_were_done(tmp_path, monkeypatch):
    def open_until_y(path):
        if path.stem == "y":
            raise KeyboardInterrupt
        return open_image(path)

    monkeypatch.setattr(file_prediction, "open_image", open_until_y)
    with pytest.raises(KeyboardInterrupt):
        predict([save(tmp_path / f"{name}.png", 80 * heart()) for name in "xy"], tmp_path / "out")
    assert [row["file"] for row in table(tmp_path / "out/predictions.csv")] == ["x"]


def test_a_mistyped_path_does_not_take_the_name_of_the_file_that_was_meant(tmp_path):
    source = save(tmp_path / "images/x.png", 80 * heart())
    with pytest.raises(InputError, match="is missing"):
        predict(tmp_path / "imgs/x.png", tmp_path / "out")
    assert list(predict(source, tmp_path / "out").files) == ["x"]


def test_a_stack_that_is_named_for_one_phase_is_not_taken_for_a_beat(tmp_path):
    assert predict(save_clip(tmp_path / "p1_ED.nii", beat()), tmp_path / "out").exams == []
