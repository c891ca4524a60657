import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import bbrnet
from bbrnet import InputError, Model
from bbrnet.cli.app import app
from bbrnet.networks.table import NETWORKS
from bbrnet.study.output import write_results
from bbrnet.study.plugins import register_plugins
from bbrnet.study.runner import run_study
from bbrnet.study.spec import list_runs, read_spec

EXAMPLE = Path(__file__).parents[2] / "studies" / "hardest_replay.py"
WIDE = """
from bbrnet.networks.table import NETWORKS
from bbrnet.networks.unet import PaperUNet
class Wide(PaperUNet):
    def forward(self, grey):
        assert grey.shape[2:] == (16, 48)
        return super().forward(grey)
NETWORKS["wide"] = lambda settings, structures: Wide(structures, (16, 48), (4, 8))
"""
BROKEN = """
import os
from bbrnet.methods.table import METHODS, Method
METHODS["raises"] = Method(keep=lambda lesson, count: 1 / 0)
METHODS["dies"] = Method(keep=lambda lesson, count: os._exit(9))
"""


def test_runs_share_their_first_stage_and_only_what_is_new_is_trained(write_study, tmp_path):
    first = run_study(write_study(["finetune", "replay"]), tmp_path)
    assert first.trained == 3
    # Every phantom holds every class, so the weighted sampler is the uniform one.
    second = run_study(write_study(["replay", "weighted-replay", "joint"]), tmp_path)
    assert second.trained == 1
    assert second.runs[0].scores == second.runs[1].scores == first.runs[1].scores
    assert [sum(record["steps"] for record in run.records) for run in second.runs] == [60] * 3
    assert run_study(write_study(["replay"], tables="[axes]\nmemory.frames = [4, 8]"), tmp_path).trained == 1


def test_a_run_scores_what_train_and_update_would(write_study, site_a, site_b, tiny, tmp_path):
    (run,) = run_study(write_study(["reliable-bbr"]), tmp_path).runs
    model = Model.train(site_a, tmp_path / "model", memory=8, overrides=tiny)
    model.update(site_b)
    before, after = (model.evaluate(site_a, version=version).dice for version in (1, 2))
    assert (run.dice("a"), run.forgetting["a"]) == pytest.approx((after, before - after), abs=0.005)
    assert run.forward_transfer == pytest.approx(model.evaluate(site_b, version=1).dice, abs=0.005)


def test_changed_data_is_never_served_from_old_results(write_study, site_a, tmp_path):
    site = shutil.copytree(site_a, tmp_path / "copy")
    study = write_study(["finetune"], a=site)
    before = run_study(study, tmp_path).runs[0]
    split = {row.split(",")[2]: row.split(",")[0] for row in (site / "cases.csv").read_text().splitlines()}

    def turn_mask_of(case):
        path = site / "masks" / f"{case}.png"
        Image.fromarray(np.array(Image.open(path))[::-1]).save(path)

    turn_mask_of(split["test"])
    rescored = run_study(study, tmp_path)
    assert rescored.trained == 0 and rescored.runs[0].dice("a") != before.dice("a")
    turn_mask_of(split["train"])
    assert run_study(study, tmp_path).trained == 2


def test_the_example_method_runs_and_a_change_to_its_code_runs_it_again(write_study, tmp_path):
    plugin = Path(shutil.copy(EXAMPLE, tmp_path))
    study = write_study(["hardest-replay"], f'plugins = ["{plugin.name}"]')
    hardest = run_study(study, tmp_path).runs[0].records[1]["memory"]
    plugin.write_text(plugin.read_text().replace("1 - fmean", "fmean"))
    again = run_study(study, tmp_path)
    easiest = again.runs[0].records[1]["memory"]
    assert again.trained == 1
    assert len(hardest) == len(easiest) == 8 and not any(frame in easiest for frame in hardest)


def test_an_edit_to_the_training_code_is_never_served_from_old_results(write_study, tmp_path):
    copy = shutil.copytree(Path(bbrnet.__file__).parent, tmp_path / "checkout/bbrnet")
    command = [sys.executable, "-m", "bbrnet", "study", write_study(["finetune"]), "--out", tmp_path]
    assert run_study(command[4], tmp_path).trained == 2
    with (copy / "methods/losses.py").open("a") as file:
        file.write("EPSILON = 1\n")
    subprocess.run(command, check=True, cwd=copy.parent)
    assert len(list(tmp_path.glob("stages/*/stage.json"))) == 4


def test_a_run_that_raises_or_dies_does_not_stop_the_rest(write_study, tmp_path):
    (tmp_path / "broken.py").write_text(BROKEN)
    result = run_study(write_study(["raises", "dies", "finetune"], 'plugins = ["broken.py"]'), tmp_path)
    assert [run.run.method for run in result.runs] == ["finetune"]
    raised, died = result.failures.values()
    assert "ZeroDivisionError" in raised and "code 9" in died


def test_a_network_that_raises_does_not_stop_the_rest(write_study, tmp_path, monkeypatch):
    monkeypatch.setitem(NETWORKS, "raises", None)  # So that it is unregistered afterwards.
    (tmp_path / "net.py").write_text(
        "from bbrnet.networks.table import NETWORKS\nNETWORKS['raises'] = lambda *_: 1 / 0"
    )
    study = write_study(["joint"], 'plugins = ["net.py"]\naxes.network.kind = ["raises", "lean"]')
    result = run_study(study, tmp_path)
    assert len(result.runs) == 1 and "ZeroDivisionError" in str(result.failures)


