"""A study's tables: the paper's Tables 4 to 7, and what they leave out."""

from collections.abc import Iterator
from statistics import fmean, stdev

from bbrnet.metrics.dice import mean_per_structure
from bbrnet.report.tables import Table
from bbrnet.study.comparison import Block, Group, Measure, paired_difference
from bbrnet.study.results import StudyResult

_ABLATION = {
    "replay": "Plain Replay",
    "weighted-only": "Weighted Sampler Only",
    "class-replay": "Class Only",
    "boundary-replay": "Boundary Only",
    "bbr": "BBR-Net",
}


def all_tables(study: StudyResult, blocks: list[Block]) -> Iterator[Table]:
    yield from (methods_table(block, study.spec.baseline) for block in blocks)
    yield from filter(None, map(_ablation, blocks))
    yield from filter(None, (_beside_published(study, block) for block in blocks))
    yield from map(_structures, blocks)
    yield _counts(study)


def methods_table(block: Block, baseline: str) -> Table:
    """The paper's Table 5; along an axis of corruption, its Table 6."""
    measures: dict[str, Measure] = block.measures()
    if block.order[1:]:
        measures["Backward transfer"] = lambda run: run.mean_forgetting and -run.mean_forgetting
        measures["Forward transfer"] = lambda run: run.forward_transfer
    rows = [
        [
            group.name,
            *(_spread(group, measure) for measure in measures.values()),
            _difference(group, block.find(baseline, group.axes)),
            f"{fmean(run.seconds for run in group.runs):.0f}",
            str(len(group.runs)),
        ]
        for group in block.groups
    ]
    note = (
        "Mean ± standard deviation over seeds, after the last site. Forward transfer is the Dice on a site just before "
        f"it is learnt. The difference from {baseline} is in mean final Dice, with a 95% interval over patients "
        "and seeds."
    )
    return Table(block.title, ["Method", *measures, f"Against {baseline}", "Seconds", "Seeds"], rows, note)


def _ablation(block: Block) -> Table | None:
    """The paper's Table 7."""
    groups = {name: group for method, name in _ABLATION.items() if (group := block.find(method, {}))}
    if len(groups) < len(_ABLATION):
        return None
    rows = [[name, *(_spread(group, m) for m in block.measures().values())] for name, group in groups.items()]
    return Table(f"Ablation: {block.title}", ["Method", *block.measures()], rows)


def _beside_published(study: StudyResult, block: Block) -> Table | None:
    def paper(site: str, key: str) -> Measure:
        return lambda run: run.scores[-1][site][key]

    rows = []
    for entry in study.spec.published:
        if (entry.grid, entry.order) == block[:2] and (group := block.find(entry.method, entry.axes)):
            row = [group.name, entry.source]
            for site, dice in zip(block.order, entry.dice, strict=True):
                ours = [_spread(group, paper(site, key)) for key in ("with_background", "without_background")]
                row += [f"{dice:.3f}", *ours]
            forgetting = "-" if entry.forgetting is None else f"{entry.forgetting:.3f}"
            rows.append([*row, forgetting, _spread(group, lambda run: run.mean_forgetting)])
    columns = [
        name for site in block.order for name in (f"{site}, published", "Here, with background", "Here, without")
    ]
    header = ["Method", "Source", *columns, "Forgetting, published", "Here"]
    note = "Dice as the paper computes it: per frame at 256x256. It does not say whether background counts."
    return Table(f"Beside the published figures: {block.title}", header, rows, note) if rows else None


def _structures(block: Block) -> Table:
    def final(site: str, name: str) -> Measure:
        return lambda run: mean_per_structure(run.patients(site).values()).get(name)

    first = block.groups[0].runs[0]
    names = {site: mean_per_structure(first.patients(site).values()) for site in first.scores[-1]}
    measures = {f"{site}: {name}": final(site, name) for site in names for name in names[site]}
    rows = [[group.name, *(_spread(group, measure) for measure in measures.values())] for group in block.groups]
    return Table(f"Dice by structure: {block.title}", ["Method", *measures], rows)


def _counts(study: StudyResult) -> Table:
    """The paper's Table 4."""
    published = study.spec.published_counts
    rows = [
        [
            name,
            *(f"{n['train']:,} / {n['val']:,} / {n['test']:,}" for n in (site.patients, site.frames)),
            site.split,
            *([published.get(name, "-")] if published else []),
        ]
        for name, site in study.sites.items()
    ]
    header = ["Site", "Patients", "Frames", "Scored on", *(["Published"] if published else [])]
    return Table("Data", header, rows, "Counts are training / validation / test.")


def _spread(group: Group, measure: Measure) -> str:
    values = group.values(measure)
    return "-" if not values else f"{fmean(values):z.3f}" + (f" ± {stdev(values):.3f}" if values[1:] else "")


def _difference(group: Group, baseline: Group | None) -> str:
    if baseline is None or baseline is group or not (difference := paired_difference(group, baseline)):
        return "-"
    mean, reach = difference
    return f"{difference.word}: {mean:+z.3f} ({mean - reach:+z.3f} to {mean + reach:+z.3f})"
