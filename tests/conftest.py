from pathlib import Path

import pytest
from hypothesis import settings

from bbrnet.data.phantoms import write_site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared" / "data"
TINY = [
    "network.size=32",
    "network.widths=[8,16]",
    "schedule.steps=40",
    "schedule.update_steps=20",
    "schedule.warmup=5",
]


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED.is_dir():
        pytest.skip("the real data is not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def site_a(tmp_path_factory):
    return write_site(tmp_path_factory.mktemp("sites") / "site-a", "a", patients=30, size=64)


@pytest.fixture(scope="session")
def site_b(tmp_path_factory):
    return write_site(tmp_path_factory.mktemp("sites") / "site-b", "b", patients=30, size=64, seed=1)


@pytest.fixture(scope="session")
def tiny():
    """Settings that train in about a second."""
    return list(TINY)
