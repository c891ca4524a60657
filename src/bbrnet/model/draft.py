"""A version in the making. Whatever can fail is tried before training; what is left is scored and committed after."""

import platform
import time
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version as installed
from typing import Literal

from bbrnet.data.frames import Frame, Sample
from bbrnet.model.doubt import build_profile
from bbrnet.model.run import Run
from bbrnet.model.trial import Jury, Trial, drawn_only
from bbrnet.model.verdict import judge
from bbrnet.model.witnesses import choose_witnesses, copies
from bbrnet.model.worst import store_worst_cases
from bbrnet.networks.base import Network
from bbrnet.report.version_page import version_page
from bbrnet.store.arrays import load_sample, pack, store_sample, unpack
from bbrnet.store.records import SiteScores, StoredFrame, Training, Version
from bbrnet.store.writer import Writer
from bbrnet.training.scoring import score
from bbrnet.training.stage import Stage

_LIBRARIES = ("bbrnet", "numpy", "pillow", "safetensors", "torch")
# Two checkpoints, each with optimiser state and best weights, outweigh the version itself.
_WEIGHT_COPIES = 8
_REPORT_BYTES = 4_000_000
_TIMED_FRAMES = 4
_CLOSING_SECONDS = 1.5


class Draft:
    def __init__(self, writer: Writer, run: Run, network: Network) -> None:
        """`network` is any one of the right kind and size."""
        self.writer, self.run = writer, run
        material, parent, name = run.material, run.parent, run.material.site.name
        self.jury = Jury(writer, parent.number if parent else None, writer.index.current or None, name)
        self.inherited = parent.kept("witness") if parent else []
        replayed = set(copies(material.val, {frame.digest for frame in parent.kept("replay")} if parent else ()))
        self.val = [sample for sample in material.val if sample.frame.scored and sample not in replayed]
        self.known = _structures_by("patient", (frame for frame in self.inherited if frame.site == name))
        self.witnesses = self._new_witnesses()
        writer.sweep()
        writer.require_room(self._size(network))
        if parent is None:
            writer.commit()  # Marks the folder as ours, so that a stopped run can come back to it.
        profile = unpack(writer.read_tensors(parent, "profile")) if parent else {}
        # An extension may lack the site's earlier data, which must stay familiar.
        entry = f"{name}/{writer.index.versions + 1}" if parent and name in writer.sites(parent.number) else name
        self.profile = build_profile(profile, entry, material.train + material.val)
        self.trials = {site: self._witness_trial(site) for site in self.jury.sites() if site != name}
        self.trials[name] = self.jury.trial(name, "validation", self._validation)

    def seconds_needed(self, network: Network) -> float:
        """A generous guess, from timing a few frames, of how long memory selection and `commit` will take."""
        material = self.run.material
        few = (self.val or material.train)[:_TIMED_FRAMES]
        score(network, few)  # The first call sets up what later ones reuse.
        start = time.monotonic()
        score(network, few)
        middle = time.monotonic()
        score(network, material.site.read(sample.frame for sample in few))
        small, full = (middle - start) / len(few), (time.monotonic() - middle) / len(few)
        kept = len(self.inherited) + len(self.witnesses)
        return _CLOSING_SECONDS + small * len(material.train) + full * (len(self.val) + kept + min(2 * kept, 48))

    def commit(self, stage: Stage) -> Version:
        """Score, judge and store what was learnt. Only a pass becomes current."""
        writer = self.writer
        try:
            version = self._version(stage)
            writer.save(version, version_page(writer, version))
        except BaseException:
            writer.sweep()
            raise
        if version.verdict.outcome == "pass":
            writer.commit(versions=version.number, current=version.number, waiting=[])
        else:
            writer.commit(versions=version.number, waiting=[version.number])
        writer.delete_checkpoints()
        return version

    def _version(self, stage: Stage) -> Version:
        writer, run, learner, baseline = self.writer, self.run, stage.learner, self.jury.baseline
        number, scores = writer.index.versions + 1, self._scores(learner.network)
        replay = [store_sample(writer, kept.sample, "replay", kept.priority) for kept in learner.memory]
        fresh = (_less(s, self.known.get(s.frame.patient, ())) for s in run.material.site.read(self.witnesses))
        witnesses = self.inherited + [store_sample(writer, sample, "witness") for sample in fresh]
        networks = {"after": learner.network} | ({"before": self.jury.network(baseline)} if baseline else {})
        return Version(
            number=number,
            parent=run.parent.number if run.parent else None,
            baseline=baseline,
            structures=learner.network.structures,
            lesson=run.material.lesson,
            training=_training(run, stage),
            checksums=writer.add_tensors(number, {"weights": pack(learner.tensors()), "profile": pack(self.profile)}),
            frames=replay + witnesses,
            worst=store_worst_cases(writer, witnesses, scores, networks) if run.settings.report.images else [],
            scores=scores,
            verdict=judge(scores, baseline, run.settings.verdict),
        )

    def _scores(self, network: Network) -> dict[str, SiteScores]:
        name = self.run.material.site.name
        witnesses = len(self._stored_witnesses(name))
        scores = {site: trial.scores(network, witnesses if site == name else 0) for site, trial in self.trials.items()}
        if not witnesses:  # Then only a `check` can score the earlier patients that an extension lacks.
            lessons = [lesson for _, lesson in self.jury.lessons if lesson.site == name]
            earlier = {patient for lesson in lessons for patient in lesson.marks if lesson.splits[patient] == "val"}
            scores[name] = scores[name].model_copy(update={"earlier": sorted(earlier)})
        return scores

    def _new_witnesses(self) -> list[Frame]:
        """Frames of new patients, and of known ones for the structures that the site starts to draw."""
        settings, structures = self.run.settings.witness, set(self.run.material.lesson.structures)
        lacking = {patient for patient, drawn in self.known.items() if structures - drawn}
        again = [sample for sample in self.val if sample.frame.patient in lacking]
        return choose_witnesses(self.val, self.known, settings) + choose_witnesses(again, (), settings)

    def _stored_witnesses(self, site: str) -> list[StoredFrame]:
        current = self.writer.version().kept("witness") if self.jury.baseline else []
        return list({(f.file, f.structures): f for f in self.inherited + current if f.site == site}.values())

    def _witness_trial(self, site: str) -> Trial:
        stored = self._stored_witnesses(site)
        return self.jury.trial(site, "witnesses", lambda: (load_sample(self.writer, frame) for frame in stored))

    def _validation(self) -> Iterator[Sample]:
        """The site's validation frames at their own size. Its witnesses keep their masks, whatever it draws now."""
        site = self.run.material.site
        stored = self._stored_witnesses(site.name)
        drawn = _structures_by("digest", stored)
        for sample in site.read(each.frame for each in self.val):
            if (new := _less(sample, drawn.get(sample.frame.digest, ()))).structures:
                yield new
        yield from (load_sample(self.writer, frame) for frame in stored)

    def _size(self, network: Network) -> int:
        train = self.run.material.train
        weights = sum(tensor.nbytes for tensor in network.state_dict().values())
        shapes = [s.image.shape for s in train[: self.run.settings.memory.frames]] + [f.shape for f in self.witnesses]
        return _WEIGHT_COPIES * weights + sum(2 * rows * columns + 4096 for rows, columns in shapes) + _REPORT_BYTES


def _structures_by(field: Literal["patient", "digest"], frames: Iterable[StoredFrame]) -> dict[str, set[str]]:
    drawn: dict[str, set[str]] = {}
    for frame in frames:
        drawn.setdefault(getattr(frame, field), set()).update(frame.structures)
    return drawn


def _less(sample: Sample, structures: Collection[str]) -> Sample:
    return drawn_only(sample, tuple(name for name in sample.structures if name not in structures))


def _training(run: Run, stage: Stage) -> Training:
    return Training(
        command=run.command,
        key=run.key,
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        settings=run.settings.model_dump(mode="json"),
        seed=run.settings.seed,
        libraries={"python": platform.python_version()} | {name: installed(name) for name in _LIBRARIES},
        steps=stage.steps,
        seconds=stage.seconds,
        curve=stage.curve,
    )
