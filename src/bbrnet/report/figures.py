"""Figures that compare methods."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

# Users name sites and methods, and a dollar sign in a name is not mathematics.
_STYLE = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 10}

Seeds = Sequence[float]


def plot_methods(panels: Mapping[str, Mapping[str, Seeds]], path: Path) -> None:
    """A panel for each measure, a row for each method, a dot for each seed."""
    names = list(dict.fromkeys(name for panel in panels.values() for name in panel))
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((2.2 + 2.8 * len(panels), 1 + 0.3 * len(names)), layout="constrained")
        row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (title, panel) in zip(row, panels.items(), strict=True):
            for name, values in panel.items():
                axes.plot(values, [names.index(name)] * len(values), "o", color="C0", alpha=0.5, markersize=5)
                axes.plot(fmean(values), names.index(name), "|", color="black", markersize=12)
            axes.set(title=title, yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
            axes.locator_params(axis="x", nbins=4)
            axes.grid(axis="y", color="0.92")
        _save(figure, path)


def plot_axis(axis: str, panels: Mapping[str, Mapping[str, Mapping[str, Seeds]]], path: Path) -> None:
    """A panel for each measure, and a line for each method over the values of a setting."""
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((1.5 + 3.2 * len(panels), 3.2), layout="constrained")
        row = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (title, panel) in zip(row, panels.items(), strict=True):
            for name, points in panel.items():
                spread = [stdev(values) if len(values) > 1 else 0 for values in points.values()]
                axes.errorbar(list(points), list(map(fmean, points.values())), spread, fmt="o-", capsize=3, label=name)
            axes.set(title=title, xlabel=axis)
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
        _save(figure, path)


def plot_cases(
    columns: Sequence[str], rows: Mapping[str, Sequence[tuple[np.ndarray, str]]], path: Path, vector: bool = True
) -> None:
    """A grid of RGB pictures, each with a line of text under it."""
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((0.5 + 1.9 * len(columns), 0.4 + 2.1 * len(rows)), layout="constrained")
        grid = figure.subplots(len(rows), len(columns), squeeze=False)
        for line, (name, pictures) in zip(grid, rows.items(), strict=True):
            for axes, (picture, caption) in zip(line, pictures, strict=True):
                axes.imshow(picture)
                axes.set(xticks=[], yticks=[], xlabel=caption, frame_on=False)
            line[0].set_ylabel(name)
        for axes, title in zip(grid[0], columns, strict=True):
            axes.set_title(title, fontsize=10)
        _save(figure, path, vector)


def _save(figure: Figure, path: Path, vector: bool = True) -> None:
    figure.savefig(path, dpi=110)
    if vector:
        figure.savefig(path.with_suffix(".pdf"))
