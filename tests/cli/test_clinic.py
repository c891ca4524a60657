import json
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from bbrnet import Model
from bbrnet.cli.app import app
from tests.model.folders import copy_site, patients


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture(scope="module")
def model(site_a, tiny, tmp_path_factory):
    longer = [*tiny, "schedule.steps=100"]
    return Model.train(site_a, tmp_path_factory.mktemp("clinic") / "model", overrides=longer, memory=0).folder


def test_predicted_files_score_as_the_model_does(model, site_a, tmp_path):
    assert run("predict", site_a / "images", "--model", model, "--out", tmp_path).exit_code == 0
    direct, files = (
        json.loads(run("evaluate", site_a, *scored, "--json").stdout)["sites"]["site-a"]
        for scored in (("--model", model), ("--masks", tmp_path))
    )
    assert 0.3 < direct["dice"] == pytest.approx(files["dice"], abs=1e-3)
    assert direct["structures"]["myocardium"].keys() >= {"dice", "hd95", "assd"}


def test_evaluate_says_who_was_trained_on_and_writes_its_files(model, site_a, site_b, tmp_path):
    shown = run(
        "evaluate", site_a, site_b, "--model", model, "--split", "all", "--by", "View", "--out", tmp_path
    ).stdout
    trained = list(Model.open(model).load().trained["site-a"].values()).count("train")
    assert f"30 patients in all, {trained} of them trained on" in shown
    assert "30 patients in all, 0 of them trained on" in shown
    assert "4CH" in shown
    assert (tmp_path / "site-b-scores.csv").is_file()


def test_a_renamed_folder_still_counts_the_patients_that_were_trained_on(model, site_a):
    shown = run("evaluate", site_a, "--name", "copy", "--model", model, "--split", "all").stdout
    assert f"{len(patients(site_a, 'train'))} of them trained on" in shown


def test_renamed_patients_still_count_as_trained_on(model, site_a, tmp_path):
    site = copy_site(site_a, tmp_path / "site-a", lambda row: row | {"patient": row["patient"][1:], "split": "test"})
    assert f"{len(patients(site_a, 'train'))} of them trained on" in run("evaluate", site, "--model", model).stdout


def test_evaluate_names_the_patients_whose_split_the_model_overrules(model, site_a, tmp_path):
    site = copy_site(
        site_a, tmp_path / "site-a", lambda row: row | {"split": "test"} if row["patient"] == "a001" else row
    )
    summary = json.loads(run("evaluate", site, "--model", model, "--json").stdout)["sites"]["site-a"]
    assert summary["patients"] == len(patients(site_a, "test"))
    assert summary["notes"][0].startswith("a001 stay in the split that they first had")


def test_an_unreadable_table_is_blamed_rather_than_the_split_that_it_hides(model, site_a, tmp_path):
    table = shutil.copytree(site_a, tmp_path / "other") / "cases.csv"
    table.write_text(table.read_text().replace("split", "splt"))
    assert "has a column splt" in run("evaluate", table.parent, "--model", model, "--split", "test").stderr


def test_one_bad_file_sets_the_exit_code_and_the_rest_are_done(model, site_b, tmp_path):
    (tmp_path / "in").mkdir()
    good = shutil.copy(min((site_b / "images").iterdir()), tmp_path / "in/good.png")
    (tmp_path / "in/bad.png").write_text("not a picture")
    result = run("predict", tmp_path / "in", "--model", model, "--out", tmp_path / "out", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, len(report["problems"]), report["files"][0]["unfamiliar"]) == (2, 1, 1)
    assert "bad.png" in result.stderr
    assert np.array_equal(Image.open(tmp_path / "out/good.png"), Model.open(model).predict(good).labels)


def test_bad_usage_exits_with_2_and_the_remedy(model, site_a):
    for arguments, remedy in [
        (("evaluate", site_a), "--model DIR"),
        (("evaluate", site_a, site_a, "--model", model), "one at a time"),
        (("predict", site_a, "--model", model, "--out", model / "results"), "another folder"),
        (("evaluate", site_a, "--model", model, "--out", model / "scores"), "another folder"),
        (("export", "--model", model, "--out", model), ".onnx"),
        (("export", "--model", model, "--out", "x" * 300 + ".onnx"), "Check the path"),
        (("evaluate", "~nobody-at-all", "--model", model), "does not exist"),
    ]:
        result = run(*arguments)
        assert (result.exit_code, remedy in result.stderr) == (2, True)


def test_export_takes_a_tilde_for_the_home_folder(model, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "taken.onnx").mkdir()
    monkeypatch.chdir(tmp_path / "taken.onnx")
    assert str(tmp_path / "taken.onnx") in run("export", "--model", model, "--out=~/taken.onnx").stderr
