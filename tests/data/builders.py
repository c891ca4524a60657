"""Small files and sites, written with the formats' own libraries."""

import json

import numpy as np
from PIL import Image

from bbrnet import Site

SHAPE = (40, 56)
HEART = {"left_ventricle": 1, "myocardium": 2, "left_atrium": 3}


def picture(seed=0):
    """Noise with a bright corner at the top left, so that any turn or flip shows."""
    image = np.random.default_rng(seed).integers(0, 200, SHAPE, np.uint8)
    image[:6, :12] = 255
    return image


def blob(value=1):
    """240 pixels, off centre."""
    mask = np.zeros(SHAPE, np.uint8)
    mask[8:20, 10:30] = value
    return mask


def chambers(count=3):
    """Structure n has 60 * n pixels."""
    mask = np.zeros(SHAPE, np.uint8)
    for value in range(1, count + 1):
        mask[8 * value - 6 : 8 * value, 4 : 4 + 10 * value] = value
    return mask


def clip(count, seed=0):
    return np.stack([picture(1000 * seed + place) for place in range(count)])


def drawn_on(count, places, mask):
    masks = np.zeros((count, *mask.shape), mask.dtype)
    masks[list(places)] = mask
    return masks


def save(path, pixels, spacing=None, **options):
    """Write upright pixels in the format that the name asks for. `spacing` is (x, y)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    name = path.name.lower()
    if name.endswith((".nii", ".nii.gz")):
        import nibabel

        nibabel.save(nibabel.Nifti1Image(pixels.T, np.diag([*(spacing or (1, 1)), 1, 1])), path)
    elif name.endswith((".mhd", ".mha", ".nrrd")):
        import SimpleITK as sitk

        image = sitk.GetImageFromArray(pixels)
        image.SetSpacing([*(spacing or (1, 1)), 1][: pixels.ndim])
        sitk.WriteImage(image, path, **options)
    elif name.endswith((".avi", ".mp4")):
        _save_video(path, pixels, **options)
    else:
        (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def _save_video(path, frames, codec="ffv1", pix_fmt="gray", metadata=()):
    import av

    with av.open(path, "w") as container:
        container.metadata.update(metadata)
        stream = container.add_stream(codec, rate=50)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames.shape[1:], pix_fmt
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])


def write_site(folder, labels=HEART, mask=None, names="abcd"):
    """Our own layout, with the same mask for every case."""
    for seed, name in enumerate(names):
        save(folder / "images" / f"{name}.png", picture(seed))
        save(folder / "masks" / f"{name}.png", chambers() if mask is None else mask)
    if labels:
        lines = (f"{json.dumps(name)} = {json.dumps(value)}\n" for name, value in labels.items())
        (folder / "site.toml").write_text("[labels]\n" + "".join(lines))
    return folder


def samples(folder, **options):
    """Every frame at its own size, which is what the tests' files have."""
    return Site.open(folder, **options).prepare(SHAPE).samples


def problems(folder, **options):
    return "\n".join(map(str, Site.open(folder, **options).inspect().problems))
