"""The public model. Each method imports what it needs when called, so that looking at a folder loads no torch."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from bbrnet.data.paths import expanded
from bbrnet.model.results import Result, results
from bbrnet.progress import note
from bbrnet.store.folder import Folder
from bbrnet.store.records import StoredFrame

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from numpy.typing import ArrayLike

    from bbrnet.data.census import Inspection
    from bbrnet.data.site import Site
    from bbrnet.metrics.simpson import Rule
    from bbrnet.model.erasure import Erased
    from bbrnet.model.evaluation import Evaluation, Scope
    from bbrnet.model.file_prediction import Results
    from bbrnet.model.loaded import Loaded
    from bbrnet.model.prediction import Prediction
    from bbrnet.model.settings import Choices


class Model:
    """A folder of numbered versions, one of them current, and the memory. Every call reads the folder afresh."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = expanded(folder).absolute()

    def __repr__(self) -> str:
        return f"Model({str(self.folder)!r})"

    @classmethod
    def open(cls, folder: str | Path) -> Model:
        """An existing model."""
        model = cls(folder)
        model._read()
        return model

    @classmethod
    def train(
        cls, site: Site | str | Path, folder: str | Path, *, started: float | None = None, **choices: Unpack[Choices]
    ) -> Model:
        """Make a new model from its first site.

        `choices` are `preset`, `method`, `memory`, `seed`, `minutes`, `config` and `overrides`. `minutes` count from
        `started`, a `time.monotonic()`, or else from this call.
        """
        started = started or time.monotonic()
        from bbrnet.model.teaching import train

        model = cls(folder)
        train(model.folder, _site(site), choices, started)
        return model

    @classmethod
    def adopt(
        cls,
        site: Site | str | Path,
        folder: str | Path,
        *,
        weights: str | Path,
        config: str | Path,
        method: str | None = None,
        memory: int | None = None,
        seed: int | None = None,
        overrides: Sequence[str] | Mapping[str, Any] = (),
    ) -> Model:
        """Make a new model from a trained network, its site, and the `config` file that describes it."""
        from bbrnet.model.adoption import adopt

        model = cls(folder)
        choices: Choices = {"method": method, "memory": memory, "seed": seed, "overrides": overrides}
        adopt(model.folder, _site(site), expanded(weights), expanded(config), choices)
        return model

    def update(
        self,
        site: Site | str | Path,
        *,
        from_version: int | None = None,
        extend: bool = False,
        add_structures: bool = False,
        started: float | None = None,
        **choices: Unpack[Choices],
    ) -> Result:
        """Learn another site as a new version, which becomes current only if its verdict is `pass`."""
        started = started or time.monotonic()
        from bbrnet.model.teaching import update

        return self.result(update(self.folder, _site(site), choices, started, from_version, extend, add_structures))

    def check(self, site: Site | str | Path, version: int) -> Result:
        """Add a site's scores, and nothing else of it, to a version's verdict."""
        from bbrnet.model.check import check

        check(self.folder, _site(site), version)
        return self.result(version)

    def evaluate(
        self,
        site: Site | str | Path,
        split: Scope | None = None,
        *,
        version: int | None = None,
        by: Sequence[str] = (),
        rule: Rule = "textbook",
    ) -> Evaluation:
        """Score a split, by default the test patients or else the validation ones. `by` names columns of cases.csv."""
        from bbrnet.model.evaluation import evaluate

        return evaluate(self.load(version), _site(site), split, by=by, rule=rule)

    def predict(self, image: ArrayLike | str | Path, *, version: int | None = None, **options: Any) -> Prediction:
        """Segment one array or file, in memory. `options` are `spacing`, `stacks` and `probabilities`."""
        from bbrnet.model.prediction import predict

        return predict(self.load(version), image, **options)

    def predict_files(
        self, inputs: Iterable[str | Path] | str | Path, out: str | Path, *, version: int | None = None, **options: Any
    ) -> Results:
        """Segment files and folders into `out`. `options` are those of `bbrnet predict`, such as `overlay=True`."""
        from bbrnet.model.file_prediction import Options, predict_files

        return predict_files(self.load(version), inputs, out, Options(**options))

    def export(self, path: str | Path, *, version: int | None = None) -> Path:
        """Write one ONNX file that segments images of any size."""
        from bbrnet.model.export import export

        return export(self.load(version), expanded(path))

    def inspect(
        self,
        site: Site | str | Path,
        *,
        version: int | None = None,
        sheet: str | Path | None = None,
        doubtful: str | Path | None = None,
    ) -> Inspection:
        """Check a site and rate each case's masks. `sheet` and `doubtful` name pictures to write."""
        from bbrnet.model.inspection import inspect_with_model

        sheet, doubtful = (path and expanded(path) for path in (sheet, doubtful))
        return inspect_with_model(self.load(version), _site(site), sheet=sheet, doubtful=doubtful)

    @property
    def current(self) -> int:
        """The number of the version in use."""
        return self._read().index.current

    def result(self, version: int | None = None) -> Result:
        """A version's verdict and scores, by default the current one's."""
        folder = self._read()
        return results(folder, [folder.version(version)])[0]

    def history(self) -> list[Result]:
        """Every version, oldest first."""
        folder = self._read()
        return results(folder, folder.versions())

    def use(self, version: int) -> Result:
        """Make a version current, whatever its verdict. Any other that waits for a decision is turned down."""
        from bbrnet.model.erasure import changing

        version = self._read().version(version).number
        with changing(self.folder) as writer:
            writer.verify(writer.version(version))
            writer.commit(current=version, waiting=[])
        return self.result(version)

    def memory(self, version: int | None = None) -> list[StoredFrame]:
        """The replay and witness frames of a version, by default the current one."""
        return self._read().version(version).frames

    def forget(self, patient: str, site: str) -> Erased:
        """Erase a patient's images, masks and scores from every version. The weights are not unlearnt."""
        from bbrnet.model.erasure import forget

        return forget(self._read().path, site, patient)

    def report(self, version: int | None = None, *, images: bool = True) -> str:
        """A version's report, as one self-contained HTML page."""
        from bbrnet.report.version_page import version_page

        folder = self._read()
        return version_page(folder, folder.version(version), images)

    def verify(self) -> None:
        """Check every file of every version against its checksum."""
        folder = self._read()
        for version in folder.versions():
            folder.verify(version)
            if not (report := folder.report_path(version.number)).is_file():
                note(f"{report} is missing. `bbrnet report --version {version.number}` makes a copy.")

    def load(self, version: int | None = None) -> Loaded:
        """A version's network and settings, by default the current one's."""
        from bbrnet.model.loaded import load

        return load(self._read(), version)

    def _read(self) -> Folder:
        return Folder.open(self.folder)


def _site(site: Site | str | Path) -> Site:
    from bbrnet.data.site import Site

    return site if isinstance(site, Site) else Site.open(site)
