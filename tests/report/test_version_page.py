import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbrnet import Model, Site
from bbrnet.report.charts import Axis, curve
from bbrnet.report.version_page import version_page
from bbrnet.store.folder import Folder
from bbrnet.store.records import SiteScores
from tests.browser import drive, needs_chromium
from tests.model.folders import QUICK

NAME = '<b id="injected">St. Mary & "Co"</b>'
DRIVER = """<iframe src="report.html" width="400" height="800"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const shown = () => all("#worst img").filter(image => image.offsetHeight && image.naturalWidth)
    .map(image => image.parentNode.className);
  const seen = {atFirst: shown()};
  page.querySelector("#show-before").parentNode.click();
  seen.flipped = shown();
  seen.verdict = page.querySelector("#verdict strong").innerText;
  seen.privacy = page.querySelector("#privacy").innerText;
  seen.table = all("#versions tr").slice(1).map(row => [...row.cells].map(cell => cell.innerText));
  seen.dots = all(".changes circle").length;
  seen.curves = all("#curves svg").filter(chart => chart.getBoundingClientRect().height > 100).length;
  seen.injected = all("#injected").length;
  seen.overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
  document.querySelector("pre").textContent = JSON.stringify(seen);
};</script>"""


@pytest.fixture(scope="module")
def model(site_a, site_b, tmp_path_factory):
    model = Model.train(site_a, tmp_path_factory.mktemp("report"), overrides=QUICK)
    model.update(Site.open(site_b, name=NAME))
    return model


@needs_chromium
def test_in_chromium_the_page_shows_its_figures_and_flips_the_worst_cases(model, tmp_path):
    first, second = model.history()
    shutil.copy(second.report, tmp_path)
    seen = drive(tmp_path, DRIVER)
    assert (seen["atFirst"], seen["flipped"]) == (["drawn", "after"] * 6, ["drawn", "before"] * 6)
    assert seen["table"] == [
        ["site-a", f"{first.sites['site-a'].after:.3f}", f"{second.sites['site-a'].after:.3f}"],
        [NAME, "\N{EN DASH}", f"{second.sites[NAME].after:.3f}"],
    ]
    assert seen["dots"] == sum(site.patients for site in second.sites.values())
    assert (seen["verdict"], seen["curves"], seen["injected"], seen["overflow"]) == ("Pass", 2, 0, 0)
    assert "holds patient images" in seen["privacy"]


def test_the_page_needs_nothing_outside_itself_and_keeps_names_as_text(model):
    page = model.report()
    assert {link[:22] for link in re.findall(r'(?:src|href)="([^"]*)"', page)} == {"data:image/png;base64,"}
    assert "<script" not in page
    assert NAME not in page


def test_the_stored_page_can_be_made_without_images(site_a, tmp_path):
    model = Model.train(site_a, tmp_path, overrides=[*QUICK, "report.images=false"])
    page = model.result().report.read_text("utf-8")
    assert "holds no patient image" in page
    assert "base64" not in page


def test_a_patient_in_whom_a_structure_is_invented_shows_the_loss_that_the_verdict_counts(model):
    folder = Folder.open(model.folder)
    before, after = {"steady": {"lesion": 0.8}, "healthy": {}}, {"steady": {"lesion": 0.7}, "healthy": {"lesion": 0}}
    scores = {"site-a": SiteScores(source="witnesses", before=before, after=after, first=before)}
    page = version_page(folder, folder.version(2).model_copy(update={"scores": scores}), images=False)
    assert re.findall(r"<circle[^>]*><title>(.*?)<", page) == ["healthy: -1.000", "steady: -0.100"]


def test_a_curve_is_placed_between_round_ticks():
    drawn = curve("Loss", [{"step": 50, "loss": 1.0}, {"step": 75}, {"step": 100, "loss": 0.5}], "loss")
    assert (drawn.x.ticks, drawn.points) == ([0, 20, 40, 60, 80, 100], [(234, 10), (420, 190)])


@given(st.lists(st.floats(-1e3, 1e6), min_size=1, max_size=5))
def test_an_axis_holds_every_value(values):
    axis = Axis.over(values, 0, 100)
    assert 2 <= len(set(axis.ticks)) <= 8
    assert all(0 <= axis(value) <= 100 for value in values)
