from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom.data import get_testdata_file

from bbrnet import InputError
from bbrnet.data.readers import open_image
from bbrnet.data.writers import Maker, write_labels

MAKER = Maker(("left_ventricle", "lesion", "ürün_with_a_long_name"), 1)


def example(name):
    return Path(get_testdata_file(name, download=False))


def label(source, base):
    clip = open_image(source)
    labels = np.random.default_rng(0).integers(0, 4, (clip.count, *clip.shape), np.uint8)
    labels[-1][labels[-1] == 2] = 0
    with write_labels(clip, base, MAKER) as write:
        for frame in labels:
            write(frame)
    return clip.header, labels


@pytest.mark.parametrize(
    "name", ["examples_rgb_color.dcm", "examples_palette.dcm", "CT_small.dcm", "ExplVR_BigEnd.dcm"]
)
def test_a_still_is_read_back_by_its_source_with_coded_structures(tmp_path, name):
    source, labels = label(example(name), tmp_path / "out")
    segmentation = highdicom.seg.segread(tmp_path / "out.dcm")
    pixels = segmentation.get_pixels_by_source_instance([source.SOPInstanceUID], combine_segments=True)
    assert np.array_equal(pixels, labels)
    assert (segmentation.StudyInstanceUID, segmentation.PatientID) == (
        source.StudyInstanceUID,
        source.get("PatientID", ""),
    )
    codes = [segmentation.get_segment_description(number).segmented_property_type.value for number in (1, 2, 3)]
    assert codes == ["87878005", "52988006", "ürün_with_a_long_name"]


def test_each_frame_of_a_cine_refers_to_its_own_source_frame(tmp_path):
    source, labels = label(example("examples_ybr_color.dcm"), tmp_path / "out")
    objects = [highdicom.seg.segread(path) for path in sorted((tmp_path / "out.frames").iterdir())]
    for number, (segmentation, frame) in enumerate(zip(objects, labels, strict=True), 1):
        pixels = segmentation.get_pixels_by_source_frame(source.SOPInstanceUID, [number], combine_segments=True)
        assert np.array_equal(pixels[0], frame)
        classes = {element.value for element in segmentation.iterall() if element.keyword == "ReferencedSOPClassUID"}
        assert classes == {source.SOPClassUID}
    assert len({each.SeriesInstanceUID for each in objects}) == 1
    assert len({each.SOPInstanceUID for each in objects}) == len(labels)


def test_slices_with_places_in_the_patient_give_one_object(tmp_path):
    source, labels = label(example("eCT_Supplemental.dcm"), tmp_path / "out")
    segmentation = highdicom.seg.segread(tmp_path / "out.dcm")
    pixels = segmentation.get_pixels_by_source_frame(source.SOPInstanceUID, [1, 2], combine_segments=True)
    assert np.array_equal(pixels, labels)


def test_an_anonymised_file_needs_only_its_uids(tmp_path):
    source = pydicom.dcmread(example("examples_rgb_color.dcm"))
    del source.PatientName, source.PatientBirthDate, source.AccessionNumber, source.StudyDate
    source.FrameOfReferenceUID = "1.2.3"
    source.save_as(tmp_path / "bare")
    label(tmp_path / "bare", tmp_path / "out")
    assert pydicom.dcmread(tmp_path / "out.dcm").PatientName == ""
    del source.StudyInstanceUID
    source.save_as(tmp_path / "bare")
    with pytest.raises(InputError, match="no StudyInstanceUID"):
        label(tmp_path / "bare", tmp_path / "out")


@pytest.mark.parametrize("name", ["examples_rgb_color.dcm", "CT_small.dcm"])
def test_a_source_with_spacing_but_no_thickness_is_read_back(tmp_path, name):
    source = pydicom.dcmread(example(name))
    source.PixelSpacing, source.SliceThickness = [0.3, 0.2], None
    source.save_as(tmp_path / "flat")
    _, labels = label(tmp_path / "flat", tmp_path / "out")
    segmentation = highdicom.seg.segread(tmp_path / "out.dcm")
    pixels = segmentation.get_pixels_by_source_instance([source.SOPInstanceUID], combine_segments=True)
    assert np.array_equal(pixels, labels)
