import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from bbrnet.cli.app import app
from bbrnet.study.plugins import register_plugins
from bbrnet.study.spec import list_runs, read_spec
from tests.browser import drive, needs_chromium
from tests.data.builders import chambers, clip, picture, save
from tests.data.layouts import examples

STUDIES = Path(__file__).parents[2] / "studies"
DRIVER = """<iframe src="report.html" width="400" height="800"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  document.querySelector("pre").textContent = JSON.stringify({
    title: page.querySelector("h1").innerText,
    rows: [...page.querySelector("table").rows].map(row => [...row.cells].map(cell => cell.innerText)),
    pictures: all("img").filter(image => image.naturalWidth).map(image => image.alt),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
};
</script>"""


def study(path, out):
    result = CliRunner().invoke(app, ["study", str(path), "--out", str(out), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize(
    ("name", "count"),
    {"paper": 57, "echo": 137, "breast": 30, "phantom": 32, "defaults": 51, "ablation": 30, "accurate": 4}.items(),
)
def test_the_ready_studies_are_valid(name, count):
    spec = read_spec(STUDIES / f"{name}.toml")
    register_plugins(spec.plugins)
    assert len(list_runs(spec, STUDIES)) == count


@needs_chromium
def test_in_chromium_the_report_shows_the_figures_of_the_csv(write_study, tmp_path):
    path = write_study(["finetune", "replay"], 'title = "<b>A & B</b>"\nseeds = [1, 2]')
    _, messages = study(path, tmp_path)
    assert "4 runs in 6 distinct stages" in messages and "Likely duration" in messages
    with (tmp_path / "runs.csv").open() as file:
        dice = [float(row["a:dice"]) for row in csv.DictReader(file) if row["method"] == "finetune"]
    seen = drive(tmp_path, DRIVER)
    assert seen["rows"][1][:2] == ["finetune", f"{np.mean(dice):.3f} ± {np.std(dice, ddof=1):.3f}"]
    assert seen["pictures"] == ["Methods: a, then b", "Cases: a, then b"]
    assert (seen["title"], seen["overflow"]) == ("<b>A & B</b>", 0)


def test_the_papers_study_runs_on_both_real_layouts(tmp_path):
    camus = tmp_path / "data/CAMUS_public"
    examples.camus(camus)
    examples.cardiacnet(tmp_path / "data/CardiacNet")
    start = camus / "database_nifti/patient0001/patient0001_4CH_half_sequence"
    save(Path(f"{start}.nii.gz"), np.concatenate([picture(0)[None], clip(3, 50)]))
    save(Path(f"{start}_gt.nii.gz"), np.stack([chambers()] * 4))
    path = Path(shutil.copy(STUDIES / "paper.toml", tmp_path))
    small = 'preset = "paper"\nnetwork = { size = 32, widths = [4, 8] }\nschedule.epochs = 2'
    path.write_text(path.read_text().replace('preset = "paper"', small).replace("[42, 123, 999]", "[42]"))

    result, _ = study(path, tmp_path / "out")
    tables = (tmp_path / "out/tables.md").read_text()
    assert len(result["runs"]) == 19
    assert "| bbr | Table 5 | 0.893 |" in tables and "| bbr | Table 7 | 0.889 |" in tables
    assert "| bbr, memory.corruption=5 | Table 6 | 0.848 |" in tables
    assert "## Ablation: camus, then cardiacnet" in tables and "17,006 / 4,226" in tables
    assert (tmp_path / "out/tables.tex").read_text().count(r"\begin{tabular}") == tables.count("## ")
    assert {"axis-3-1.pdf", "cases-1.png", "cases-2.png"} <= {
        path.name for path in (tmp_path / "out/figures").iterdir()
    }
