import json

from PIL import Image
from typer.testing import CliRunner

from bbrnet.cli.app import app
from bbrnet.study import demo


def test_the_demo_shows_fine_tuning_forget_and_replay_keep(tmp_path, monkeypatch):
    smaller = {"network.size": 48, "network.fold": 2, "network.widths": [16, 24, 32], "network.depth": 1}
    monkeypatch.setattr(
        demo, "_SETTINGS", demo._SETTINGS | smaller | {"schedule.steps": 150, "schedule.update_steps": 120}
    )
    result = json.loads(CliRunner().invoke(app, ["demo", "--out", str(tmp_path), "--json"]).stdout)
    first, tuned, replayed = result["dice"].values()
    assert first["scanner-a"] > 0.8 and min(tuned["scanner-b"], replayed["scanner-b"]) > 0.75
    assert tuned["scanner-a"] < first["scanner-a"] - 0.25 and replayed["scanner-a"] > first["scanner-a"] - 0.05
    assert Image.open(result["picture"]).width > 500


def test_the_demo_leaves_a_folder_of_other_files_alone(tmp_path):
    (tmp_path / "model").mkdir()
    result = CliRunner().invoke(app, ["demo", "--out", str(tmp_path)])
    assert result.exit_code == 2 and "holds other files" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
