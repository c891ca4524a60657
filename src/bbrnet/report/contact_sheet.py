"""Many overlays in one picture, with a key to their colours."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from bbrnet.data.frames import Pixels, Sample
from bbrnet.data.writers.staging import staged
from bbrnet.errors import InputError
from bbrnet.report.overlay import colour, overlay

_SIDE, _LINE, _GAP, _COLUMNS = 256, 22, 6, 6


class Tile(NamedTuple):
    sample: Sample
    labels: Pixels
    caption: str


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{path}: the picture's name must end in .png or .jpg.")


def write_sheet(path: Path, tiles: Sequence[Tile], key: Sequence[str]) -> None:
    """Write the tiles in rows. `key` describes the structures, in the order of their numbers."""
    top = _LINE * -(-len(key) // _COLUMNS) + _GAP
    width, height = _SIDE + _GAP, _SIDE + _LINE + _GAP
    columns = min(_COLUMNS, max(len(tiles), len(key)))
    sheet = Image.new("RGB", (columns * width + _GAP, top + height * -(-len(tiles) // _COLUMNS)), "white")
    for place, text in enumerate(key):
        row, column = divmod(place, _COLUMNS)
        sheet.paste(_label(text, colour(place + 1)), (_GAP + column * width, row * _LINE))
    for place, tile in enumerate(tiles):
        row, column = divmod(place, _COLUMNS)
        left, upper, picture = _GAP + column * width, top + row * height, _picture(tile)
        sheet.paste(picture, (left + (_SIDE - picture.width) // 2, upper + (_SIDE - picture.height) // 2))
        sheet.paste(_label(tile.caption), (left, upper + _SIDE))
    with staged(path.parent) as folder:
        sheet.save(folder / path.name)


def _picture(tile: Tile) -> Image.Image:
    """An overlay in its true proportions."""
    frame = tile.sample.frame
    y, x = frame.spacing or (1, 1)
    height, width = frame.shape[0] * y, frame.shape[1] * x
    size = max(1, round(width * _SIDE / max(height, width))), max(1, round(height * _SIDE / max(height, width)))
    return Image.fromarray(overlay(tile.sample.image, tile.labels)).resize(size, Image.Resampling.BILINEAR)


def _label(text: str, swatch: tuple[int, int, int] | None = None) -> Image.Image:
    label = Image.new("RGB", (_SIDE, _LINE), "white")
    pen = ImageDraw.Draw(label)
    if swatch:
        pen.rectangle((0, 5, 13, 18), swatch)
    pen.text((20 if swatch else 0, 4), " ".join(text.split()), "black", ImageFont.load_default(13))
    return label
