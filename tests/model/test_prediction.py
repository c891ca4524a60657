import numpy as np
import pytest
import torch
from PIL import Image

from bbrnet import InputError
from bbrnet.model.file_prediction import Options, predict_files
from bbrnet.model.prediction import predict
from tests.model.greys import beat, heart, save, version

FORMS = {
    "grey": lambda grey: grey,
    "rgb": lambda grey: np.stack([grey] * 3, axis=-1),
    "unit floats": lambda grey: grey / 255,
    "16-bit": lambda grey: grey.astype(np.uint16) * 257,
    "column-major": np.asfortranarray,
    "tensor in a graph": lambda grey: torch.tensor(grey / 255, requires_grad=True),
    "bfloat16 tensor": lambda grey: torch.tensor(grey).bfloat16(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("labels", [heart(), beat(), beat(1)], ids=["still", "clip", "clip of one"])
def test_an_array_in_any_form_gives_labels_of_its_shape(form, labels):
    assert np.array_equal(predict(version(), FORMS[form](80 * labels)), labels)


@pytest.mark.parametrize("mode", ["P", "LA", "CMYK", "YCbCr", "RGB", "F"])
def test_a_pillow_image_is_read_by_its_colours(mode):
    image = Image.fromarray(80 * heart())
    assert np.array_equal(predict(version(), image.quantize(3) if mode == "P" else image.convert(mode)), heart())


def test_frames_of_several_sizes_are_refused():
    with pytest.raises(InputError, match="one size"):
        predict(version(), [heart(), heart()[1:]])


def test_a_misspelt_kind_of_stack_is_refused(tmp_path):
    with pytest.raises(InputError, match="clips"):
        predict(version(), beat(), stacks="clip")
    with pytest.raises(InputError, match="clips"):
        predict_files(version(), save(tmp_path / "x.png", heart()), tmp_path / "out", Options(stacks="clip"))


def test_files_take_a_spacing_that_is_an_array(tmp_path):
    options = Options(spacing=np.array([0.5, 0.25]))
    [done] = predict_files(version(), save(tmp_path / "x.png", heart()), tmp_path / "out", options).files.values()
    assert done.frames.spacing == (0.5, 0.25)


def test_a_file_gives_labels_and_probabilities(tmp_path):
    prediction = predict(version(), str(save(tmp_path / "x.png", 80 * heart())), probabilities=True)
    assert np.array_equal(prediction.labels, heart())
    assert np.array_equal(prediction.probabilities.argmax(axis=0), heart())
    assert prediction.ejection() is None


def test_two_clips_give_a_biplane_volume():
    narrow, wide = (predict(version(), 80 * beat(), spacing=(2, x)) for x in (0.5, 1))
    assert narrow.ejection(wide).edv_ml == pytest.approx(2 * narrow.ejection().edv_ml, rel=0.01)


def test_noise_is_less_sure_and_unfamiliar():
    clean = predict(version(), 80 * heart())
    noise = predict(version(), np.random.default_rng(0).integers(0, 200, (48, 64)))
    assert clean.confidence > 0.99 > 0.95 > noise.confidence
    assert (clean.unfamiliar, noise.unfamiliar) == (False, True)


@pytest.mark.parametrize("array", [np.zeros(5), np.zeros((0, 5)), np.zeros((2, 1, 9, 9)), ["a.png", "b.png"]])
def test_what_is_not_an_image_is_refused(array):
    with pytest.raises(InputError, match="array"):
        predict(version(), array)


@pytest.mark.parametrize("spacing", [0.3, (0, 1), (1, float("nan"))])
def test_a_spacing_that_is_not_two_lengths_is_refused(spacing):
    with pytest.raises(InputError, match="spacing"):
        predict(version(), heart(), spacing=spacing)
