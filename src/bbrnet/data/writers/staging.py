"""Results appear whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bbrnet.errors import InputError


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield a folder to write in. Its files move to `destination` if the block ends well, and never through a link."""
    try:
        destination.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=destination) as name:
            yield Path(name)
            for file in [path for path in Path(name).rglob("*") if path.is_file()]:
                target = destination / file.relative_to(name)
                target.parent.mkdir(exist_ok=True)
                file.replace(target)
    except OSError as error:
        # A move that fails names its target second.
        place, cause = error.filename2 or destination, error.strerror or error
        raise InputError(
            f"{place}: cannot write here ({cause}). Choose another place, writable and with room."
        ) from error
