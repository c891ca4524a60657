"""The clinical checks on real data, for a model of echo-a alone.

python -m benchmarks.clinical MODEL DATA [--split val]
"""

import argparse
import json
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import highdicom
import nibabel
import numpy as np
import onnxruntime
import pydicom
import torch
from monai.metrics import compute_average_surface_distance, compute_hausdorff_distance
from PIL import Image
from pydicom.data import get_testdata_file
from scipy.stats import spearmanr

from bbrnet import Model, Site
from bbrnet.data.frames import renumber
from bbrnet.metrics.dice import frame_dice
from bbrnet.metrics.distances import frame_distances
from bbrnet.metrics.simpson import cut_discs, ejection
from bbrnet.model.loaded import Loaded
from bbrnet.model.prediction import predict

SPACING = (0.154, 0.308)


def measure(model: Path, data: Path, split: str = "test") -> dict:
    """Each figure, with whether it meets its target."""
    opened = Model.open(model)
    loaded = opened.load()
    names = ("echo-a", "echo-b", "echo-c", "breast-poland", "breast-spain")
    sites = {name: _predict_site(loaded, Site.open(data / name), split) for name in names}
    breast = sites["breast-poland"] + sites["breast-spain"]
    echo = opened.evaluate(data / "echo-a", split).summary()["echo"]
    with TemporaryDirectory() as name:
        cine, onnx = _cine_agreement(opened, Path(name)), _onnx_agreement(opened, sites["echo-a"], Path(name))
    return {
        "distances: largest difference from MONAI, mm": _within(_from_monai(sites["echo-a"]), 0, 1e-3),
        "CAMUS patient 1: EF by CAMUS's rule": _within(_patient_one(data), 52, 56),
        "echo-a: mean EF error": _within(echo["measures"]["ef_percent"]["mae"], 0, 5),
        "echo-a: patients with no EF": _within(echo["failed"], 0, 0),
        "cine: share of frames read back alike": _within(cine, 1, 1),
        "echo-b and echo-c: confidence against Dice": _within(_ranking(sites["echo-b"] + sites["echo-c"]), 0.6, 1),
        **{f"{name} alone: confidence against Dice": {"value": _ranking(sites[name])} for name in names[1:3]},
        **{
            f"{name} alone: the same, of drawn structures": {"value": _ranking(sites[name], True)}
            for name in names[1:3]
        },
        "breast: share flagged": _within(_flagged(breast), 0.95, 1),
        "echo-a: share flagged": _within(_flagged(sites["echo-a"]), 0, 0.05),
        "echo-b: share flagged": {"value": _flagged(sites["echo-b"])},
        "echo-c: share flagged": {"value": _flagged(sites["echo-c"])},
        "ONNX: least agreement at three sizes": _within(onnx, 0.999, 1),
    }


def _within(value: float, low: float, high: float) -> dict:
    return {"value": float(value), "target": [low, high], "met": bool(low <= value <= high)}


def _predict_site(loaded: Loaded, site: Site, split: str) -> list:
    return [(sample, predict(loaded, sample.image)) for sample in site.scored(split)]


def _labels(sample, prediction) -> np.ndarray:
    return renumber(prediction.labels, prediction.structures, sample.structures)


def _flagged(pairs: list) -> float:
    return fmean(prediction.unfamiliar for _, prediction in pairs)


def _ranking(pairs: list, drawn_only: bool = False) -> float:
    """A site's Dice covers only what it draws, while a frame's confidence covers every structure."""
    dice = [fmean(frame_dice(_labels(s, p), s.mask, s.structures).values()) for s, p in pairs]
    confidence = [
        fmean(p.frames.structure_confidence[0][name] for name in s.structures) if drawn_only else p.confidence
        for s, p in pairs
    ]
    return float(spearmanr(dice, confidence).statistic)


def _from_monai(pairs: list) -> float:
    differences = []
    for sample, prediction in pairs:
        labels = _labels(sample, prediction)
        for name, ours in frame_distances(labels, sample.mask, sample.structures, SPACING).items():
            masks = [
                torch.tensor(each == sample.structures.index(name) + 1)[None, None] for each in (labels, sample.mask)
            ]
            if all(mask.any() for mask in masks):
                theirs = [
                    compute_hausdorff_distance(*masks, True, percentile=95, spacing=SPACING),
                    compute_hausdorff_distance(*masks, True, spacing=SPACING),
                    compute_average_surface_distance(*masks, True, symmetric=True, spacing=SPACING),
                ]
                differences += [abs(one - other.item()) for one, other in zip(ours, theirs, strict=True)]
    return max(differences)


def _patient_one(data: Path) -> float:
    def discs(view: str, phase: str):
        image = nibabel.load(
            data / f"formats/camus-nifti/database_nifti/patient0001/patient0001_{view}_{phase}_gt.nii.gz"
        )
        return cut_discs(image.get_fdata().T == 1, image.header.get_zooms()[1::-1])

    return ejection(*([discs(view, phase) for view in ("2CH", "4CH")] for phase in ("ED", "ES")), "camus").ef_percent


def _cine_agreement(model: Model, folder: Path) -> float:
    path = get_testdata_file("color3d_jpeg_baseline.dcm", download=False)
    [result] = model.predict_files(path, folder / "cine").files.values()
    uid = pydicom.dcmread(path, stop_before_pixels=True).SOPInstanceUID
    pairs = zip(sorted(result.outputs[0].iterdir()), model.predict(path).labels, strict=True)
    return fmean(
        np.array_equal(
            highdicom.seg.segread(file).get_pixels_by_source_frame(uid, [number], combine_segments=True)[0], labels
        )
        for number, (file, labels) in enumerate(pairs, 1)
    )


def _onnx_agreement(model: Model, pairs: list, folder: Path) -> float:
    session = onnxruntime.InferenceSession(model.export(folder / "model.onnx"))
    shares = []
    for size in ((224, 224), (549, 389), (112, 97)):
        grey = np.stack([Image.fromarray(sample.image).resize(size) for sample, _ in pairs[:8]])
        labels = session.run(["labels"], {"grey": grey[:, None].astype(np.float32)})[0]
        shares.append(np.mean(labels == model.predict(grey).labels))
    return min(shares)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test", choices=("val", "test"))
    figures = measure(**vars(parser.parse_args()))
    for title, figure in figures.items():
        print(f"{title}: {json.dumps(figure)}")
    raise SystemExit(not all(figure.get("met", True) for figure in figures.values()))
