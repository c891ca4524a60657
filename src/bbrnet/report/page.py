"""The templates of the reports. They escape everything that they are given."""

from jinja2 import Environment, PackageLoader, StrictUndefined

PAGES = Environment(
    loader=PackageLoader("bbrnet.report", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
PAGES.filters["dice"] = lambda value: "\N{EN DASH}" if value is None else f"{value:z.3f}"
PAGES.filters["signed"] = lambda value: "\N{EN DASH}" if value is None else f"{value:+z.3f}"
