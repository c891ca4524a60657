"""What an update refuses, before any training and with the model folder untouched."""

from bbrnet.data.case import some
from bbrnet.data.site import Site
from bbrnet.errors import InputError
from bbrnet.model.run import Material
from bbrnet.model.settings import ModelSettings
from bbrnet.model.witnesses import copies
from bbrnet.store.folder import Folder
from bbrnet.store.records import Lesson, Version

_MOST_LISTED = 200


def require_decision(folder: Folder) -> None:
    """Going on from the current version unasked would drop the waiting version's site unseen."""
    if folder.index.waiting:
        waiting, current = folder.version(folder.index.waiting[-1]), folder.index.current
        raise InputError(
            f"Version {waiting.number} of {folder.path} learnt {waiting.lesson.site}, did not pass "
            f"({waiting.verdict.outcome}), and waits for a decision. Add --from {waiting.number} to build on it, or "
            f"--from {current} to go on without it. `bbrnet use` also settles it."
        )


def require_right_name(folder: Folder, parent: Version, site: Site, extend: bool) -> None:
    """Two folders of one name are one site only if the user says so."""
    sites = folder.sites(parent.number)
    if site.name in sites and not extend:
        raise InputError(
            f"{site.path}: version {parent.number} has already learnt a site called {site.name}. "
            "Add --extend if this is more data from that site, or give another site a name of its own with --name."
        )
    if extend and site.name not in sites:
        raise InputError(
            f"{site.path}: there is no site {site.name} to extend. Version {parent.number} has learnt "
            f"{', '.join(sites)}. Say which one this is with --name, or drop --extend."
        )


def require_same_network(parent: ModelSettings, settings: ModelSettings) -> None:
    """The weights fit one network only."""
    old, new = parent.network.model_dump(mode="json"), settings.network.model_dump(mode="json")
    if changes := [f"network.{key} from {old[key]} to {new[key]}" for key in old if old[key] != new[key]]:
        raise InputError(
            f"An update cannot change the network, and these settings change {', '.join(changes)}. "
            "Drop that --preset, --config or --set, or train a new model."
        )


def require_shared_structure(parent: Version, site: Site, structures: tuple[str, ...], add: bool) -> None:
    """With no name in common, the likeliest cause is another spelling of the same thing."""
    known = parent.structures
    if site.unnamed and (structures[0] in known or not add):
        raise InputError(
            f"{site.path} does not name its structure, so it cannot be matched with the model's: {', '.join(known)}. "
            f"Name it, as in --label NAME=255. For the model's {known[0]}, write --label {known[0]}=255."
        )
    if not add and not set(structures) & set(known):
        raise InputError(
            f"{site.path} shares no structure name with the model. The site has: {', '.join(structures)}. "
            f"The model has: {', '.join(known)}. If they are the same things, map them, as in "
            f"--label {structures[0]}={known[0]}. If they are all new, add them with --add-structures."
        )


def require_same_names(material: Material, lessons: list[Lesson]) -> None:
    """Splits, witnesses and erasures go by name, so a renamed patient would count as a second one."""
    site, samples = material.site, material.train + material.val
    marks = {mark for lesson in lessons if lesson.site == site.name for mark in lesson.marks.items()}
    moved = {digest: patient for patient, digest in marks - {(s.frame.patient, s.frame.digest) for s in samples}}
    found = (s.frame for s in copies(samples, moved) if (s.frame.patient, s.frame.digest) not in marks)
    if renamed := sorted({f"{frame.patient} was {moved[frame.digest]}" for frame in found}):
        raise InputError(
            f"{site.path}: the model knows the images of these patients under other names, so they would lose their "
            f"splits: {some(renamed, _MOST_LISTED)}. Give them their former names in the patient column of cases.csv, "
            "or remove their cases."
        )


def require_unseen_witnesses(material: Material, versions: list[Version]) -> None:
    """A witness that is trained on would hide any forgetting."""
    witnesses = {frame.digest: frame for version in versions for frame in version.kept("witness")}
    if found := copies(material.train, witnesses):
        frame, witness = found[0].frame, witnesses[found[0].frame.digest]
        cases = list(dict.fromkeys(sample.frame.case for sample in found))
        raise InputError(
            f"{material.site.path}: case {frame.case} would be trained on, but it is a witness in the model "
            f"(case {witness.case} of {witness.site}). Remove these cases, or put their patients in the val split: "
            f"{some(cases, _MOST_LISTED)}."
        )


def require_still_held_out(material: Material, lessons: list[Lesson]) -> None:
    """Another site's validation patients must not be trained on, nor its test patients used at all."""
    for split, samples in (("test", material.train + material.val), ("val", material.train)):
        others = (lesson for lesson in lessons if lesson.site != material.site.name)
        held = {mark: each.site for each in others for p, mark in each.marks.items() if each.splits[p] == split}
        if found := copies(samples, held):
            raise InputError(
                f"{material.site.path}: case {found[0].frame.case} has an image of a {split} patient of "
                f"{held[found[0].frame.digest]}. Remove these patients, or put them in the {split} split: "
                f"{some(sorted({sample.frame.patient for sample in found}), _MOST_LISTED)}."
            )
