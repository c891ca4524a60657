"""The commands that show and erase the frames that a model keeps."""

from collections import Counter
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

import bbrnet
from bbrnet.cli.options import JsonOption, ModelOption, VersionOption
from bbrnet.cli.output import print_json, print_table, say

_COLUMNS = ("site", "patient", "case", "index", "role")
_NOT_UNLEARNT = (
    "The weights are not unlearnt: what a version learnt from this patient stays in it. "
    "Copies of the model folder and of its reports are not touched."
)


def list_frames(model: ModelOption, version: VersionOption = None, json: JsonOption = False) -> None:
    """List a version's replay and witness frames."""
    frames = bbrnet.Model.open(model).memory(version)
    rows = [[getattr(frame, column) for column in _COLUMNS] for frame in frames]
    if json:
        print_json({"frames": [dict(zip(_COLUMNS, row, strict=True)) for row in rows]})
        return
    print_table(_COLUMNS, sorted(rows))
    roles = Counter(frame.role for frame in frames)
    say(f"\n{roles['replay']} replay and {roles['witness']} witness frames. Other versions may keep others.")


def forget(
    patient: Annotated[str, Argument(metavar="PATIENT", help="The patient's name at the site.")],
    site: Annotated[str, Option(metavar="NAME", help="The site's name in the model.")],
    model: ModelOption,
    json: JsonOption = False,
) -> None:
    """Erase a patient's images and masks from every version."""
    erased = bbrnet.Model.open(model).forget(patient, site)
    if json:
        print_json(asdict(erased) | {"note": _NOT_UNLEARNT})
        return
    say(f"Erased {erased.frames} frames of {patient} at {site}. Later updates leave this patient out.")
    for number, verdict in erased.verdicts.items():
        say(f"Without this patient, the verdict of version {number} is {verdict}. The current version stays as it is.")
    if erased.trained:
        say(f"Versions trained on this patient: {', '.join(map(str, erased.trained))}.")
    say(_NOT_UNLEARNT)
