"""What is wrong with a site's files, gathered so that the user sees all of it at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bbrnet.errors import InputError
from bbrnet.progress import note

_MOST_LISTED = 200


@dataclass(frozen=True)
class Problem:
    file: str
    message: str
    fatal: bool = True
    """False for a fault that a public data set is known to ship with. Its case is left out, and work goes on."""

    def __str__(self) -> str:
        return f"{self.file}: {self.message}" + ("" if self.fatal else " The case is left out.")


class FileError(InputError):
    """One file cannot be used."""

    def __init__(self, file: Path | str, message: str, fatal: bool = True) -> None:
        super().__init__(file, message, fatal)
        self.problem = Problem(str(file), message, fatal)

    def __str__(self) -> str:
        return str(self.problem)


class DamagedError(FileError):
    """A file is cut short, or is not what its name says."""


@contextmanager
def collect(problems: list[Problem]) -> Iterator[None]:
    """Add this block's FileError to `problems`, and go on."""
    try:
        yield
    except FileError as error:
        problems.append(error.problem)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blame `path` for a failure in this block. Format libraries raise errors of every type on a damaged file."""
    try:
        yield
    except (InputError, ImportError):
        raise
    except FileNotFoundError as error:
        raise FileError(path, "is missing. Restore it, or correct the path.") from error
    except PermissionError as error:
        raise FileError(path, "may not be read by this user. Change its permissions.") from error
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1][:200]
        message = f"cannot be read: it is cut short, damaged or not of this format ({cause}). Copy or export it again."
        raise DamagedError(path, message) from error


def read_text(path: Path) -> str:
    with reading(path):
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise FileError(path, "is not UTF-8 text. Save it again with the encoding UTF-8.") from error


def refuse(site: str, problems: Sequence[Problem]) -> None:
    """Raise one error for all the problems if any is fatal, else tell the user of them."""
    if not any(problem.fatal for problem in problems):
        for problem in problems:
            note(str(problem))
        return
    lines = [f"Site {site} has {len(problems)} problem{'s' if len(problems) > 1 else ''}:"]
    alike: dict[str, list[Problem]] = {}
    for problem in problems[:_MOST_LISTED]:
        alike.setdefault(problem.message, []).append(problem)
    for first, *others in alike.values():
        lines += [f"  {first}", *(f"    The same for {other.file}" for other in others)]
    if len(problems) > _MOST_LISTED:
        lines.append(f"  and {len(problems) - _MOST_LISTED} more, which `bbrnet inspect` lists.")
    raise InputError("\n".join(lines))
