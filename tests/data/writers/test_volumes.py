import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from bbrnet.data.readers import open_image
from bbrnet.data.writers import Maker, write_labels

SIZES = [(9, 7), (9, 7, 1), (9, 7, 5), (9, 1, 7), (9, 7, 1, 5), (9, 7, 3, 2)]


def label(source, base):
    """Write the labels that are each voxel's own value over 80."""
    clip = open_image(source)
    with write_labels(clip, base, Maker(("a", "b"), 1)) as write:
        for frame in clip.frames():
            write(frame // 80)


def voxels(size):
    return np.random.default_rng(0).integers(0, 3, size, np.uint8)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("kind", "suffix"), [(nibabel.Nifti1Image, ".nii.gz"), (nibabel.Nifti2Image, ".nii")])
def test_nifti_labels_lie_on_their_voxels_under_a_sheared_header(tmp_path, size, kind, suffix):
    affine = np.array([[-0.3, 0.1, 0, 5], [0, 0.7, 0.2, -9], [0.05, 0, 2, 3], [0, 0, 0, 1]])
    image = kind(voxels(size) * 80.0 + 20, affine, dtype=np.int16)
    image.set_qform(np.diag([0.3, 0.7, 2, 1]), 1)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a private remark"))
    nibabel.save(image, tmp_path / f"in{suffix}")
    label(tmp_path / f"in{suffix}", tmp_path / "out")
    source, labels = (nibabel.load(tmp_path / f"{name}{suffix}") for name in ("in", "out"))
    assert np.array_equal(labels.dataobj, voxels(size))
    assert np.array_equal(labels.get_sform(), source.get_sform())
    assert np.array_equal(labels.get_qform(), source.get_qform())
    assert (labels.get_data_dtype(), len(labels.header.extensions)) == (np.uint8, 0)


def test_cardiacnet_labels_are_turned_back(tmp_path):
    (tmp_path / "PAH").mkdir()
    nibabel.save(nibabel.Nifti1Image(80 * voxels((9, 7, 5)), np.eye(4)), tmp_path / "PAH/001_image.nii")
    label(tmp_path / "PAH/001_image.nii", tmp_path / "out")
    assert np.array_equal(nibabel.load(tmp_path / "out.nii").dataobj, voxels((9, 7, 5)))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("suffix", [".mhd", ".mha", ".nrrd"])
def test_itk_labels_share_their_images_grid(tmp_path, size, suffix):
    image = sitk.GetImageFromArray(80 * voxels(size).T, isVector=False)
    image.SetSpacing((0.3, 0.15, 2, 1)[: len(size)])
    image.SetOrigin((4, -5, 6, 0)[: len(size)])
    if len(size) == 3:
        image.SetDirection(Rotation.random(random_state=1).as_matrix().ravel())
    sitk.WriteImage(image, tmp_path / f"in{suffix}")
    label(tmp_path / f"in{suffix}", tmp_path / "out")
    labels = sitk.ReadImage(tmp_path / f"out{suffix}")
    assert np.array_equal(sitk.GetArrayFromImage(labels), voxels(size).T)
    assert labels.IsSameImageGeometryAs(image)


@pytest.mark.parametrize("name", ["out/EF 50%.v2", "out/a%20b", "out/LIST1", "top 5%/x"])
def test_metaimage_labels_are_one_file_where_their_path_would_be_misread(tmp_path, name):
    sitk.WriteImage(sitk.GetImageFromArray(80 * voxels((5, 7, 9))), tmp_path / "in.mhd")
    (tmp_path / name).parent.mkdir()
    label(tmp_path / "in.mhd", tmp_path / name)
    [written] = (tmp_path / name).parent.iterdir()
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(written)), voxels((5, 7, 9)))


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_labels_hold_none_of_their_images_text(tmp_path, kind):
    image = kind(80 * voxels((9, 7)), np.eye(4))
    for field in {"descrip", "aux_file", "intent_name", "db_name", "data_type", "unused_str"} & set(image.header):
        image.header[field] = b"Doe^Jane"
    nibabel.save(image, tmp_path / "in.nii")
    label(tmp_path / "in.nii", tmp_path / "out")
    assert b"Doe" not in (tmp_path / "out.nii").read_bytes()
