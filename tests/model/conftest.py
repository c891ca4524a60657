import shutil

import pytest

from bbrnet import Model
from bbrnet.data.phantoms import write_site
from bbrnet.model import teaching
from tests.model.folders import QUICK


def _copy(model, folder):
    return Model.open(shutil.copytree(model.folder, folder))


@pytest.fixture(scope="session")
def site_c(tmp_path_factory):
    return write_site(tmp_path_factory.mktemp("sites") / "site-c", "b", patients=30, size=64, seed=2)


@pytest.fixture(scope="session")
def _one_site(site_a, tmp_path_factory):
    return Model.train(site_a, tmp_path_factory.mktemp("models") / "a", overrides=QUICK)


@pytest.fixture(scope="session")
def _two_sites(_one_site, site_b, tmp_path_factory):
    model = _copy(_one_site, tmp_path_factory.mktemp("models") / "ab")
    model.update(site_b)
    return model


@pytest.fixture
def model_a(_one_site, tmp_path):
    """A barely trained model of site-a, of the test's own."""
    return _copy(_one_site, tmp_path / "model-a")


@pytest.fixture
def model_ab(_two_sites, tmp_path):
    """The same after an update on site-b."""
    return _copy(_two_sites, tmp_path / "model-ab")


@pytest.fixture
def lessons(monkeypatch):
    """The arguments of each call of the training loop."""
    calls, learn = [], teaching.learn

    def spy(previous, train, val, settings, checkpoint, deadline):
        calls.append({"previous": previous, "train": train, "val": val, "deadline": deadline})
        return learn(previous, train, val, settings, checkpoint, deadline)

    monkeypatch.setattr(teaching, "learn", spy)
    return calls
