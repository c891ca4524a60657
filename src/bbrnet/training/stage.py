"""Learning one site: grow the network, train it, refill the memory."""

import time
from copy import deepcopy
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from bbrnet.data.frames import Sample
from bbrnet.errors import InputError
from bbrnet.methods.corruption import corrupt
from bbrnet.methods.lesson import Lesson
from bbrnet.methods.memory import Kept, share
from bbrnet.methods.table import find_method
from bbrnet.networks.base import Network
from bbrnet.networks.hardware import best_device, keep_freed_memory
from bbrnet.networks.table import NetworkSettings, build_network
from bbrnet.training import distributed
from bbrnet.training.loop import Checkpoint, Loop
from bbrnet.training.settings import Settings

_STATE = "method."


@dataclass(frozen=True)
class Learner:
    """All that is carried from one site to the next."""

    network: Network
    memory: list[Kept] = field(default_factory=list)
    state: dict[str, np.ndarray] = field(default_factory=dict)

    def tensors(self) -> dict[str, np.ndarray]:
        weights = {name: tensor.cpu().numpy().copy() for name, tensor in self.network.state_dict().items()}
        return weights | {_STATE + name: array for name, array in self.state.items()}

    @classmethod
    def restore(
        cls, settings: NetworkSettings, structures: tuple[str, ...], tensors: dict[str, np.ndarray], memory: list[Kept]
    ) -> "Learner":
        network = build_network(settings, structures)
        network.load_state_dict({k: torch.tensor(v) for k, v in tensors.items() if not k.startswith(_STATE)})
        state = {k.removeprefix(_STATE): v for k, v in tensors.items() if k.startswith(_STATE)}
        return cls(_placed(network).eval(), memory, state)


@dataclass(frozen=True)
class Stage:
    learner: Learner
    curve: list[dict[str, float]]
    steps: int
    seconds: float


def learn(
    previous: Learner | None,
    train: list[Sample],
    val: list[Sample],
    settings: Settings,
    checkpoint: Checkpoint | None = None,
    deadline: float | None = None,
) -> Stage:
    """Train on a site and keep some of it. `previous` is left as it was; `deadline` is a `time.monotonic()`."""
    stage = fit(previous, train, val, settings, checkpoint, deadline)
    return replace(stage, learner=remember(stage.learner, train, settings))


def fit(
    previous: Learner | None,
    train: list[Sample],
    val: list[Sample],
    settings: Settings,
    checkpoint: Checkpoint | None = None,
    deadline: float | None = None,
) -> Stage:
    """Train on a site, leaving the memory as it was."""
    start, method = time.monotonic(), find_method(settings.method)
    _check_batches(settings)
    keep_freed_memory()
    distributed.join()
    structures = tuple(dict.fromkeys(name for sample in train for name in sample.structures))
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(settings.seed)
        network = deepcopy(previous.network) if previous else build_network(settings.network, structures)
        network.grow(structures)
        learner = Learner(_placed(network))
        if previous:
            learner = Learner(network, share(previous.memory, settings.memory.frames), previous.state)
        # A method without replay leaves the memory for a later one to use.
        used = learner if method.keep else replace(learner, memory=[])
        lesson = replace(_lesson(used, train, settings), previous=previous.network if previous else None)
        end = Loop(lesson, used.memory, val, method, settings).run(checkpoint, deadline)
    network.eval()
    return Stage(learner, end.curve, end.steps, end.earlier_seconds + time.monotonic() - start)


def remember(learner: Learner, train: list[Sample], settings: Settings) -> Learner:
    """Add a learnt site to the memory and to the method's state."""
    method, lesson = find_method(settings.method), _lesson(learner, train, settings)
    state = method.consolidate(lesson) if method.consolidate else {}
    if severity := settings.memory.corruption:
        lesson = replace(lesson, samples=[corrupt(sample, severity, lesson.rng) for sample in train])
    chosen = method.keep(lesson, settings.memory.frames) if method.keep and settings.memory.frames else []
    return Learner(learner.network, share(_interleave(learner.memory, chosen), settings.memory.frames), state)


def _interleave(memory: list[Kept], chosen: list[Kept]) -> list[Kept]:
    """More data from a known site takes turns with what is kept of it, so that neither pushes the other out."""
    sites = {kept.sample.frame.site for kept in chosen}
    known = [kept for kept in memory if kept.sample.frame.site in sites]
    others = [kept for kept in memory if kept.sample.frame.site not in sites]
    digests = {kept.sample.frame.digest for kept in known}
    fresh = [kept for kept in chosen if kept.sample.frame.digest not in digests]
    return others + [kept for _, kept in sorted([*enumerate(known), *enumerate(fresh)], key=lambda turn: turn[0])]


def _lesson(learner: Learner, train: list[Sample], settings: Settings) -> Lesson:
    replayed = [kept.sample for kept in learner.memory]
    rng = np.random.default_rng([settings.seed, 2])
    return Lesson(train, learner.network, None, replayed, learner.state, settings.memory, settings.loss, rng)


def _placed(network: Network) -> Network:
    return network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def _check_batches(settings: Settings) -> None:
    processes = distributed.world_size()
    if settings.schedule.batch % processes or settings.memory.batch % processes:
        raise InputError(
            f"With {processes} processes, set schedule.batch and memory.batch to multiples of {processes}."
        )
