"""Check a site, and say how well each of its masks agrees with a model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from bbrnet.data.census import Inspection
from bbrnet.data.frames import Frame
from bbrnet.data.site import Site
from bbrnet.errors import InputError
from bbrnet.report.contact_sheet import Tile, check_name, write_sheet
from bbrnet.store.folder import require_outside

if TYPE_CHECKING:
    from bbrnet.model.loaded import Loaded
    from bbrnet.networks.base import Network

_SHEET_FRAMES, _DOUBTFUL_CASES = 24, 12


def inspect_site(site: Site, *, sheet: Path | str | None = None) -> Inspection:
    """Check every file. `sheet` names a picture to write, of masks from all over the site."""
    _check_picture(site, sheet)
    inspection = site.inspect()
    if sheet and (frames := inspection.frames):
        places = np.linspace(0, len(frames) - 1, min(len(frames), _SHEET_FRAMES)).round().astype(int)
        samples = list(site.read(frames[place] for place in places))
        tiles = [Tile(s, s.mask, f"{s.frame.split}: {_name(s.frame)}") for s in samples]
        write_sheet(Path(sheet), tiles, _key(inspection, samples[0].structures))
    return inspection


def inspect_with_model(
    loaded: "Loaded", site: Site, *, sheet: Path | str | None = None, doubtful: Path | str | None = None
) -> Inspection:
    """Also give each case's reliability. `doubtful` names a picture of the lowest, drawn beside predicted."""
    _check_picture(site, doubtful)
    require_outside(loaded.folder, sheet, doubtful, site.cache)
    network, site = loaded.network, site.as_remembered(loaded.trained.get(site.name, {}))
    unknown = [name for name in site.structures if name not in network.structures]
    if len(unknown) == len(site.structures):
        raise InputError(
            f"{site.path}: the site has {', '.join(unknown)}, but the model has {', '.join(network.structures)}. "
            "Map them with --label OLD=NEW, or leave out --model."
        )
    inspection = inspect_site(site, sheet=sheet)
    if inspection.failed:
        return inspection
    scores = _score(network, site)
    cases = defaultdict(list)
    for frame, score in scores.items():
        cases[frame.case].append(score)
    reliability = {case: fmean(values) for case, values in cases.items()}
    if doubtful:
        _draw_doubtful(Path(doubtful), network, site, scores, reliability)
    notes = [f"The model does not know {', '.join(unknown)}, so reliability leaves it out."] if unknown else []
    return replace(inspection, reliability=reliability, notes=[*inspection.notes, *notes])


def _check_picture(site: Site, path: Path | str | None) -> None:
    if not path:
        return
    check_name(path := Path(path))
    files = (file for case in site.cases for file in (case.source.image, *case.source.masks) if file.name == path.name)
    if path.exists() and any(file.exists() and file.samefile(path) for file in files):
        raise InputError(f"{path} is one of the site's own files, and would be replaced. Choose another name.")


def _score(network: "Network", site: Site) -> dict[Frame, float]:
    from bbrnet.methods.reliability import reliability

    known = tuple(name for name in site.structures if name in network.structures)
    # With every patient in one split, no copy of a held-out image is left out, so each case gets its score.
    whole = replace(site, legend=site.legend.keeping(known), splits=dict.fromkeys(site.splits, "train"))
    prepared = whole.prepare(network.shape)
    scores = reliability(network, prepared.samples)
    return {sample.frame: float(score) for sample, score in zip(prepared.samples, scores, strict=True)}


def _draw_doubtful(
    path: Path, network: "Network", site: Site, scores: dict[Frame, float], reliability: dict[str, float]
) -> None:
    from bbrnet.networks.segmenter import Segmenter

    worst = {frame.case: frame for frame in sorted(scores, key=scores.__getitem__, reverse=True)}
    cases = sorted(reliability, key=reliability.__getitem__)[:_DOUBTFUL_CASES]
    tiles = []
    for sample, predicted in Segmenter(network).segment(site.read(worst[case] for case in cases)):
        tiles.append(Tile(sample, sample.mask, f"drawn: {_name(sample.frame)}"))
        tiles.append(Tile(sample, predicted, f"predicted: reliability {scores[sample.frame]:.2f}"))
    write_sheet(path, tiles, tiles[0].sample.structures)


def _name(frame: Frame) -> str:
    return f"{frame.case} #{frame.index}" if frame.index else frame.case


def _key(inspection: Inspection, structures: Sequence[str]) -> list[str]:
    return [" = ".join(filter(None, (name, ", ".join(inspection.labels[name])))) for name in structures]
