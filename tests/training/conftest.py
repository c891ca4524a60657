import pytest

from bbrnet import Site
from bbrnet.training.presets import resolve
from bbrnet.training.settings import Settings


@pytest.fixture(scope="session")
def a(site_a):
    return Site.open(site_a).prepare((32, 32))


@pytest.fixture(scope="session")
def b(site_b):
    return Site.open(site_b).prepare((32, 32))


@pytest.fixture(scope="session")
def settings(tiny):
    return lambda *more, **named: resolve(Settings, overrides=[*tiny, *more], **named)
