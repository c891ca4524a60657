"""How much a site has to teach, which decides how long it is trained on."""

from bbrnet.methods.lesson import Lesson
from bbrnet.methods.reliability import to_audit
from bbrnet.metrics.dice import mean_per_structure
from bbrnet.training.schedule import Demand, demand_by_name
from bbrnet.training.scoring import score

_FRAMES = 96
_FAMILIAR_GAP = 0.03
_COMPETENT = 0.85


def demand(lesson: Lesson, *, measure: bool = True) -> Demand:
    """A site is familiar if the previous version outlines it nearly as well as the frames that it was trained on."""
    previous = lesson.previous
    by_name = demand_by_name(previous.structures if previous else (), lesson.network.structures)
    if not (previous and by_name == "images" and measure and lesson.replayed):
        return by_name
    new, known = (
        mean_per_structure(score(previous, (samples[i] for i in to_audit(samples, _FRAMES)), quick=True).values())
        for samples in (lesson.samples, lesson.replayed)
    )
    # A version that is poor at its own sites has more to learn everywhere.
    close = all(name in known and dice >= max(known[name] - _FAMILIAR_GAP, _COMPETENT) for name, dice in new.items())
    return "little" if new and close else "images"
