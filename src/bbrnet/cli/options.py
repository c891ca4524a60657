"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

SiteArgument = Annotated[Path, Argument(metavar="SITE", help="The folder of one hospital's or scanner's data.")]
ModelOption = Annotated[Path, Option("--model", metavar="DIR", help="The model folder.")]
JsonOption = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
VersionOption = Annotated[int | None, Option("--version", metavar="N", help="A version other than the current one.")]
NameOption = Annotated[str | None, Option("--name", metavar="NAME", help="The site's name, if not its own.")]
LabelOption = Annotated[
    list[str] | None,
    Option("--label", metavar="NAME=VALUE", help="Name a mask value without touching the site. Can be repeated."),
]
CacheOption = Annotated[
    Path | None,
    Option("--cache", metavar="DIR", help="Keep the decoded frames, which are patient images, here for the next run."),
]
