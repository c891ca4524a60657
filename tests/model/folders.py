"""Helpers for tests of model folders."""

import base64
import csv
import hashlib
import io
import re
import shutil

import numpy as np
from PIL import Image
from safetensors.numpy import load_file

# Margins that nothing exceeds, for tests of the mechanics, which train for a few steps only.
QUICK = [
    "network.size=32",
    "network.widths=[8,16]",
    "schedule.steps=30",
    "schedule.warmup=3",
    "schedule.batch=4",
    "schedule.update_steps=3",
    "memory.frames=16",
    "verdict.site_margin=1",
    "verdict.structure_margin=1",
]


def cases(site):
    with (site / "cases.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def patients(site, split):
    return sorted({row["patient"] for row in cases(site) if row["split"] == split})


def copy_site(site, target, edit=lambda row: row):
    """A copy whose rows of cases.csv went through `edit`. A row that becomes None takes its files with it."""
    shutil.copytree(site, target)
    rows = []
    for row in cases(site):
        if edited := edit(dict(row)):
            rows.append(edited)
        else:
            for kind in ("images", "masks"):
                (target / kind / f"{row['case']}.png").unlink()
    with (target / "cases.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return target


def snapshot(folder):
    """The checksum of every file."""
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def weights(model, version):
    return (model.folder / "versions" / str(version) / "weights.safetensors").read_bytes()


def pictures(folder):
    """Every picture and two-dimensional uint8 array in a folder, with the file that holds it."""
    for path in (path for path in folder.rglob("*") if path.is_file()):
        if path.suffix == ".safetensors":
            yield from ((path, a) for a in load_file(path).values() if a.dtype == np.uint8 and a.ndim > 1)
        elif path.suffix == ".html":
            for text in re.findall(r"base64,([A-Za-z0-9+/=]+)", path.read_text("utf-8")):
                yield path, np.asarray(Image.open(io.BytesIO(base64.b64decode(text))).convert("L"))
        else:
            assert path.suffix == ".json" or path.name == ".lock", f"{path} is of a kind that this test cannot see into"
