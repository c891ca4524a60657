"""What DICOM headers tell a layout: patients, and which Segmentation is drawn on which image."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from bbrnet.data.case import Found, some
from bbrnet.data.legend import Legend
from bbrnet.data.problems import FileError, reading
from bbrnet.data.pseudonyms import hash_patient
from bbrnet.data.readers import file_kind


class DicomIndex:
    def __init__(self, files: Iterable[Path], found: Found) -> None:
        self.patients: dict[Path, str] = {}
        self.sources: dict[Path, set[str]] = {}
        """For each Segmentation, the UIDs of its images."""
        self.unreadable: set[Path] = set()
        """Damaged files, and those that are no image, such as reports."""
        self.images: dict[str, list[Path]] = {}
        self._unblanked: list[str] = []
        for path in files:
            try:
                if file_kind(path) == "dicom":
                    with reading(path):
                        self._add(path, found)
            except FileError as error:
                found.problems.append(error.problem)
                self.unreadable.add(path)
        if self._unblanked:
            found.notes.append(
                f"No ultrasound region fits {some(self._unblanked)}, so names that are burnt in may remain. "
                "Look at them with `bbrnet inspect --sheet`."
            )

    def drawn_on(self, mask: Path) -> list[Path]:
        """A Segmentation's images. Some tools give many images one UID, which then tells nothing."""
        known = (self.images.get(uid, []) for uid in sorted(self.sources.get(mask, ())))
        return [paths[0] for paths in known if len(paths) == 1]

    def _add(self, path: Path, found: Found) -> None:
        from bbrnet.data.readers import dicom, segmentation

        header = dicom.read_dataset(path)
        if segmentation.is_segmentation(header):
            self.sources[path] = segmentation.source_images(header)
            found.segments[path] = segmentation.segment_names(header)
        elif dicom.is_document(header):
            self.unreadable.add(path)
        else:
            self.images.setdefault(str(header.get("SOPInstanceUID")), []).append(path)
            if patient := str(header.get("PatientID") or "").strip():
                self.patients[path] = hash_patient(patient)
            if header.get("Modality") == "US" and not dicom.has_region(header):
                self._unblanked.append(path.name)


def number_segments(found: Found) -> None:
    """Give each segment a mask value: the one that the site declares for its name, or else for its number."""
    if not found.segments:
        return
    if found.legend.binary:
        names = dict.fromkeys(name for segments in found.segments.values() for name in segments.values())
        found.legend = Legend(dict(enumerate(names, 1)))
        others = [path for case in found.cases for path in case.source.masks if path not in found.segments]
        if others and len(names) > 1:
            found.complain(
                others[0], "has values without names, unlike the DICOM Segmentations. Name them in site.toml."
            )
    values = {path: _values(found, path) for path in found.segments}
    for place, case in enumerate(found.cases):
        segments = {name: value for path in case.source.masks for name, value in values.get(path, {}).items()}
        found.cases[place] = replace(case, source=replace(case.source, segments=tuple(segments.items())))


def _values(found: Found, path: Path) -> dict[str, int]:
    from bbrnet.data.readers.segmentation import SNOMED

    declared, segments = found.legend.names, found.segments[path]
    by_name = {name: value for value, name in reversed(list(declared.items()))}
    values = {}
    for number, name in segments.items():
        # A number must not turn one known structure into another.
        clashes = declared.get(number) in segments.values() or {name, declared.get(number)} <= set(SNOMED.values())
        if name not in by_name and (number not in declared or clashes):
            found.complain(path, f"has the segment {name}, which site.toml does not name. Add it under [labels].")
        values[name] = by_name.get(name, number)
    return values
