import pytest

from bbrnet import InputError, Site
from bbrnet.data.legend import Legend, canonical
from tests.data.builders import blob, write_site

FOUR = Legend({1: "lv", 2: "la", 3: "ra", 4: "rv"})


@pytest.mark.parametrize("name", ["Left Ventricle", "left-ventricle", " LEFT_VENTRICLE ", "LeftVentricle"])
def test_spellings_of_one_name_are_one_structure(tmp_path, name):
    assert canonical(name) == "left_ventricle"
    assert Site.open(write_site(tmp_path, {name: 1}, names="a")).structures == ("left_ventricle",)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["LV=Left Ventricle"], {1: "left_ventricle", 2: "la", 3: "ra", 4: "rv"}),
        (["la=3", "ra=2"], {1: "lv", 2: "ra", 3: "la", 4: "rv"}),
        (["la=ra", "ra=la"], {1: "lv", 2: "ra", 3: "la", 4: "rv"}),
        (["ra=right", "rv=right"], {1: "lv", 2: "la", 3: "right", 4: "right"}),
        (["rv=background"], {1: "lv", 2: "la", 3: "ra", 4: "background"}),
        ({"myo": 2, "la": [3, 4]}, {1: "lv", 2: "myo", 3: "la", 4: "la"}),
    ],
)
def test_labels_name_rename_swap_merge_and_drop(labels, names):
    assert FOUR.relabel(labels).names == names


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(["lv"], "NAME=VALUE"), (["x=y"], "no structure x"), (["a=1", "b=1"], "both"), (["a=-1"], "whole")],
)
def test_a_wrong_label_is_explained(labels, cause):
    with pytest.raises(InputError, match=cause):
        FOUR.relabel(labels)


@pytest.mark.parametrize("label", ["lesion=255", "foreground=lesion"])
def test_the_automatic_foreground_is_unnamed_until_a_label_names_it(tmp_path, label):
    assert Site.open(write_site(tmp_path, None, blob(255))).unnamed
    site = Site.open(tmp_path, labels=[label])
    assert not site.unnamed
    assert site.inspect().pixels == {"lesion": 4 * 240}
