"""Scoring several versions on the same frames of a site."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from bbrnet.data.frames import Sample
from bbrnet.metrics.dice import mean_per_patient
from bbrnet.model.loaded import load_network
from bbrnet.networks.base import Network
from bbrnet.store.folder import Folder
from bbrnet.store.records import SiteScores, Source
from bbrnet.training.scoring import Frames, score_frames


@dataclass(frozen=True)
class Trial:
    """A site's frames, which may be too many to hold, with the earlier versions' scores on them."""

    source: Source
    score: Callable[[Network], Frames]
    """It reads the frames once for each network."""
    before: Frames
    first: dict[str, Frames]
    """For each structure, the scores of the version that first learnt it at this site."""

    def scores(self, network: Network, witnesses: int = 0) -> SiteScores:
        """Score the network on trial. Where a site is being extended, the last frames are its earlier `witnesses`."""
        after = self.score(network)
        whole = self._by_patient(after, slice(None))
        if not witnesses:
            return whole
        alone = self._by_patient(after, slice(-witnesses, None))
        mixed = whole.without(whole.after.keys() - alone.after.keys()) != alone
        return whole.model_copy(update={"earlier": sorted(alone.after), "witnessed": alone if mixed else None})

    def _by_patient(self, frames: Frames, part: slice) -> SiteScores:
        """What the network on trial is the first to learn is held against itself."""
        before, after = mean_per_patient(self.before[part]), mean_per_patient(frames[part])
        first = {patient: {s: dice for s, dice in row.items() if s not in self.first} for patient, row in after.items()}
        for name, scored in self.first.items():
            for patient, row in mean_per_patient(scored[part]).items():
                first[patient] |= {name: row[name]} if name in row else {}
        return SiteScores(source=self.source, before=before, after=after, first=first, learnt=sorted(self.first))


class Jury:
    """The earlier versions that a new one, which learns `site`, is compared with."""

    def __init__(self, folder: Folder, parent: int | None, baseline: int | None, site: str) -> None:
        self.folder, self.baseline = folder, baseline
        # After --from, the current version may know sites that the parent does not. They must not be lost unseen.
        others = [version for version in folder.lineage(baseline) if version.lesson.site != site]
        self.lessons = [(version.number, version.lesson) for version in folder.lineage(parent) + others]
        self._networks: dict[int, Network] = {}

    def sites(self) -> Sequence[str]:
        return list(dict.fromkeys(lesson.site for _, lesson in self.lessons))

    def network(self, number: int) -> Network:
        if number not in self._networks:
            self._networks[number] = load_network(self.folder, number)
        return self._networks[number]

    def trial(self, site: str, source: Source, frames: Callable[[], Iterable[Sample]]) -> Trial:
        """Score the earlier versions afresh, so that every pair comes from the same frames and the same machine."""
        teachers = {s: n for n, lesson in reversed(self.lessons) if lesson.site == site for s in lesson.structures}
        score = cache(lambda network: score_frames(network, frames()))
        before = score(self.network(self.baseline)) if self.baseline else []
        return Trial(source, score, before, {name: score(self.network(number)) for name, number in teachers.items()})


def drawn_only(sample: Sample, structures: tuple[str, ...]) -> Sample:
    """The sample as if these were all the structures that its site draws."""
    return replace(sample, mask=sample.labels(structures), structures=structures)
