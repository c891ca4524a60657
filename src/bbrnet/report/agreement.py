"""The Bland-Altman plot of predicted against drawn measures."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bbrnet.metrics.agreement import Agreement

_TITLES = {
    "ef_percent": ("Ejection fraction", "%"),
    "edv_ml": ("End-diastolic volume", "ml"),
    "esv_ml": ("End-systolic volume", "ml"),
}


def plot_agreement(measures: Mapping[str, Agreement], site: str, path: Path) -> None:
    """Draw one panel for each measure, with a point for each patient."""
    figure = Figure(figsize=(5.2 * len(measures), 4), layout="constrained")
    figure.suptitle(f"{site}: predicted against drawn masks", parse_math=False)
    for axes, (name, measure) in zip(
        figure.subplots(1, len(measures), squeeze=False)[0], measures.items(), strict=True
    ):
        _panel(axes, measure, *_TITLES[name])
    figure.savefig(path, dpi=130)


def _panel(axes: Axes, measure: Agreement, title: str, unit: str) -> None:
    axes.axhline(0, color="0.85", linewidth=1, zorder=0)
    axes.scatter((measure.predicted + measure.drawn) / 2, measure.differences, s=22, alpha=0.8)
    lines = [("bias", measure.bias, "-")]
    if limits := measure.limits:
        lines += [("-1.96 SD", limits[0], "--"), ("+1.96 SD", limits[1], "--")]
    for label, level, style in lines:
        axes.axhline(level, color="0.3", linestyle=style, linewidth=1)
        axes.text(1.02, level, f"{label}\n{level:+.1f}", transform=axes.get_yaxis_transform(), va="center", fontsize=9)
    axes.set_title(f"{title}, n = {len(measure.drawn)}", fontsize=11)
    axes.set(xlabel=f"Mean of the two ({unit})", ylabel=f"Predicted minus drawn ({unit})")
    axes.spines[["top", "right"]].set_visible(False)
