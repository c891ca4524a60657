import importlib.metadata
import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from typer.testing import CliRunner

from bbrnet import Model
from bbrnet.cli.app import app
from tests.model.folders import QUICK, patients, snapshot

SET = [part for setting in QUICK for part in ("--set", setting)]


def run(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", "PYTHONIOENCODING": "ascii"}
    return subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)


@pytest.fixture(scope="module")
def _trained(site_a, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    return folder, run("train", site_a, "--model", folder, "--memory", 5, "--seed", 7, *SET, "--json")


@pytest.fixture
def model(_trained, tmp_path):
    return shutil.copytree(_trained[0], tmp_path / "model")


def test_train_and_update_print_their_verdict_as_json(_trained, model, site_b):
    first = _trained[1]
    assert (first["version"], first["current"], first["verdict"]) == (1, 1, "pass")
    second = run("update", site_b, "--model", model, "--name", "north", "--json")
    assert (second["version"], second["current"], second["verdict"]) == (2, 2, "pass")
    old = second["sites"]["site-a"]
    assert old["forgetting"] == pytest.approx(first["sites"]["site-a"]["after"] - old["after"], abs=1e-4)
    frames = run("memory", "list", "--model", model, "--json")["frames"]
    assert sum(frame["role"] == "replay" for frame in frames) == 5
    assert {frame["site"] for frame in frames} == {"site-a", "north"}
    assert Model.open(model).load().settings.seed == 7


def test_an_update_that_does_not_pass_exits_3_until_it_is_checked_or_accepted(site_a, site_b, tmp_path):
    model = tmp_path / "model"
    run("train", site_a, "--model", model, *SET, "--set", "witness.patients=0")
    assert "`bbrnet use 2` accepts" in run("update", site_b, "--model", model, code=3)
    assert run("update", site_b, "--model", model, "--json", code=3)["verdict"] == "inconclusive"
    assert "waiting" in run("history", "--model", model)
    for command in (("evaluate", site_a), ("predict", min(site_a.glob("images/*")), "--out", tmp_path / "out")):
        assert "Version 2 did not pass, and waits" in run(*command, "--model", model)
        assert run(*command, "--model", model, "--json")["waiting"] == [2]
    checked = shutil.copytree(model, tmp_path / "checked")
    assert run("check", site_a, "--model", checked, "--version", 2, "--json")["current"] == 2
    assert run("use", 2, "--model", model, "--json")["current"] == 2
    assert "waits" not in run("evaluate", site_a, "--model", model)
    assert run("update", site_b, "--model", model, "--json")["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    "arguments",
    [
        ["update", "nowhere"],
        ["update", "SITE", "--set", "witness.patient=3"],
        ["update", "SITE", "--minutes", "-1"],
        ["update", "SITE", "--from", "9"],
        ["update", "SITE", "--config", "nowhere.toml"],
        ["train", "SITE"],
        ["use", "9"],
        ["memory", "forget", "nobody", "--site", "site-a"],
        ["report", "--out", "page.txt"],
    ],
)
def test_bad_input_exits_2_and_changes_nothing(model, site_b, arguments):
    before = snapshot(model)
    assert "Error: " in run(*(site_b if part == "SITE" else part for part in arguments), "--model", model, code=2)
    assert snapshot(model) == before


def test_forget_says_that_weights_are_not_unlearnt(model, site_a):
    output = run("memory", "forget", patients(site_a, "val")[0], "--site", "site-a", "--model", model)
    assert "Erased 4 frames" in output
    assert "The weights are not unlearnt" in output
    assert run("verify", "--model", model, "--json") == {"whole": True}


def test_verify_names_a_missing_report(model):
    (model / "versions/1/report.html").unlink()
    assert "report.html is missing" in run("verify", "--model", model)


@pytest.mark.parametrize("command", ["evaluate", "predict"])
def test_usage_marks_a_repeated_argument_once(command):
    assert run(command, "--help").splitlines()[0].count("...") == 1


def test_the_release_is_that_of_the_package():
    assert run("--version").split() == ["bbrnet", importlib.metadata.version("bbrnet")]


def test_a_report_can_be_written_without_images_but_not_where_erasure_would_miss_it(model, tmp_path):
    run("report", "--model", model, "--out", tmp_path / "with.html")
    run("report", "--model", model, "--out", tmp_path / "without.html", "--no-images")
    assert ["<img" in (tmp_path / name).read_text("utf-8") for name in ("with.html", "without.html")] == [True, False]
    assert "erasure would miss it" in run("report", "--model", model, "--out", model / "copy.html", code=2)


def test_a_report_goes_to_the_home_folder_when_the_shell_leaves_the_tilde(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    run("report", "--model", model, "--out=~/page.html")
    assert (tmp_path / "home" / "page.html").is_file()


def test_a_name_stays_text_in_the_terminal(model, site_b):
    output = run("update", site_b, "--model", model, "--name", "[red]x\x1b[2Jé")
    output += python("-m", "bbrnet", "history", "--model", model).stdout
    assert "[2J\\xe9" in output
    assert "[red]x\\x1b[2J" in output
    assert "\x1b" not in output


@pytest.mark.parametrize("command", [["--help"], ["history"], ["memory", "list"]])
def test_light_commands_import_nothing_heavy(model, command):
    result = python(
        "-X", "importtime", "-m", "bbrnet", *command, *(["--model", model] if "--help" not in command else [])
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, "typer" in imported) == (0, True)
    assert not imported & {"torch", "scipy", "matplotlib", "jinja2", "PIL"}


def test_a_plugin_registers_a_network_that_the_folder_alone_never_imports(site_a, tmp_path, monkeypatch):
    from bbrnet.networks import adopted

    monkeypatch.setattr(adopted, "ARCHITECTURES", {})
    plugin, config, weights = (tmp_path / name for name in ("mine.py", "mine.toml", "mine.pt"))
    plugin.write_text(
        "import torch\nfrom bbrnet.networks.adopted import ARCHITECTURES\nARCHITECTURES['mine'] = torch.nn.Conv2d"
    )
    config.write_text(
        'architecture = "mine"\narguments = {in_channels = 1, out_channels = 4, kernel_size = 1}\n'
        'input = {size = [32, 32], scale = "unit"}\nlabels = {left_ventricle = 1, myocardium = 2, left_atrium = 3}'
    )
    torch.save(torch.nn.Conv2d(1, 4, 1).state_dict(), weights)
    command = ["adopt", site_a, "--model", tmp_path / "model", "--weights", weights, "--config", config]
    assert "check [input] and [labels]" in run("--plugin", plugin, *command, "--memory", 4)
    adopted.ARCHITECTURES.clear()
    assert "--plugin" in run("evaluate", site_a, "--model", tmp_path / "model", code=2)


def test_under_torchrun_one_process_writes_and_prints_and_all_take_its_refusal(site_a, site_b, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\n"
        "from bbrnet import InputError, Model\n"
        "from bbrnet.cli.app import app\n"
        "from bbrnet.store.writer import lock\n"
        "from bbrnet.training.distributed import is_writer\n"
        "a, b, folder, *settings = sys.argv[1:]\n"
        "model = Model.train(a, folder, overrides=settings)\n"
        "with lock(model.folder if is_writer() else model.folder.with_name('other')):\n"
        "    try:\n"
        "        model.update(b)\n"
        "    except InputError as error:\n"
        "        print(error, file=sys.stderr)\n"
        "app(['update', b, '--model', folder, '--json'])\n"
    )
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    result = python(*launch, script, site_a, site_b, tmp_path / "model", *QUICK)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Another command is changing") == 2
    assert json.loads(result.stdout)["current"] == len(Model.open(tmp_path / "model").history()) == 2


def test_a_folder_in_the_place_of_a_report_is_named(model, tmp_path):
    (tmp_path / "d.html").mkdir()
    assert f"{tmp_path / 'd.html'}: " in run("report", "--model", model, "--out", tmp_path / "d.html", code=2)
