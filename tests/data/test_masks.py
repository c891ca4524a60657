import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import sampled_from
from PIL import Image

from bbrnet import InputError, Site
from bbrnet.data.frames import IGNORE
from bbrnet.data.legend import Legend
from bbrnet.data.masks import number_mask
from tests.data.builders import HEART, blob, chambers, picture, problems, samples, save, write_site

RED, COLOURS = (255, 0, 0), np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255)], np.uint8)


def palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.asarray(colours, np.uint8).tobytes())
    return image


def channels(*planes):
    return np.dstack([np.broadcast_to(plane, blob().shape) for plane in planes]).astype(np.uint8)


TWO_VALUED = {
    "0/1": blob(),
    "0/255": blob(255),
    "16-bit": blob().astype(np.uint16) * 65535,
    "1-bit": blob() > 0,
    "palette": palette(blob(), [(0, 0, 0), RED]),
    "palette with white first": palette(1 - blob(), [(255, 255, 255), (0, 0, 0)]),
    "grey RGB": channels(*[blob(255)] * 3),
    "opaque RGBA": channels(*[blob(255)] * 3, 255),
    "transparent background": channels(255, 255, 255, blob(255)),
    "alpha alone": channels(0, 0, 0, blob(255)),
    "grey and alpha": channels(blob(255), 255),
}
MANY_VALUED = {
    "palette": (palette(chambers(), COLOURS), HEART),
    "palette of greys": (palette(chambers(), [(v, v, v) for v in (0, 85, 170, 255)]), HEART),
    "reordered palette": (palette(3 - chambers(), [(v, v, v) for v in (3, 2, 1, 0)]), HEART),
    "grey RGB": (channels(*[chambers()] * 3), HEART),
    "RGBA": (channels(*[chambers()] * 3, 255), HEART),
    "16-bit": (chambers().astype(np.uint16) * 1000, {"a": 1000, "b": 2000, "c": 3000}),
    "colours": (COLOURS[chambers()], {"a": "#ff0000", "b": "#00FF00", "c": "#0000ff"}),
    "palette by colour": (palette(chambers(), COLOURS), {"a": "#ff0000", "b": "#00FF00", "c": "#0000ff"}),
}


@pytest.mark.parametrize("labels", [{"lesion": 1}, {"lesion": 255}, None])
@pytest.mark.parametrize("form", TWO_VALUED)
def test_a_two_valued_mask_reads_the_same_however_it_is_saved(tmp_path, form, labels):
    assert np.array_equal(samples(write_site(tmp_path, labels, TWO_VALUED[form], "a"))[0].mask, blob())


@pytest.mark.parametrize("background", [(68, 1, 84), (255, 255, 255)])
def test_a_normal_scans_palette_mask_is_empty_whatever_the_backgrounds_colour(tmp_path, background):
    write_site(tmp_path, None, palette(blob(), [background, RED]), "ab")
    save(tmp_path / "masks/b.png", palette(blob(0), [background, RED]))
    assert Site.open(tmp_path).inspect().pixels == {"foreground": 240}


def test_masks_that_are_black_on_white_are_pointed_out_with_a_remedy_that_works(tmp_path):
    write_site(tmp_path, None, 255 - blob(255), "a")
    assert "give --label background=255 --label foreground=0" in Site.open(tmp_path).inspect().notes[-1]
    assert np.array_equal(samples(tmp_path, labels=["background=255", "foreground=0"])[0].mask, blob())


@pytest.mark.parametrize("form", MANY_VALUED)
def test_a_mask_of_several_structures_reads_the_same_however_it_is_saved(tmp_path, form):
    mask, labels = MANY_VALUED[form]
    assert np.array_equal(samples(write_site(tmp_path, labels, mask, "a"))[0].mask, chambers())


@pytest.mark.parametrize("name", ["a.tif", "a.nii.gz"])
def test_floats_a_hair_off_whole_numbers_are_rounded(tmp_path, name):
    (write_site(tmp_path, names="a") / "masks/a.png").unlink()
    save(tmp_path / "masks" / name, (chambers() + (picture() / 255 - 0.5) * 1e-3).astype(np.float32))
    assert np.array_equal(samples(tmp_path)[0].mask, chambers())


