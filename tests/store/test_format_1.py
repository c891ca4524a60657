import shutil

import numpy as np
import pytest
from PIL import Image

from bbrnet import Model
from tests.fixtures.make_format_1 import FIXTURE


@pytest.fixture
def model(tmp_path):
    return Model.open(shutil.copytree(FIXTURE / "model", tmp_path / "model"))


def test_a_stored_model_opens_and_predicts_as_it_did(model):
    model.verify()
    assert [(result.site, result.status) for result in model.history()] == [("old-a", "earlier"), ("old-b", "current")]
    expected = np.asarray(Image.open(FIXTURE / "labels.png"))
    assert len(np.unique(expected)) > 2
    assert np.mean(model.predict(FIXTURE / "image.png").labels == expected) > 0.995


def test_a_stored_model_learns_another_site(model, site_b):
    stored = model.result().sites["old-a"].after
    result = model.update(site_b, overrides=["schedule.update_steps=2"])
    assert (result.version, result.sites["old-a"].before) == (3, pytest.approx(stored, abs=0.01))
