"""Whatever a file holds, the result is a site or an InputError, never a crash."""

import json
import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbrnet import InputError, Site
from tests.data.builders import blob, clip, drawn_on, picture, save
from tests.data.dicom_builders import LESION, segmentation, store, ultrasound
from tests.data.layouts import examples

_PIECES = [*b"\0\xff\n\r\t \"',;=[]{}#.-/\\019eE", b"1e999", b"nan", b"9" * 5000, "²٣é".encode(), b"null", b"[]", b""]
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6) | st.sampled_from([0, 1, 2, "1"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["0", "1", "a", "", "val", "train"]), inner)
    ),
    max_leaves=6,
)


def with_table(folder):
    examples.own(folder)
    (folder / "cases.csv").write_text(
        "case,patient,split,spacing_x_mm,spacing_y_mm\na,1,train,.3,.2\nb,2,val,,\nc,3,test,1,1"
    )


def with_info(folder):
    examples.camus(folder)
    (folder / "database_nifti/patient0001/Info_4CH.cfg").write_text("ED: 1\nES: 9\nImageQuality: Good\nEF: 54\n")


def with_dicom(folder):
    image = ultrasound(picture())
    store(folder / "image.dcm", image)
    store(folder / "seg.dcm", segmentation(image, blob(), [LESION]))


def with_volumes(folder):
    save(folder / "a.nii", clip(2))
    save(folder / "a_mask.nrrd", drawn_on(2, [0], blob()))


def outcome(folder):
    with suppress(InputError):
        return json.dumps(Site.open(folder).inspect().to_json(), allow_nan=False)
    return "refused"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("write", "name"),
    [
        (with_table, "cases.csv"),
        (with_table, "site.toml"),
        (with_table, "masks/a.png"),
        (with_info, "database_nifti/patient0001/Info_4CH.cfg"),
        (with_info, "database_split/subgroup_testing.txt"),
        (with_dicom, "image.dcm"),
        (with_dicom, "seg.dcm"),
        (with_volumes, "a.nii"),
        (with_volumes, "a_mask.nrrd"),
        (examples.camus_first, "training/patient0001/patient0001_2CH_ES.mhd"),
        (examples.echonet, "FileList.csv"),
        (examples.echonet, "VolumeTracings.csv"),
        (examples.nnunet, "dataset.json"),
        (examples.decathlon, "dataset.json"),
    ],
)
def test_a_spoilt_file_never_crashes(tmp_path, write, name, rounds=40):
    write(tmp_path)
    clean, outcomes, chance = (tmp_path / name).read_bytes(), set(), random.Random(0)
    for _ in range(rounds):
        data = bytearray(clean)
        for _ in range(chance.randint(1, 3)):
            start, piece = chance.randrange(min(len(data), 2000) + 1), chance.choice(_PIECES)
            data[start : start + chance.choice([1, 1, 1, 0, 9])] = [piece] if isinstance(piece, int) else piece
        (tmp_path / name).write_bytes(data)
        outcomes.add(outcome(tmp_path))
    assert len(outcomes) > 1


@pytest.fixture(scope="module")
def nnunet(tmp_path_factory):
    examples.nnunet(folder := tmp_path_factory.mktemp("nnunet"))
    return folder


@given(labels=_JSON, folds=_JSON)
def test_json_of_any_shape_never_crashes(nnunet, labels, folds):
    (nnunet / "dataset.json").write_text(json.dumps({"labels": {"x": labels, "y": 2}, "channel_names": folds}))
    (nnunet / "splits_final.json").write_text(json.dumps([folds]))
    assert outcome(nnunet) == "refused" or json.loads(outcome(nnunet))["cases"] == 3
