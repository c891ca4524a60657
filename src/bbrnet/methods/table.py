"""Methods by name. Each is a composition of parts; add an entry to `METHODS` to register one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bbrnet.errors import InputError
from bbrnet.methods import baselines, parts
from bbrnet.methods.lesson import Lesson
from bbrnet.methods.losses import Loss, total_loss
from bbrnet.methods.memory import Kept
from bbrnet.methods.reliability import by_trust
from bbrnet.methods.teacher import follow_teacher
from bbrnet.methods.trusted import keep_reliable


@dataclass(frozen=True)
class Method:
    sampler: Callable[[Lesson], np.ndarray] = parts.uniform
    """How often to draw each of the site's frames."""
    resampler: Callable[[Lesson], np.ndarray] | None = None
    """Takes over from `sampler` part-way, when the network knows the site well enough to be asked."""
    keep: Callable[[Lesson, int], list[Kept]] | None = None
    """Up to so many of the site's frames for the memory, best first. Without it nothing is replayed."""
    loss: Callable[[Lesson], Loss] = total_loss
    """Makes the loss for a site."""
    penalty: Callable[[Lesson], Loss] | None = None
    """Makes a term that is added to the loss from the second site on."""
    consolidate: Callable[[Lesson], dict[str, np.ndarray]] | None = None
    """Arrays to hand to the next site as `Lesson.state`. They are stored, so they must hold no patient data."""
    blend: float = 0.0
    """The share of the previous version's weights to mix into the result, unless that costs the new site.

    Nothing is mixed where the site brings a new structure, or is familiar.
    """


METHODS: dict[str, Method] = {
    "finetune": Method(),
    "weighted-only": Method(sampler=parts.weighted),
    "replay": Method(keep=parts.keep_random),
    "weighted-replay": Method(sampler=parts.weighted, keep=parts.keep_random),
    "class-replay": Method(keep=parts.keep_by_class),
    "boundary-replay": Method(keep=parts.keep_by_boundary),
    "bbr": Method(sampler=parts.weighted, keep=parts.keep_by_both),
    "ewc": Method(penalty=baselines.elastic_penalty, consolidate=baselines.fisher_information),
    "lwf": Method(penalty=baselines.distil_new_frames),
    "der++": Method(keep=parts.keep_random, penalty=baselines.match_replayed_logits),
    "reliable-bbr": Method(resampler=by_trust, keep=keep_reliable, penalty=follow_teacher, blend=0.25),
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"No method is registered as {name!r}. Choose from: {', '.join(METHODS)}.")
    return METHODS[name]
