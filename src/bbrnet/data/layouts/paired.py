"""Our own layout: `images/` and `masks/`, paired by name."""

from pathlib import Path

from bbrnet.data.case import Case, Found, Source
from bbrnet.data.folders import child
from bbrnet.data.readers import find_images, stem


def find(folder: Path) -> Found | None:
    images, masks = child(folder, "images"), child(folder, "masks")
    if images is None or masks is None:
        return None
    found = Found("images and masks")
    by_name = {stem(path): path for path in find_images(masks)}
    for image in find_images(images):
        if mask := by_name.get(stem(image)):
            found.cases.append(Case(stem(image), Source(image, (mask,))))
        else:
            found.complain(image, "has no mask.")
    return found
