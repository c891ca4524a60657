"""The saved state of a run that may be stopped."""

from dataclasses import dataclass
from pathlib import Path

from bbrnet.errors import InputError
from bbrnet.progress import note
from bbrnet.store import files
from bbrnet.store.arrays import Arrays, pack, unpack
from bbrnet.store.writer import CHECKPOINTS


@dataclass(frozen=True)
class Checkpoint:
    """One file, named by the run's key and by its own checksum. Another run's is never loaded."""

    folder: Path
    key: str

    def load(self) -> Arrays | None:
        """The state last saved under this key."""
        for path in sorted((self.folder / CHECKPOINTS).glob(f"{self.key}-*.safetensors")):
            try:
                return unpack(files.read_checked(path, path.stem.removeprefix(f"{self.key}-")))
            except InputError:
                note(f"{path} is damaged, so the run does not resume from it.")
        return None

    def save(self, state: Arrays) -> None:
        """Save the state, and only then drop the one before."""
        data = pack(state)
        path = self.folder / CHECKPOINTS / f"{self.key}-{files.checksum(data)}.safetensors"
        with files.writing_to(self.folder):
            path.parent.mkdir(exist_ok=True)
            files.replace(path, data)
            for earlier in set(path.parent.iterdir()) - {path}:
                earlier.unlink()
