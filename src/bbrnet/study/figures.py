"""A study's figures: the paper's Figures 4 to 7."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bbrnet.data.frames import Pixels, Sample, renumber
from bbrnet.metrics.dice import mean_dice
from bbrnet.metrics.edges import edges
from bbrnet.networks.segmenter import Segmenter
from bbrnet.report.figures import plot_axis, plot_cases, plot_methods
from bbrnet.report.overlay import overlay
from bbrnet.report.study_page import Picture
from bbrnet.study.comparison import Block
from bbrnet.study.job import stage_folder
from bbrnet.study.results import StudyResult

_SHOWN = ("finetune", "replay", "bbr", "reliable-bbr")
_QUANTILES = {"best": 1.0, "moderate": 0.5, "hard": 0.05}
_FILE = re.compile(r"(methods|cases|axis-\d+)-\d+\.(png|pdf)")


def clear_figures(folder: Path) -> None:
    """Remove an earlier report's figures. The folder may hold the user's own too."""
    folder.mkdir(exist_ok=True)
    for path in folder.iterdir():
        if _FILE.fullmatch(path.name):
            path.unlink()


def all_figures(study: StudyResult, blocks: list[Block], folder: Path) -> Iterator[Picture]:
    for number, block in enumerate(blocks, 1):
        if axes := block.groups[0].axes:
            yield from (_along(block, axis, folder / f"axis-{number}-{i}.png") for i, axis in enumerate(axes, 1))
        else:
            yield _methods(block, folder / f"methods-{number}.png")
    for number, block in enumerate(blocks, 1):
        if study.spec.pictures and block.grid == blocks[0].grid:
            yield _cases(study, block, folder / f"cases-{number}.png")


def _methods(block: Block, path: Path) -> Picture:
    panels = {
        title: {group.name: values for group in block.groups if (values := group.values(measure))}
        for title, measure in block.measures().items()
    }
    plot_methods(panels, path)
    return Picture(f"Methods: {block.title}", path, "A dot for each seed, and a bar at their mean.")


def _along(block: Block, axis: str, path: Path) -> Picture:
    panels: dict[str, dict[str, dict[str, list[float]]]] = {}
    for title, measure in block.measures().items():
        panels[title] = defaultdict(dict)
        for group in block.groups:
            line = ", ".join([group.method, *(f"{key}={value}" for key, value in group.axes.items() if key != axis)])
            if values := group.values(measure):
                panels[title][line][str(group.axes[axis])] = values
    plot_axis(axis, panels, path)
    return Picture(f"By {axis}: {block.title}", path, "Mean and standard deviation over seeds.")


def _cases(study: StudyResult, block: Block, path: Path) -> Picture:
    groups = [group for group in block.groups if group.axes == block.groups[0].axes]
    groups = ([group for group in groups if group.method in _SHOWN] or groups)[: len(_SHOWN)]
    finals = {group.name: group.runs[0].stages[-1] for group in groups}
    segmenters = {name: Segmenter(stage_folder(study.out, stage).network(stage)) for name, stage in finals.items()}
    judge = next((group.name for group in groups if group.method == "bbr"), groups[-1].name)
    structures, rows = segmenters[judge].structures, {}
    for name in block.order:
        site = study.sites[name]
        dice = {pair[0].frame: mean_dice(*pair) for pair in segmenters[judge].segment(site.scored_frames())}
        ranked = sorted(dice, key=dice.__getitem__)
        chosen = {level: ranked[round(quantile * (len(ranked) - 1))] for level, quantile in _QUANTILES.items()}
        samples = {sample.frame: sample for sample in site.scored_frames() if sample.frame in chosen.values()}
        for level, frame in chosen.items():
            sample = samples[frame]
            plain = overlay(sample.image, np.zeros_like(sample.mask))
            row = [(plain, frame.case), (overlay(sample.image, sample.labels(structures)), "")]
            rows[f"{name}, {level}"] = row + [outlined(each, sample, structures) for each in segmenters.values()]
    plot_cases(["Image", "Drawn", *segmenters], rows, path)
    note = (
        f"Patient images, after the last site, first seed. Of each site's scored frames ranked by the Dice of {judge}: "
        "the best, the median, and the 5th percentile. Yellow is the predicted boundary."
    )
    return Picture(f"Cases: {block.title}", path, note)


def outlined(segmenter: Segmenter, sample: Sample, structures: tuple[str, ...]) -> tuple[Pixels, str]:
    """A prediction over its image, coloured by `structures`, and its Dice as a caption."""
    labels = segmenter.labels(sample.image[None])[0]
    shown = renumber(labels, segmenter.structures, structures)
    dice = mean_dice(sample, renumber(labels, segmenter.structures, sample.structures))
    return overlay(sample.image, shown, edges(shown)), f"Dice {dice:.2f}"
