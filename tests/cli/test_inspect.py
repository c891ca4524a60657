import json
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from bbrnet import Model
from bbrnet.cli.app import app
from bbrnet.report.overlay import colour
from tests.data.builders import cut_short, write_site
from tests.data.layouts import examples


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)])


@pytest.fixture(scope="module")
def model(tmp_path_factory, site_a, tiny):
    return Model.train(site_a, tmp_path_factory.mktemp("inspect") / "model", overrides=tiny).folder


def test_counts_are_printed_and_given_as_json(tmp_path):
    write_site(tmp_path)
    result = json.loads(inspect(tmp_path, "--json").stdout)
    assert [result[key] for key in ("patients", "cases", "frames", "problems")] == [4, 4, 4, []]
    assert result["pixels"] == {"left_ventricle": 240, "myocardium": 480, "left_atrium": 720}
    assert "56x40 (4)" in inspect(tmp_path).stdout


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_every_problem_is_listed_with_exit_2(tmp_path, options):
    write_site(tmp_path, names=["[red]a", "b", "c"])
    cut_short(tmp_path / "images/[red]a.png")
    (tmp_path / "masks/b.png").unlink()
    result = inspect(tmp_path, *options)
    assert result.exit_code == 2
    assert "[red]a.png" in result.stdout
    assert "b.png" in result.stdout


def test_a_wrong_folder_is_a_problem_in_the_json_too(tmp_path):
    result = inspect(tmp_path, "--json")
    assert (result.exit_code, json.loads(result.stdout)["problems"][0]["file"]) == (2, str(tmp_path))


def test_the_contact_sheet_has_a_key_to_the_assumed_chambers(tmp_path):
    examples.cardiacnet(tmp_path / "site")
    assert "Assumed" in inspect(tmp_path / "site", "--sheet", tmp_path / "sheet.png").stdout
    key = np.asarray(Image.open(tmp_path / "sheet.png"))[10]
    assert all((key == colour(number)).all(axis=1).any() for number in (1, 2, 3, 4))
    assert inspect(tmp_path / "site", "--sheet", tmp_path / "sheet.pdf").exit_code == 2


@pytest.mark.parametrize("name", ["site-a", "new-site"])
def test_a_spoilt_mask_is_the_least_reliable_at_a_trained_or_a_new_site(tmp_path, site_a, model, name):
    mask = shutil.copytree(site_a, tmp_path / name) / "masks/a004_4CH_ED.png"
    Image.fromarray(np.roll(Image.open(mask), 22, axis=1)).save(mask)
    result = inspect(tmp_path / name, "--model", model, "--json", "--doubtful", tmp_path / "doubtful.png")
    reliability = json.loads(result.stdout)["reliability"]
    assert (len(reliability), min(reliability, key=reliability.get)) == (120, "a004_4CH_ED")
    assert Image.open(tmp_path / "doubtful.png").width > 1000


def test_a_site_that_shares_no_name_with_the_model_is_refused_with_both_lists(tmp_path, model):
    result = inspect(write_site(tmp_path, {"LV": [1, 2, 3]}), "--model", model)
    assert result.exit_code == 2
    assert "has lv, but the model has left_ventricle, myocardium, left_atrium" in result.stderr


def test_a_sheet_never_replaces_one_of_the_sites_own_files(tmp_path):
    image = write_site(tmp_path) / "images/a.png"
    before = image.read_bytes()
    assert (inspect(tmp_path, "--sheet", image).exit_code, image.read_bytes()) == (2, before)