def rings(side):
    """A cavity, its wall, and a chamber below, as in an apical view."""
    y, x = np.mgrid[:side, :side] / side
    reach = np.hypot((y - 0.4) / 1.6, x - 0.5)
    return np.select([reach < 0.13, reach < 0.19, np.hypot(y - 0.8, x - 0.5) < 0.13], [1, 2, 3]).astype(np.uint8)


def site_with(folder, labels, name, mask, **options):
    (write_site(folder, labels, names="a") / "masks/a.png").unlink()
    save(folder / "images/a.png", Image.fromarray(picture()).resize((200, 200)))
    save(folder / "masks" / name, mask, **options)
    return Site.open(folder)


def assert_is_the_cavity(site, least=0.97):
    found, truth = next(site.scored("all")).mask, rings(200) == 1
    assert set(np.unique(found)) == {0, 1}
    assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) > least


@pytest.mark.parametrize("labels", [{"lesion": 1}, {"lesion": 255}, None])
@pytest.mark.parametrize("side", [50, 170, 400])
@pytest.mark.parametrize("method", [Image.BILINEAR, Image.LANCZOS, Image.BOX])
def test_a_two_valued_mask_that_was_resized_smoothly_is_cut_at_half(tmp_path, labels, side, method):
    mask = Image.fromarray((rings(side) == 1).astype(np.uint8) * 255).resize((200, 200), method)
    assert_is_the_cavity(site_with(tmp_path, labels, "a.png", mask), 0.95)


@pytest.mark.parametrize("quality", [30, 75, 95])
@pytest.mark.parametrize(("colour", "labels"), [(255, {"x": 1}), (255, None), (RED, {"x": "#ff0000"}), (RED, None)])
def test_a_two_valued_jpeg_mask_is_cut_at_half(tmp_path, quality, colour, labels):
    mask = np.multiply.outer(rings(200) == 1, colour).astype(np.uint8)
    assert_is_the_cavity(site_with(tmp_path, labels, "a.jpg", mask, quality=quality), 0.99)


def test_a_two_valued_mask_of_blurred_floats_is_cut_at_half(tmp_path):
    mask = Image.fromarray((rings(150) == 1).astype(np.float32)).resize((200, 200), Image.BICUBIC)
    assert_is_the_cavity(site_with(tmp_path, {"lesion": 1}, "a.tif", mask))


@pytest.mark.parametrize("side", [100, 170, 400])
@pytest.mark.parametrize(("step", "dtype"), [(1, np.uint8), (85, np.uint8), (1, np.float32)])
def test_several_structures_resized_smoothly_are_refused_even_if_every_value_has_a_name(tmp_path, side, step, dtype):
    mask = Image.fromarray(rings(side).astype(dtype) * step).resize((200, 200), Image.BILINEAR)
    with pytest.raises(InputError, match=r"a\.tif.*resized smoothly"):
        site_with(tmp_path, {name: step * value for name, value in HEART.items()}, "a.tif", mask).prepare((32, 32))


@pytest.mark.parametrize(("step", "labels"), [(1, HEART), (85, {"a": 85, "b": 170, "c": 255}), (85, None)])
def test_several_structures_saved_as_jpeg_are_refused(tmp_path, step, labels):
    with pytest.raises(InputError, match=r"a\.jpg.*JPEG"):
        site_with(tmp_path, labels, "a.jpg", rings(200) * step).prepare((32, 32))


def test_a_real_thin_wall_is_not_taken_for_smoothing(tmp_path):
    reach = np.hypot(*(np.mgrid[:200, :200] - 100))
    mask = np.select([reach < 50, reach < 52], [2, 1]).astype(np.uint8)
    assert np.array_equal(next(site_with(tmp_path, {"wall": 1, "lumen": 2}, "a.png", mask).scored("all")).mask, mask)


@pytest.mark.parametrize(
    ("labels", "clean", "value"), [(HEART, chambers(), 7), ({"x": 1}, blob(), 2), ({"x": 255}, blob(255), 128)]
)
@pytest.mark.parametrize("side", [1, 8])
def test_a_value_with_no_name_is_refused_with_the_value_and_a_file(tmp_path, labels, clean, value, side):
    mask = clean.copy()
    mask[30 : 30 + side, 45 : 45 + side] = value
    save(write_site(tmp_path, labels, clean) / "masks/c.png", mask)
    with pytest.raises(InputError, match=rf"c\.png: has the value {value},"):
        samples(tmp_path)


