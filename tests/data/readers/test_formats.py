import struct
import zlib

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from bbrnet import InputError
from bbrnet.data.readers import clip as clip_module
from bbrnet.data.readers import find_images, open_image
from tests.data.builders import SHAPE, chambers, clip, cut_short, picture, problems, save

STILLS = ["a.png", "a.bmp", "a.tif", "a.nii", "a.nii.gz", "a.mhd", "a.mha", "a.nrrd"]
STACKS = ["a.nii", "a.nii.gz", "a.mhd", "a.mha", "a.nrrd", "a.avi"]


def read(path):
    return np.stack(list(open_image(path).frames()))


@pytest.mark.parametrize("name", STILLS)
@pytest.mark.parametrize("rename", [str.lower, str.upper])
def test_stills_come_out_upright(tmp_path, name, rename):
    path = save(tmp_path / name, picture()).rename(tmp_path / rename(name))
    assert np.array_equal(read(path), [picture()])
    assert open_image(path).spacing is None


@pytest.mark.parametrize("name", STACKS)
def test_stacks_come_out_upright_and_in_order(tmp_path, name):
    assert np.array_equal(read(save(tmp_path / name, clip(3))), clip(3))


def test_a_tiff_may_have_pages(tmp_path):
    first, *others = map(Image.fromarray, clip(3))
    assert np.array_equal(read(save(tmp_path / "a.tiff", first, save_all=True, append_images=others)), clip(3))


@pytest.mark.parametrize(("name", "codec", "pix_fmt"), [("a.avi", "mjpeg", "yuvj420p"), ("a.mp4", "mpeg4", "yuv420p")])
def test_lossy_video_keeps_its_grey_range_and_rate(tmp_path, name, codec, pix_fmt):
    frames = np.stack([np.full(SHAPE, grey, np.uint8) for grey in (0, 100, 255)])
    path = save(tmp_path / name, frames, codec=codec, pix_fmt=pix_fmt)
    assert np.abs(read(path).astype(int) - frames).max() <= 3
    assert open_image(path).frame_rate == 50


def test_a_video_in_an_unknown_codec_says_so(tmp_path):
    path = save(tmp_path / "a.avi", clip(3))
    path.write_bytes(path.read_bytes().replace(b"FFV1", b"ZZZ9"))
    with pytest.raises(InputError, match=r"a\.avi.*codec that is not known"):
        open_image(path)


def test_a_video_may_have_a_title_that_is_not_utf8(tmp_path):
    path = save(tmp_path / "a.avi", clip(3), metadata={"title": "Muller"})
    before, after = path.read_bytes().split(b"Muller")
    path.write_bytes(before + "Müller".encode("latin-1") + after)
    assert np.array_equal(read(path), clip(3))


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_a_picture_is_turned_as_a_viewer_turns_it(tmp_path, name):
    exif = Image.Exif()
    exif[274] = 6
    assert np.abs(read(save(tmp_path / name, np.rot90(chambers() * 80), exif=exif)) - chambers() * 80.0).mean() < 3


@pytest.mark.parametrize("name", ["a.nii.gz", "a.mhd", "a.nrrd"])
def test_spacing_is_given_as_rows_then_columns(tmp_path, name):
    assert open_image(save(tmp_path / name, clip(2), spacing=(0.308, 0.154))).spacing == (0.154, 0.308)


@pytest.mark.parametrize(
    ("index", "zooms"),
    [(np.s_[:, :, None], (3, 2, 9)), (np.s_[None], (9, 3, 2)), (np.s_[:, None, :, None], (3, 9, 2, 9))],
)
def test_an_extra_axis_of_length_one_changes_nothing(tmp_path, index, zooms):
    image = nibabel.Nifti1Image(picture().T[index], None)
    image.header.set_zooms(zooms)
    nibabel.save(image, tmp_path / "a.nii")
    opened = open_image(tmp_path / "a.nii")
    assert np.array_equal(read(opened.path), [picture()])
    assert opened.spacing == (2, 3)
    assert np.array_equal(opened.to_stored(read(opened.path)), picture().T[index])


