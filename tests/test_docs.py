import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from bbrnet import Model
from bbrnet.cli.app import app
from bbrnet.methods.table import METHODS
from bbrnet.model.settings import ModelSettings
from bbrnet.training.presets import PRESETS, resolve

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text(name):
    return PAGES[name].read_text("utf-8")


@pytest.mark.parametrize("name", [name for name in PAGES if BLOCK.search(text(name))])
def test_a_pages_examples_run(name, site_a, site_b, tiny, tmp_path, monkeypatch):
    for site in (site_a, site_b):
        shutil.copytree(site, tmp_path / site.name)
    shutil.copytree(ROOT / "studies", tmp_path / "studies", ignore=shutil.ignore_patterns("data"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(
        PRESETS, "fast", resolve(ModelSettings, overrides=tiny).model_dump(include={"network", "schedule"})
    )
    methods, names = dict(METHODS), {}
    for kind, code in BLOCK.findall(text(name)):
        if kind == "python":
            if "# From the tutorial." in code:
                Model.train("site-a", "model")
            exec(compile(code, name, "exec"), names)
            continue
        for line in code.splitlines():
            command = shlex.split(line, comments=True)[1:]
            result = CliRunner().invoke(app, command, catch_exceptions=False)
            assert result.exit_code in ((0, 3) if command[0] == "update" else (0,)), f"{line}\n{result.output}"
    for added in METHODS.keys() - methods.keys():
        del METHODS[added]


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(name)):
        path = PAGES[name].parent / target if target else PAGES[name]
        assert path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_reference_names_every_command_and_gives_every_settings_default():
    reference = text("reference.md")
    for command in get_command(app).commands:
        assert f"| `{command}" in reference
    for section, values in ModelSettings().model_dump(mode="json").items():
        pairs = {f"{section}.{k}": v for k, v in values.items()} if isinstance(values, dict) else {section: values}
        for key, value in pairs.items():
            shown = "" if value in (None, {}) else f"{value:g}" if isinstance(value, float) else str(value).lower()
            assert f"| `{key}` | {shown}" in reference
