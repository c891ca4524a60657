"""Echo-like phantoms from two scanners, so that the demo and the tests need no download."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from bbrnet.data.frames import Pixels

_VENTRICLE, _MYOCARDIUM, _ATRIUM, _RIGHT_HEART, _RIGHT_WALL = 1, 2, 3, 4, 5
_DEPTH_MM = 150


@dataclass(frozen=True)
class _Scanner:
    labels: dict[str, int]
    """The tissues that this site draws. Its masks number them from 1."""
    echoes: tuple[float, ...]
    """Brightness of the surroundings, then of each tissue."""
    zoom: float
    apex_down: bool
    half_angle: float
    grain: float
    speckle: float


_SCANNERS = {
    "a": _Scanner(
        labels={"left_ventricle": _VENTRICLE, "myocardium": _MYOCARDIUM, "left_atrium": _ATRIUM},
        echoes=(0.30, 0.05, 0.62, 0.07, 0.06, 0.52),
        zoom=1.0,
        apex_down=False,
        half_angle=0.68,
        grain=0.005,
        speckle=0.55,
    ),
    # Set up as in children's clinics, apex down, and with more gain, more depth and coarser speckle.
    "b": _Scanner(
        labels={"left_ventricle": _VENTRICLE, "left_atrium": _ATRIUM},
        echoes=(0.52, 0.2, 0.74, 0.22, 0.2, 0.7),
        zoom=0.85,
        apex_down=True,
        half_angle=0.78,
        grain=0.009,
        speckle=0.6,
    ),
}


def write_site(
    folder: Path | str, scanner: Literal["a", "b"], *, patients: int = 40, size: int = 128, seed: int = 0
) -> Path:
    """Write a site with four frames a patient: two views, at end-diastole and end-systole."""
    folder, machine = Path(folder), _SCANNERS[scanner]
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    spacing = f"{_DEPTH_MM / machine.zoom / size:.4f}"
    rows = ["case,patient,split,view,phase,spacing_x_mm,spacing_y_mm"]
    for number in range(patients):
        random = np.random.default_rng([seed, ord(scanner), number])
        patient, heart = f"{scanner}{number + 1:03}", random.uniform(-1, 1, 7)
        split = {1: "val", 2: "test"}.get(number % 5, "train")
        for view, phase in product(("2CH", "4CH"), ("ED", "ES")):
            case = f"{patient}_{view}_{phase}"
            image, mask = _scan(_anatomy(heart, view, phase, machine.zoom, size), machine, random)
            Image.fromarray(image).save(folder / "images" / f"{case}.png", compress_level=1)
            Image.fromarray(mask).save(folder / "masks" / f"{case}.png")
            rows.append(",".join((case, patient, split, view, phase, spacing, spacing)))
    labels = ["[labels]", *(f"{name} = {value}" for value, name in enumerate(machine.labels, 1))]
    (folder / "site.toml").write_text("\n".join(labels) + "\n")
    (folder / "cases.csv").write_text("\n".join(rows) + "\n")
    return folder


def _grid(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Depth below the probe and distance to its side, as shares of the picture."""
    steps = (np.arange(size) + 0.5) / size
    return steps[:, None], steps[None, :] - 0.5


def _anatomy(heart: np.ndarray, view: str, phase: str, zoom: float, size: int) -> Pixels:
    """The tissue at each pixel. `heart` holds a patient's traits, each from -1 to 1."""
    length, width, wall, tilt, shift, squeeze, atrium = heart
    depth, side = (axis / zoom for axis in _grid(size))
    angle = 0.14 * tilt + (0.05 if view == "2CH" else -0.05)
    side = side - 0.025 * shift - (0.03 if view == "4CH" else 0)
    along = (depth - 0.45) * np.cos(angle) + side * np.sin(angle) + 0.45
    across = side * np.cos(angle) - (depth - 0.45) * np.sin(angle)

    beat = (1 + 0.4 * squeeze) if phase == "ES" else 0
    apex, base = 0.17 + 0.01 * beat, 0.62 + 0.04 * length - 0.05 * beat
    radius, thickness = (0.115 + 0.018 * width) * (1 - 0.24 * beat), 0.042 + 0.008 * wall + 0.01 * beat
    widest = apex + 0.68 * (base - apex)
    atrium_half = 0.10 + 0.015 * atrium + 0.02 * beat

    def oval(centre: float, offset: float, half_length: float, half_width: float) -> np.ndarray:
        return ((along - centre) / half_length) ** 2 + ((across - offset) / half_width) ** 2 < 1

    tissue = np.zeros((size, size), np.uint8)
    if view == "4CH":
        offset = -(radius + thickness + 0.055)
        for grown, kind in ((0.02, _RIGHT_WALL), (0, _RIGHT_HEART)):
            tissue[oval(base - 0.13, offset, 0.14 + grown, 0.065 + grown)] = kind
            tissue[oval(base + 0.12, offset, 0.09 + grown, 0.07 + grown)] = kind
    tissue[oval(base + 0.8 * atrium_half, 0, atrium_half + 0.018, 0.9 * atrium_half + 0.018)] = _RIGHT_WALL
    tissue[oval(base + 0.8 * atrium_half, 0, atrium_half, 0.9 * atrium_half)] = _ATRIUM
    tissue[oval(widest, 0, widest - apex + thickness, radius + thickness) & (along < base)] = _MYOCARDIUM
    tissue[oval(widest, 0, widest - apex, radius) & (along < base)] = _VENTRICLE
    return tissue


def _scan(tissue: Pixels, machine: _Scanner, random: np.random.Generator) -> tuple[Pixels, Pixels]:
    size = len(tissue)
    depth, side = _grid(size)

    def noise(grain: float | tuple[float, float]) -> np.ndarray:
        field = gaussian_filter(random.standard_normal((size, size)), np.multiply(grain, size))
        return field / field.std()

    echo = gaussian_filter(np.take(machine.echoes, tissue), 0.008 * size) * np.exp(0.16 * noise(0.05))
    # The envelope of many small echoes is Rayleigh distributed, and its grains are wider than they are deep.
    grain = (machine.grain * 0.7, machine.grain * 1.5)
    speckle = np.hypot(noise(grain), noise(grain)) / 1.25
    reach = np.hypot(depth, side)
    sector = (np.abs(np.arctan2(side, depth)) < machine.half_angle) & (reach < 0.98)
    grey = echo * speckle**machine.speckle * (1.1 - 0.3 * reach) * random.uniform(0.88, 1.12) * sector
    image, mask = (255 * grey.clip(0, 1)).astype(np.uint8), np.zeros_like(tissue)
    for value, kind in enumerate(machine.labels.values(), 1):
        mask[(tissue == kind) & sector] = value
    return (image[::-1], mask[::-1]) if machine.apex_down else (image, mask)
