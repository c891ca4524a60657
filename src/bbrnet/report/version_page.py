"""A version's report: one HTML page that needs no other file, no script and no network."""

import base64
import io
from collections import defaultdict
from statistics import fmean
from typing import Any

from PIL import Image

from bbrnet.data.frames import Pixels, renumber
from bbrnet.metrics.dice import mean_dice
from bbrnet.report.charts import Axis, curve
from bbrnet.report.overlay import colour, overlay
from bbrnet.report.page import PAGES
from bbrnet.report.summary import summarise
from bbrnet.store.arrays import load_sample, unpack
from bbrnet.store.folder import Folder
from bbrnet.store.records import SiteScores, Version, WorstCase, paired

_PICTURE_SIDE = 400


def version_page(folder: Folder, version: Version, images: bool = True) -> str:
    """The page for a version, which need not be committed yet. Without `images` it shows no patient's pixels."""
    lineage = [*folder.lineage(version.parent), version]
    changes = {site: _changes(scores) for site, scores in version.scores.items()}
    margin = version.training.settings["verdict"]["site_margin"]
    curves = [curve("Training loss", version.training.curve, "loss")]
    curves.append(curve("Validation Dice", version.training.curve, "val_dice"))
    page = PAGES.get_template("version_page.html").render(
        version=version,
        sites=summarise(version),
        lineage=[(step, summarise(step)) for step in lineage],
        changes=changes,
        margin=margin,
        axes={
            site: Axis.over([-margin, margin, *(row["change"] or 0 for row in rows)], 20, 880)
            for site, rows in changes.items()
        },
        curves=list(filter(None, curves)),
        memory=_memory(version),
        cases=[_case(folder, case, version.structures) for case in version.worst] if images else [],
        legend={name: "#" + bytes(colour(value)).hex() for value, name in enumerate(version.structures, 1)},
    )
    return page.encode(errors="backslashreplace").decode()  # A file name may not be UTF-8.


def _changes(scores: SiteScores) -> list[dict[str, Any]]:
    """Each patient's Dice before and after, worst change first."""
    rows: list[dict[str, Any]] = []
    for patient, row in scores.after.items():
        before, after = None, fmean(row.values()) if row else None
        if patient in scores.before and (pairs := paired(scores.before[patient], row)):
            before, after = map(fmean, zip(*pairs.values(), strict=True))
        change = None if before is None or after is None else after - before
        rows.append({"patient": patient, "before": before, "after": after, "change": change})
    return sorted(rows, key=lambda row: (row["change"] or 0, row["after"] or 0))


def _memory(version: Version) -> dict[str, dict[str, list[str]]]:
    """By site and role, the patient of each frame."""
    held: dict[str, dict[str, list[str]]] = defaultdict(lambda: {"replay": [], "witness": []})
    for frame in version.frames:
        held[frame.site][frame.role].append(frame.patient)
    return held


def _case(folder: Folder, case: WorstCase, structures: tuple[str, ...]) -> dict[str, Any]:
    sample, predicted = load_sample(folder, case.frame), unpack(folder.read_frame(case.file))
    masks = {"drawn": sample.mask, **predicted}
    return {
        "frame": case.frame,
        "pictures": {n: _picture(sample.image, renumber(m, sample.structures, structures)) for n, m in masks.items()},
        "dice": {name: mean_dice(sample, mask) for name, mask in predicted.items()},
    }


def _picture(image: Pixels, labels: Pixels) -> str:
    picture, file = Image.fromarray(overlay(image, labels)), io.BytesIO()
    picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE), Image.Resampling.BILINEAR)
    picture.save(file, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
