"""`bbrnet export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bbrnet.cli.options import JsonOption, ModelOption, VersionOption
from bbrnet.cli.output import mention_waiting, print_json, say


def export(
    model: ModelOption,
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    version: VersionOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write one ONNX file that segments images of any size. It holds no patient data."""
    from bbrnet.data.paths import expanded
    from bbrnet.model import export as exporting
    from bbrnet.model.model import Model

    loaded = Model.open(model).load(version)
    out = exporting.export(loaded, expanded(out))
    mention_waiting(loaded.waiting, loaded.number)
    if as_json:
        print_json({"version": loaded.number, "file": str(out), "structures": loaded.network.structures})
    else:
        say(f"Wrote version {loaded.number} to {out}. It outlines {', '.join(loaded.network.structures)}.")