def test_several_values_need_names_which_labels_can_give(tmp_path):
    assert "has several values (1, 2, 3)" in problems(write_site(tmp_path, None))
    sample = samples(tmp_path, labels=["wall=2,3", "ignore=1"])[0]
    assert sample.structures == ("wall",)
    assert np.array_equal(sample.mask, np.array([0, IGNORE, 1, 1])[chambers()])


@given(arrays(np.int16, (5, 7), elements=sampled_from([0, 4, 9, 300])))
def test_numbering_equals_a_plain_lookup(plane):
    numbered = number_mask((plane,), Legend({9: "a", 4: "b", 300: "a"}))
    expected = np.select([plane == 4, plane > 4], [2, 1])
    assert np.array_equal(numbered.mask, expected)
    assert np.array_equal(numbered.pixels, np.bincount(expected.ravel(), minlength=256))


def test_a_dim_colour_is_not_lost_from_a_jpeg_of_several(tmp_path):
    mask = np.array([(0, 0, 0), (255, 255, 0), (0, 0, 0), (0, 0, 255)], np.uint8)[rings(200)]
    with pytest.raises(InputError, match="JPEG"):
        site_with(tmp_path, {"a": "#ffff00", "b": "#0000ff"}, "a.jpg", mask).prepare((32, 32))


def test_rims_in_a_few_slices_pass_and_site_toml_can_vouch_for_the_rest(tmp_path):
    rimmed = np.asarray(Image.fromarray(rings(100)).resize((200, 200), Image.BILINEAR))
    for name, masks in {"few": [rings(200), rimmed, rings(200)], "all": [rimmed] * 3}.items():
        save(tmp_path / f"images/{name}.nii", np.zeros((3, 200, 200), np.uint8))
        save(tmp_path / f"masks/{name}.nii", np.stack(masks))
    assert [problem.file[-7:] for problem in Site.open(tmp_path, labels=HEART).inspect().problems] == ["all.nii"]
    (tmp_path / "site.toml").write_text("thin_structures = true")
    assert not problems(tmp_path, labels=HEART)


@pytest.mark.parametrize("labels", [None, {"left_ventricle": 1}])
def test_structures_beside_an_unnamed_255_are_not_taken_for_its_blur(tmp_path, labels):
    mask = rings(200)
    mask[:, :30] = 255
    with pytest.raises(InputError, match=r"a\.png: has .*2, 3, 255"):
        site_with(tmp_path, labels, "a.png", mask).prepare((32, 32))


@pytest.mark.parametrize("quality", [30, 75, 95])
def test_a_two_valued_jpeg_that_was_saved_again_as_png_is_cut_at_half(tmp_path, quality):
    once = save(tmp_path / "once.jpg", (rings(200) == 1).astype(np.uint8) * 255, quality=quality)
    with Image.open(once) as mask:
        assert_is_the_cavity(site_with(tmp_path / "site", None, "a.png", mask), 0.99)


@pytest.mark.parametrize(("value", "mask"), [(2, blob(1)), ("#ff0000", palette(blob(1), [(0, 0, 0), (0, 255, 0)]))])
def test_an_unnamed_1_is_not_taken_for_a_lone_structure_of_another_value(tmp_path, value, mask):
    assert "has the value 1, which" in problems(write_site(tmp_path, {"malignant": value}, mask, "a"))


def test_a_field_of_ones_is_background_where_masks_are_black_on_white(tmp_path):
    write_site(tmp_path, None, 1 - blob(), "a")
    assert np.array_equal(samples(tmp_path, labels=["background=255", "foreground=0"])[0].mask, blob())


@pytest.mark.parametrize("labels", [None, {"lesion": 1}])
def test_a_mask_of_0_and_1_saved_as_jpeg_is_refused(tmp_path, labels):
    with pytest.raises(InputError, match=r"a\.jpg.*JPEG.*as faint as 1"):
        site_with(tmp_path, labels, "a.jpg", (rings(200) == 1).astype(np.uint8)).prepare((32, 32))


def test_a_negative_value_is_refused_until_it_is_named(tmp_path):
    save(tmp_path / "images/a.png", picture())
    save(tmp_path / "masks/a.nii", blob().astype(np.int16) - 1)
    assert "has the negative value -1" in problems(tmp_path)
    assert np.array_equal(samples(tmp_path, labels=["background=-1", "lesion=0"])[0].mask, blob())
