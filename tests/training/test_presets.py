import pytest

from bbrnet import InputError
from bbrnet.training.presets import PRESETS, resolve
from bbrnet.training.settings import Settings


def test_named_arguments_beat_set_which_beats_the_file_which_beats_the_preset(tmp_path):
    config = tmp_path / "settings.toml"
    config.write_bytes(b'\xef\xbb\xbfpreset = "paper"\r\nseed = 1\r\n[schedule]\r\nbatch = 2\r\nepochs = 3\r\n')
    settings = resolve(Settings, seed=9, config=config, overrides=["seed=5", "schedule.epochs = 4", "passes=shared"])
    assert (settings.seed, settings.schedule.epochs, settings.schedule.batch) == (9, 4, 2)
    assert (settings.passes, settings.network.kind) == ("shared", "paper")


def test_a_config_may_start_at_home_and_an_override_may_stand_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "settings.toml").write_text("seed = 3")
    settings = resolve(Settings, config="~/settings.toml", overrides="schedule.steps=7")
    assert (settings.seed, settings.schedule.steps) == (3, 7)


def test_an_update_starts_from_the_models_own_settings():
    base = resolve(Settings, preset="paper", method="replay", memory=5, overrides=["schedule.epochs=2"])
    assert resolve(Settings, base) == resolve(Settings, base, preset="paper") == base
    assert resolve(Settings, base, preset="fast") == resolve(Settings, memory=5)


@pytest.mark.parametrize("preset", PRESETS)
def test_settings_survive_json(preset):
    settings = resolve(Settings, preset=preset)
    assert Settings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("schedule.stpes=5", "schedule.stpes: no such setting"),
        ("schedule.steps=0", "schedule.steps: .* greater than or equal to 1"),
        ("schedule.steps", "KEY=VALUE"),
        ("loss.replay=nan", "finite"),
        ("network.size=150", "multiple of 4"),
        ("method=bbrr", "Choose from: finetune"),
        ("preset=slow", "Choose from: fast"),
    ],
)
def test_a_bad_setting_is_named(override, message):
    with pytest.raises(InputError, match=message):
        resolve(Settings, overrides=[override])


def test_a_broken_file_is_named(tmp_path):
    (tmp_path / "settings.toml").write_text("seed = = 1")
    with pytest.raises(InputError, match=r"settings\.toml.*line 1"):
        resolve(Settings, config=tmp_path / "settings.toml")


@pytest.mark.parametrize("key", ["schedule.steps", "schedule.update_steps"])
def test_steps_that_epochs_would_overrule_are_refused(key):
    for start in ({"preset": "paper"}, {"base": resolve(Settings, overrides=["schedule.epochs=3"])}):
        with pytest.raises(InputError, match=f"{key} would be ignored.*schedule.epochs=0"):
            resolve(Settings, **start, overrides=[f"{key}=7"])
        assert not resolve(Settings, **start, overrides=[f"{key}=7", "schedule.epochs=0"]).schedule.epochs
