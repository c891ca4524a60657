import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom import examples, uid
from pydicom.data import get_testdata_file
from pydicom.pixels import apply_color_lut, get_decoder

from bbrnet import InputError, Site
from bbrnet.data.readers import file_kind, open_image
from bbrnet.data.readers.dicom import Dicom
from tests.data.builders import blob, chambers, clip, cut_short, drawn_on, picture, problems, samples, save
from tests.data.dicom_builders import (
    ATRIUM,
    LESION,
    VENTRICLE,
    region,
    segmentation,
    series_segmentation,
    store,
    ultrasound,
)


def read(path):
    return np.stack(list(open_image(path).frames()))


def sample_file(name):
    return get_testdata_file(name, download=False)


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLSLossless]
)
def test_a_cine_with_no_extension_is_read_in_any_lossless_encoding(tmp_path, syntax):
    data = ultrasound(clip(3))
    if syntax.is_compressed:
        data.compress(syntax)
    data.file_meta.TransferSyntaxUID = syntax
    path = store(tmp_path / "1.2.840.5", data)
    assert file_kind(path) == "dicom"
    assert np.array_equal(read(path), clip(3))
    assert (open_image(path).spacing, open_image(path).frame_rate) == ((0.2, 0.3), 50)


def test_a_file_with_no_preamble_is_read(tmp_path):
    data = ultrasound(picture())
    del data.file_meta
    data.save_as(tmp_path / "a.dcm", implicit_vr=True)
    assert np.array_equal(read(tmp_path / "a.dcm"), [picture()])


def test_monochrome_1_is_inverted(tmp_path):
    path = store(tmp_path / "a.dcm", ultrasound(255 - picture(), photometric="MONOCHROME1"))
    assert np.array_equal(read(path), [picture()])


def test_what_lies_outside_the_picture_region_is_blanked(tmp_path):
    path = store(tmp_path / "a.dcm", ultrasound(picture(), regions=[region(0, 30, 55, 39, 4), region(4, 8, 49, 29)]))
    assert np.array_equal(read(path)[0], np.pad(picture()[8:30, 4:50], ((8, 10), (4, 6))))


def test_a_real_cine_has_its_regions_spacing_and_is_converted_from_ybr_once():
    opened = open_image(sample_file("color3d_jpeg_baseline.dcm"))
    assert (opened.count, opened.spacing) == (120, pytest.approx((0.5105, 0.5105), abs=1e-4))
    expected = Image.fromarray(pydicom.pixels.pixel_array(opened.path, index=0)).convert("L")
    assert np.abs(next(opened.frames()) - np.asarray(expected, int))[31:415, 84:596].mean() < 0.5


def test_a_stale_region_gives_no_millimetres_and_a_palette_gives_its_colours():
    opened, data = open_image(examples.get_path("palette_color")), examples.palette_color
    frame, colours = next(opened.frames()), apply_color_lut(data.pixel_array, data) >> 8
    assert opened.spacing is None
    assert not frame[:60].any()
    assert np.array_equal(frame[60:], np.asarray(Image.fromarray(colours.astype(np.uint8)).convert("L"))[60:])


def test_lossless_jpeg_equals_gdcms_decoding():
    path = sample_file("JPGLosslessP14SV1_1s_1f_8b.dcm")
    assert np.array_equal(
        read(path)[:, 38:759, 14:1011], sitk.GetArrayFromImage(sitk.ReadImage(path))[:, 38:759, 14:1011]
    )


@pytest.mark.parametrize("compressed", [False, True])
def test_a_cine_that_is_cut_short_is_refused(tmp_path, compressed):
    data = ultrasound(clip(6))
    if compressed:
        data.compress(uid.RLELossless)
    cut_short(store(tmp_path / "a.dcm", data))
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path / "a.dcm")


def test_a_header_that_claims_too_many_frames_is_refused_on_opening(tmp_path):
    data = ultrasound(clip(2))
    data.NumberOfFrames = 10**9
    with pytest.raises(InputError, match="limit is 20000"):
        open_image(store(tmp_path / "a.dcm", data))


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("folders", [("images", "masks"), (".", "."), ("study/us", "study/seg")])
def test_segmentations_find_their_images_and_name_their_structures(tmp_path, kind, folders):
    for number, order in enumerate([(VENTRICLE, ATRIUM), (ATRIUM, VENTRICLE)]):
        image = ultrasound(picture(number), f"MRN-{number}")
        store(tmp_path / folders[0] / f"IM{number}", image)
        store(tmp_path / folders[1] / f"SEG{1 - number}", segmentation(image, chambers(2), order, kind))
    first, second = (sample.labels(("left_ventricle", "left_atrium")) for sample in samples(tmp_path))
    assert np.array_equal(first, chambers(2))
    assert np.array_equal(second, np.array([0, 2, 1])[chambers(2)])