def test_a_nifti_header_that_is_not_orthonormal_is_read(tmp_path):
    sheared = np.array([[0.5, 0.15, 0, 0], [0, 0.2, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(clip(2).T, sheared), tmp_path / "a.nii.gz")
    assert np.array_equal(read(tmp_path / "a.nii.gz"), clip(2))
    assert open_image(tmp_path / "a.nii.gz").spacing == (0.25, 0.5)


def test_nifti_units_scaling_and_byte_order_are_applied(tmp_path):
    image = nibabel.Nifti1Image(
        clip(2).T[:, :, None].astype(">i2") * 2 + 20, None, nibabel.Nifti1Header(endianness=">")
    )
    image.set_data_dtype(">i2")
    image.header.set_slope_inter(0.5, -10)
    image.header.set_zooms((300, 200, 1, 20))
    image.header.set_xyzt_units("micron", "msec")
    nibabel.save(image, tmp_path / "a.nii")
    opened = open_image(tmp_path / "a.nii")
    assert np.array_equal(read(opened.path), clip(2))
    assert (opened.spacing, opened.frame_rate, opened.timed) == ((0.2, 0.3), 50, True)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_colour_volumes_become_grey(tmp_path, name, dtype):
    sitk.WriteImage(sitk.GetImageFromArray(np.stack([clip(2)] * 3, -1).astype(dtype), True), tmp_path / name)
    assert np.array_equal(read(tmp_path / name), clip(2))


@pytest.mark.parametrize("held", [1 << 20, 0])
@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1), ("f8", 1 / 255), ("u2", 1), ("u2", 256), ("u2", 4095 / 255)])
def test_wider_types_give_the_same_greys_whether_held_or_streamed(tmp_path, monkeypatch, dtype, scale, held):
    monkeypatch.setattr(clip_module, "_HELD_BYTES", held)
    frames = np.stack([picture() // 4, picture()])
    assert np.array_equal(read(save(tmp_path / "a.nii", (frames * float(scale)).astype(dtype))), frames)


def test_signed_values_are_windowed_without_regard_to_an_outlier_or_nan(tmp_path):
    values = picture() * np.float32(8) - 1000
    values[-1, -2:] = np.nan, 30_000
    assert np.abs(read(save(tmp_path / "a.nii", values))[0, :-1] - picture()[:-1].astype(int)).max() <= 2


def test_a_mask_on_a_flipped_grid_is_refused(tmp_path):
    for part, pixels, sign in (("images", clip(2), 1), ("masks", clip(2) // 255, -1)):
        (tmp_path / part).mkdir()
        nibabel.save(
            nibabel.Nifti1Image(pixels.T, nibabel.affines.from_matvec(np.diag([sign, 1, 1]), [5, 5, 5]) * 1.0),
            tmp_path / part / "a.nii",
        )
    assert "orientation LAS, but its image a.nii in RAS" in problems(tmp_path)


@pytest.mark.parametrize("name", [*STACKS, "a.mp4", "a.png", "a.jpg", "a.tif", "a.bmp"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    options = {"codec": "mpeg4", "pix_fmt": "yuv420p"} if name == "a.mp4" else {}
    path = save(tmp_path / name, clip(9) if name in [*STACKS, "a.mp4"] else picture(), **options)
    cut_short(path.with_suffix(".raw") if name == "a.mhd" else path)
    with pytest.raises(InputError, match=r"a\.\w.*cut short"):
        read(path)


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ((30_000, 9, 9), "8192"),
        ((9, 9, 30_000), "20000"),
        ((8000, 8000, 900), "4096"),
        ((2000, 2000, 500), "cut short"),
    ],
)
@pytest.mark.parametrize("name", ["a.nii", "a.mha"])
def test_a_header_that_claims_too_much_is_refused_on_opening(tmp_path, name, sizes, cause):
    data = save(tmp_path / name, clip(2)).read_bytes()
    true = (56, 40, 2)
    spell = (lambda s: struct.pack("<3h", *s)) if name == "a.nii" else (lambda s: b"%d %d %d" % s)
    (tmp_path / name).write_bytes(data.replace(spell(true), spell(sizes), 1))
    with pytest.raises(InputError, match=cause):
        open_image(tmp_path / name)


@pytest.mark.parametrize("side", [9000, 200_000])
def test_a_png_that_claims_too_much_is_refused_on_opening(tmp_path, side):
    data = save(tmp_path / "a.png", picture()).read_bytes()
    chunk = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "a.png").write_bytes(data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:])
    with pytest.raises(InputError, match="8192"):
        open_image(tmp_path / "a.png")


def test_a_playlist_named_like_a_video_is_not_followed(tmp_path):
    save(tmp_path / "other.avi", clip(2))
    (tmp_path / "a.avi").write_text("ffconcat version 1.0\nfile other.avi\n")
    with pytest.raises(InputError, match="not of this format"):
        open_image(tmp_path / "a.avi")


def test_links_are_followed_but_not_in_a_circle(tmp_path):
    save(tmp_path / "real/a.png", picture())
    (tmp_path / "real/loop").symlink_to(tmp_path / "real")
    (tmp_path / "link").symlink_to(tmp_path / "real")
    assert find_images(tmp_path) == [tmp_path / "link/a.png", tmp_path / "real/a.png"]


@pytest.mark.parametrize("name", ["a.mha", "a.nrrd"])
def test_a_header_line_that_would_overrun_itks_buffer_is_refused(tmp_path, name):
    path = save(tmp_path / name, clip(2))
    path.write_bytes(path.read_bytes().replace(b"56 40", b"9" * 5000 + b" 40", 1))
    with pytest.raises(InputError, match="header line"):
        open_image(path)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
@pytest.mark.parametrize(("origin", "spacing"), [(0, None), (-90, (1, 1))])
def test_one_millimetre_counts_only_in_a_volume_that_is_placed_in_a_scanner(tmp_path, name, origin, spacing):
    image = sitk.GetImageFromArray(clip(3))
    image.SetOrigin((origin, 0, 0))
    sitk.WriteImage(image, tmp_path / name)
    assert open_image(tmp_path / name).spacing == spacing


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
@pytest.mark.parametrize("orientation", ["LPS", "RAS"])
def test_a_reoriented_mask_is_refused_also_where_its_image_lies_at_the_origin(tmp_path, name, orientation):
    mask = sitk.DICOMOrient(sitk.GetImageFromArray(clip(2) // 255), orientation)
    for part, image in (("images", sitk.GetImageFromArray(clip(2))), ("masks", mask)):
        (tmp_path / part).mkdir()
        sitk.WriteImage(image, tmp_path / part / name)
    assert ("orientation RAS" in problems(tmp_path)) == (orientation == "RAS")


def test_a_mask_saved_with_no_geometry_lies_on_its_images_voxels(tmp_path):
    image = sitk.GetImageFromArray(clip(2))
    image.SetOrigin((5, 5, 5))
    (tmp_path / "images").mkdir()
    sitk.WriteImage(image, tmp_path / "images/a.nii")
    save(tmp_path / "masks/a.nii", clip(2) // 255)
    assert not problems(tmp_path)


@pytest.mark.parametrize(("low", "high"), [(-0.18, 1.1), (0, 5.5), (-0.45, 0.55), (-0.3, 9)])
def test_small_floats_that_are_not_quite_from_0_to_1_keep_their_contrast(tmp_path, low, high):
    values = (low + picture() / 255 * (high - low)).astype(np.float32)
    [grey] = read(save(tmp_path / "a.nii", values))
    assert np.ptp(grey) == 255
    assert np.corrcoef(grey.ravel(), values.ravel())[0, 1] > 0.98


def test_a_dim_frame_of_whole_grey_values_stays_dim_when_saved_as_floats(tmp_path):
    dim = picture() // 10
    [grey] = read(save(tmp_path / "a.nii", dim.astype(np.float32)))
    assert np.array_equal(grey, dim)
