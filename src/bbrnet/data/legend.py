"""Which mask values are which structure, and the `--label` options that change it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bbrnet.data.frames import IGNORE
from bbrnet.errors import InputError

FOREGROUND = "foreground"
COLOUR = 1 << 24
"""Added to 0xRRGGBB, so that a colour and a number never share a value."""

_NOT_STRUCTURES = {"background": 0, "ignore": IGNORE}
_BACKGROUNDS = ("background", "bg", "clear_label", "none", "unlabeled", "unlabelled")

Labels = Sequence[str] | Mapping[str, Any]
"""`NAME=VALUE` and `OLD=NEW` texts, or a mapping of the same. A value is a number, a colour or a list of them."""


def canonical(name: str) -> str:
    """One spelling for `Left Ventricle`, `LeftVentricle` and `left-ventricle`."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\W_]+", "_", words.casefold()).strip("_")


def show_value(value: int) -> str:
    return f"#{value - COLOUR:06x}" if value >= COLOUR else str(value)


def parse_values(given: object) -> list[int] | None:
    """The mask values in `3`, `[3, 4]`, `"3,4"` or `"#ff0000"`. None if it is anything else."""
    parts = given if isinstance(given, list | tuple) else str(given).strip(" []").split(",")
    values = []
    for text in (str(part).strip() for part in parts):
        if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
            red, green, blue = bytes.fromhex(text[1:])
            values.append(red if red == green == blue else COLOUR + int(text[1:], 16))
        elif re.fullmatch(r"-?[0-9]{1,7}(\.0*)?", text):
            values.append(int(float(text)))
        else:
            return None
    return values or None


@dataclass(frozen=True)
class Legend:
    names: Mapping[int, str]
    """The name of each mask value. `background` and `ignore` are not structures."""
    binary: bool = False
    """True where no values were declared: whatever a two-valued mask holds is the one structure."""

    @classmethod
    def automatic(cls) -> "Legend":
        return cls({1: FOREGROUND}, binary=True)

    @classmethod
    def declare(cls, entries: Iterable[tuple[str, object]]) -> "Legend":
        """From (name, values) pairs as typed. Raises ValueError, for the caller to name the file."""
        names: dict[int, str] = {}
        for typed, given in entries:
            name, values = canonical(typed), parse_values(given)
            if not name or values is None:
                raise ValueError(f"{typed} = {given!r} must be a name and a whole number, a list, or '#rrggbb'")
            if min(values) < 0 and name not in _NOT_STRUCTURES:
                raise ValueError(f"{name} needs a whole number from 0. Only background and ignore may be negative")
            for value in values:
                if names.setdefault(value, name) != name:
                    raise ValueError(f"{names[value]} and {name} both have the value {show_value(value)}")
        if names.get(0) in _BACKGROUNDS:
            del names[0]
        if 0 in names and "background" not in names.values():
            raise ValueError(f"{names[0]} has the value 0, which is the background unless background has another")
        if len(set(names.values())) >= IGNORE:
            raise ValueError(f"a site can have at most {IGNORE - 1} structures")
        return cls(names)

    @property
    def structures(self) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(self.names.values()) if name not in _NOT_STRUCTURES)

    def numbers(self) -> dict[int, int]:
        """What each mask value becomes in a Sample."""
        number = {name: place for place, name in enumerate(self.structures, 1)} | _NOT_STRUCTURES
        return {0: 0} | {value: number[name] for value, name in self.names.items()}

    def keeping(self, structures: Sequence[str]) -> "Legend":
        """The same legend, with every other structure as background."""
        return self._renamed({name: "background" for name in self.structures if name not in structures})

    def relabel(self, labels: Labels) -> "Legend":
        """Apply `--label` options: the values first, then the new names."""
        pairs = _pairs(labels)
        try:
            given = Legend.declare((name, value) for name, value in pairs if not _is_name(value)).names
        except ValueError as error:
            raise InputError(f"--label: {error}.") from error
        legend = self
        if given:
            kept = {v: name for v, name in self.names.items() if v not in given and name not in given.values()}
            legend = Legend(given if self.binary else kept | dict(given))
        renames = {canonical(old): canonical(new) for old, new in pairs if _is_name(new)}
        if unknown := renames.keys() - set(legend.structures):
            raise InputError(
                f"--label: the site has no structure {', '.join(sorted(unknown))} to rename. It has "
                f"{', '.join(legend.structures)}. Write OLD=NEW to rename one, or NAME=VALUE to name a mask value."
            )
        return legend._renamed(renames)

    def _renamed(self, renames: Mapping[str, str]) -> "Legend":
        return Legend({value: renames.get(name, name) for value, name in self.names.items()}, self.binary)


def _is_name(given: object) -> bool:
    return isinstance(given, str) and given.strip()[:1].isalpha()


def _pairs(labels: Labels) -> list[tuple[str, Any]]:
    if isinstance(labels, Mapping):
        return [(str(name), value) for name, value in labels.items()]
    pairs = []
    for text in [labels] if isinstance(labels, str) else labels:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--label {text}: write NAME=VALUE, such as lesion=255, or OLD=NEW.")
        pairs.append((name, value))
    return pairs
