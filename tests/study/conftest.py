import json

import pytest

from bbrnet.methods.table import METHODS


@pytest.fixture(autouse=True)
def unregister_plugins():
    before = dict(METHODS)
    yield
    METHODS.clear()
    METHODS.update(before)


@pytest.fixture
def write_study(tmp_path, site_a, site_b, tiny):
    def write(methods, more="", tables="", a=site_a):
        path = tmp_path / "study.toml"
        sites = f"[sites]\na = {json.dumps(str(a))}\nb = {json.dumps(str(site_b))}"
        settings = "\n".join(["[settings]", "memory.frames = 8", *tiny])
        path.write_text(
            f'methods = {json.dumps(methods)}\norders = [["a", "b"]]\n{more}\n{sites}\n{settings}\n{tables}'
        )
        return path

    return write
