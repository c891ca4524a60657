"""A study's report, as one self-contained page."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bbrnet.report.page import PAGES
from bbrnet.report.tables import Table


@dataclass(frozen=True)
class Picture:
    title: str
    path: Path
    note: str

    def encoded(self) -> str:
        return base64.b64encode(self.path.read_bytes()).decode()


def study_page(
    title: str, notes: Sequence[str], tables: Sequence[Table], figures: Sequence[Picture], failures: Mapping[str, str]
) -> str:
    template = PAGES.get_template("study_page.html")
    return template.render(title=title, notes=notes, tables=tables, figures=figures, failures=failures)
