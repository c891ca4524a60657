"""Is a version safe to use? A test of non-inferiority, paired by patient.

A pass needs every upper bound to be within its margin. That makes it an intersection-union test, so the chance of
passing a real loss is at most 5% however many sites and structures there are, with no correction.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Literal

from pydantic import Field

from bbrnet.config import Config
from bbrnet.store.records import Finding, Outcome, Patients, SiteScores, Verdict, Version, paired

CONFIDENCE = 0.95
FEWEST_PATIENTS = 5

Against = Literal["before", "first"]


class VerdictSettings(Config):
    site_margin: float = Field(default=0.02, ge=0, le=1)
    """The most Dice that a site may lose."""
    structure_margin: float = Field(default=0.05, ge=0, le=1)
    """The most Dice that one structure of a site may lose."""


def judge(scores: Mapping[str, SiteScores], baseline: int | None, settings: VerdictSettings) -> Verdict:
    """Hold each site against the baseline version, and against its score when first learnt."""
    if baseline is None:
        return Verdict(outcome="pass", reasons=[], findings=[])
    findings = []
    for site, rows in scores.items():
        findings += _compare_both(site, rows, settings)
        findings += [_finding(site, name, "before", [], settings.structure_margin) for name in _unscored(rows)]
        if earlier := _earlier_data(rows):
            findings += _compare_both(f"{site}'s earlier data", earlier, settings)
    outcomes = {finding.outcome for finding in findings}
    outcome: Outcome = "fail" if "fail" in outcomes else "inconclusive" if "inconclusive" in outcomes else "pass"
    return Verdict(outcome=outcome, reasons=_reasons(findings, outcome, baseline), findings=findings)


def rejudge(version: Version) -> Version:
    """A version whose scores have changed, judged again by its own margins."""
    settings = VerdictSettings.model_validate(version.training.settings["verdict"])
    return version.model_copy(update={"verdict": judge(version.scores, version.baseline, settings)})


def losses(before: Patients, after: Patients) -> Patients:
    """Each patient's loss of Dice by structure."""
    return {
        patient: {name: was - now for name, (was, now) in paired(old, after[patient]).items()}
        for patient, old in before.items()
        if old or after[patient]
    }


def bounds(values: Sequence[float]) -> tuple[float, float]:
    """The one-sided lower and upper t bounds of a mean."""
    from scipy.special import stdtrit

    reach = float(stdtrit(len(values) - 1, CONFIDENCE)) * stdev(values) / math.sqrt(len(values))
    return fmean(values) - reach, fmean(values) + reach


def _unscored(rows: SiteScores) -> list[str]:
    """The structures that were learnt at a site, and that no patient has a score for."""
    scored = {name for row in (*rows.before.values(), *rows.after.values()) for name in row}
    return [name for name in rows.learnt if name not in scored]


def _earlier_data(rows: SiteScores) -> SiteScores | None:
    """The part of an extended site that is judged apart, so that gains on its new data cannot hide a loss on it."""
    newcomers = rows.after.keys() - set(rows.earlier)
    if not rows.earlier or not (newcomers or rows.witnessed):
        return None
    earlier = rows.witnessed or rows.without(newcomers)
    # Too few patients for a verdict of their own count with the rest, but only once they have been scored.
    return None if len(rows.earlier) < FEWEST_PATIENTS and earlier.after else earlier


def _compare_both(site: str, rows: SiteScores, settings: VerdictSettings) -> list[Finding]:
    findings = _compare(site, "before", losses(rows.before, rows.after), settings)
    if rows.first not in (rows.before, rows.after):
        findings += _compare(site, "first", losses(rows.first, rows.after), settings)
    return findings


def _compare(site: str, against: Against, lost: Patients, settings: VerdictSettings) -> list[Finding]:
    rows = lost.values()
    findings = [_finding(site, None, against, [fmean(row.values()) for row in rows], settings.site_margin)]
    for name in sorted({name for row in rows for name in row}):
        values = [row[name] for row in rows if name in row]
        findings.append(_finding(site, name, against, values, settings.structure_margin))
    return findings


def _finding(site: str, structure: str | None, against: Against, lost: list[float], margin: float) -> Finding:
    lower = upper = None
    outcome: Outcome = "inconclusive"
    if len(lost) >= FEWEST_PATIENTS:
        lower, upper = bounds(lost)
        outcome = "pass" if upper <= margin else "fail" if lower > margin else "inconclusive"
    return Finding(
        site=site,
        structure=structure,
        against=against,
        patients=len(lost),
        loss=fmean(lost) if lost else None,
        lower=lower,
        upper=upper,
        margin=margin,
        outcome=outcome,
    )


def _reasons(findings: list[Finding], outcome: Outcome, baseline: int) -> list[str]:
    small = {finding.site for finding in findings if finding.structure is None and finding.upper is None}
    telling = [f for f in findings if f.outcome == outcome != "pass" and not (f.structure and f.site in small)]
    return list(dict.fromkeys(_reason(finding, baseline) for finding in telling))


def _reason(finding: Finding, baseline: int) -> str:
    subject = f"{finding.structure} at {finding.site}" if finding.structure else finding.site
    if not finding.patients:
        return f"{subject} has no patient to be scored on. Run `bbrnet check` at that site."
    if finding.upper is None:
        return f"{subject} was scored on {finding.patients} of the {FEWEST_PATIENTS} patients that a verdict needs."
    since = f"version {baseline}" if finding.against == "before" else "it was first learnt"
    change = f"{subject} changed by {-(finding.loss or 0):+.3f} Dice since {since}"
    if finding.outcome == "fail":
        return f"{change}: a loss of at least {finding.lower:.3f}, where {finding.margin:g} is allowed."
    return (
        f"{change}, but {finding.patients} patients cannot rule out a loss of {finding.upper:.3f}, "
        f"where {finding.margin:g} is allowed."
    )