def test_a_network_learns_from_frames_of_its_own_shape(write_study, tmp_path, monkeypatch):
    monkeypatch.setitem(NETWORKS, "wide", None)
    (tmp_path / "net.py").write_text(WIDE)
    result = run_study(write_study(["replay"], 'plugins = ["net.py"]\naxes.network.kind = ["wide"]'), tmp_path)
    assert len(result.runs) == 1 and not result.failures


def test_a_killed_study_resumes(write_study, tmp_path):
    study = write_study(["finetune", "replay", "bbr"], tables="[executor]\nworkers = 1")
    process = subprocess.Popen([sys.executable, "-m", "bbrnet", "study", study, "--out", tmp_path])
    while process.poll() is None and not list(tmp_path.glob("stages/*/stage.json")):
        time.sleep(0.02)
    process.kill()
    process.wait()
    result = run_study(study, tmp_path)
    assert len(result.runs) == 3 and 0 < result.trained < 4


@pytest.mark.parametrize(
    ("methods", "more", "message"),
    [
        (["repaly"], "", "No method is registered as 'repaly'"),
        (["replay"], "seed = 3", "seed: no such setting"),
        (["replay"], 'also_score = ["c"]', "does not list c"),
        (["replay"], "axes.memory.frames = 3", "memory.frames must be a list"),
        (["replay"], "axes.memory.farmes = [3]", "memory.farmes: no such setting"),
        (["replay"], 'plugins = ["absent.py"]', "absent.py is not a Python file"),
        (["replay"], 'baseline = "repaly"', "the baseline repaly is not among"),
        (["replay"], "axes.memory.exponent = [1000]", "memory.exponent: Input should be less"),
        ([], "", "name some methods"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_written(write_study, tmp_path, methods, more, message):
    with pytest.raises(InputError, match=message):
        run_study(write_study(methods, more), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(not os.environ.get("BBRNET_TEST_SLURM"), reason="set BBRNET_TEST_SLURM=1 to submit jobs")
def test_slurm_gives_the_same_results(write_study, tmp_path):
    executor = '[executor]\nkind = "slurm"\nslurm = { timeout_min = 5, cpus_per_task = 1 }'
    (there,) = run_study(write_study(["replay"], tables=executor), tmp_path / "slurm").runs
    (here,) = run_study(write_study(["replay"]), tmp_path / "local").runs
    assert there.dice("a") == pytest.approx(here.dice("a"), abs=0.005)


def test_results_replace_their_own_figures_and_no_others(write_study, tmp_path):
    (tmp_path / "figures").mkdir()
    for name in ("thesis.svg", "methods-overview.pdf", "cases-1.png", "axis-2-1.pdf"):
        (tmp_path / "figures" / name).touch()
    write_results(run_study(write_study(["joint"], "pictures = false"), tmp_path))
    left = {path.name for path in (tmp_path / "figures").iterdir()}
    assert left == {"thesis.svg", "methods-overview.pdf", "methods-1.png", "methods-1.pdf"}


def test_the_commands_own_plugins_reach_the_workers(write_study, tmp_path):
    (tmp_path / "broken.py").write_text(BROKEN.replace('"raises"', '"replay"'))
    command = ["--plugin", tmp_path / "broken.py", "study", write_study(["replay"]), "--out", tmp_path, "--json"]
    result = json.loads(CliRunner().invoke(app, list(map(str, command))).stdout)
    assert not result["runs"] and "ZeroDivisionError" in str(result["failures"])


def test_a_method_follows_the_earlier_plugins_that_it_may_take_parts_from(tmp_path):
    base, variant = Path(shutil.copy(EXAMPLE, tmp_path)), tmp_path / "variant.py"
    variant.write_text(
        "from bbrnet.methods.table import METHODS, Method\n"
        "METHODS['variant'] = Method(keep=METHODS['hardest-replay'].keep, blend=0.5)"
    )
    before = register_plugins([base, variant])
    assert before["hardest-replay"] == register_plugins([base])["hardest-replay"]
    base.write_text(base.read_text().replace("1 - fmean", "fmean"))
    assert register_plugins([base, variant])["variant"] != before["variant"]


def test_a_structure_that_shrinks_to_nothing_keeps_the_weighted_sampler_apart(write_study, site_a, tmp_path):
    site = shutil.copytree(site_a, tmp_path / "copy")
    for path in sorted(site.glob("masks/*.png"))[::2]:
        mask = np.array(Image.open(path))
        mask[mask == 3], mask[40, 40] = 0, 3
        Image.fromarray(mask).save(path)
    study = write_study(["finetune", "weighted-only"], a=site)
    study.write_text(study.read_text().replace('[["a", "b"]]', '[["a"]]'))
    uniform, weighted = run_study(study, tmp_path).runs
    assert uniform.records[0]["curve"] != weighted.records[0]["curve"]


def test_a_value_that_an_axis_repeats_is_not_a_second_seed(write_study):
    path = write_study(["replay"], "axes.loss.replay = [1, 0.5, 1.0]")
    assert [run.settings.loss.replay for run in list_runs(read_spec(path), path)] == [1, 0.5]


@pytest.mark.parametrize("key", ["memory.batch", '"memory.batch"'])
def test_published_figures_name_an_axis_as_a_grid_does(write_study, key):
    entry = f'source = "T", method = "replay", order = ["a"], dice = [0.5], axes = {{ {key} = 4 }}'
    path = write_study(["replay"], f"axes = {{ {key} = [4] }}\npublished = [{{ {entry} }}]")
    spec = read_spec(path)
    assert spec.published[0].axes == list_runs(spec, path)[0].axes