def test_a_cine_takes_one_segmentation_for_each_drawn_frame(tmp_path):
    image = ultrasound(clip(5))
    store(tmp_path / "cine.dcm", image)
    for frame in (2, 3):
        store(tmp_path / f"{frame}.dcm", segmentation(image, blob(), [LESION], frame=frame))
    found = samples(tmp_path, labels=["lesion=mass"])
    assert np.array_equal([sample.image for sample in found], clip(5)[1:3])
    assert (found[0].structures, found[0].mask.sum()) == (("mass",), 240)


def test_a_segment_is_never_renamed_to_another_chamber_by_its_number(tmp_path):
    image = ultrasound(picture())
    store(tmp_path / "a.dcm", image)
    store(tmp_path / "seg.dcm", segmentation(image, blob(), [ATRIUM]))
    (tmp_path / "site.toml").write_text("[labels]\nleft_ventricle = 1")
    assert "has the segment left_atrium" in problems(tmp_path)


@pytest.mark.parametrize("mask", ["masks/{}.nii.gz", "masks/{}.seg.nrrd"])
def test_cases_are_grouped_by_a_hash_and_keep_no_header_field(tmp_path, mask):
    for number, patient in enumerate(["MRN-1", "MRN-1", "MRN-2"]):
        store(tmp_path / f"images/{number}.dcm", ultrasound(clip(4, number), patient))
        save(tmp_path / mask.format(number), drawn_on(4, [1, 2], blob()))
    frames = [sample.frame for sample in samples(tmp_path)]
    assert [frame.index for frame in frames] == [1, 2] * 3
    assert frames[0].patient == frames[2].patient != frames[4].patient
    assert not any(word in repr((frames, Site.open(tmp_path).cases)) for word in ("MRN", "Doe"))


def test_a_site_says_when_names_could_not_be_blanked(tmp_path):
    store(tmp_path / "a.dcm", ultrasound(picture(), regions=[]))
    save(tmp_path / "a.nrrd", blob())
    assert "burnt in may remain" in Site.open(tmp_path).notes[0]


@pytest.mark.parametrize(("down", "refused"), [(1, False), (-1, True)])
def test_a_mask_that_a_converter_stored_upside_down_is_refused(tmp_path, down, refused):
    store(tmp_path / "a.dcm", ultrasound(picture()))
    mask = sitk.GetImageFromArray(blob()[None, ::down])
    mask.SetOrigin((0, 39, 0))
    mask.SetDirection((1, 0, 0, 0, down, 0, 0, 0, 1))
    sitk.WriteImage(mask, tmp_path / "a_mask.nii.gz")
    assert ("orientation LAS" in problems(tmp_path)) == refused


def test_a_label_map_of_a_lossy_image_is_not_taken_for_a_jpeg(tmp_path):
    image = ultrasound(picture())
    image.LossyImageCompression, image.LossyImageCompressionRatio = "01", 10
    store(tmp_path / "a.dcm", image)
    store(tmp_path / "seg.dcm", segmentation(image, chambers(2), [VENTRICLE, ATRIUM], "LABELMAP"))
    assert np.array_equal(samples(tmp_path)[0].mask, chambers(2))


def test_a_segmentation_of_a_series_is_decoded_once_for_all_its_slices(tmp_path, monkeypatch):
    slices = [pydicom.dcmread(sample_file("CT_small.dcm")) for _ in range(12)]
    masks = np.zeros((12, 128, 128), np.uint8)
    for place, image in enumerate(slices):
        image.SOPInstanceUID, image.ImagePositionPatient = uid.generate_uid(), [0, 0, place]
        store(tmp_path / f"{place:02d}.dcm", image)
        masks[place, :place, :10] = 1
    store(tmp_path / "seg.dcm", series_segmentation(slices, masks, [LESION]))
    decoded, readings = [], Dicom.readings
    monkeypatch.setattr(Dicom, "readings", lambda mask: decoded.append(mask.path) or readings(mask))
    assert np.array_equal([sample.mask for sample in Site.open(tmp_path).scored("all")], masks)
    assert len(decoded) == 1
    store(tmp_path / "seg.dcm", series_segmentation(slices, masks[::-1], [LESION]))
    assert np.array_equal([sample.mask for sample in Site.open(tmp_path).scored("all")], masks[::-1])


def test_lossy_jpeg_of_12_bits_names_the_decoder_that_it_needs(monkeypatch):
    decoder = get_decoder(uid.JPEGExtended12Bit)
    monkeypatch.setattr(decoder, "_available", {"pillow": decoder._available["pillow"]})
    with pytest.raises(InputError, match=r"is compressed as JPEG Extended.*install pylibjpeg"):
        read(sample_file("JPGExtended.dcm"))
