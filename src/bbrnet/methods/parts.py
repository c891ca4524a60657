"""The paper's samplers, and its ways to fill the memory."""

import numpy as np

from bbrnet.methods.lesson import Lesson
from bbrnet.methods.memory import Kept, highest
from bbrnet.methods.priority import class_presence, class_scores, priorities


def uniform(lesson: Lesson) -> np.ndarray:
    return np.ones(len(lesson.samples))


def weighted(lesson: Lesson) -> np.ndarray:
    """The weighted sampler: frames in proportion to Eq. 12."""
    return class_scores(class_presence(lesson.samples, lesson.network.structures))


def keep_random(lesson: Lesson, count: int) -> list[Kept]:
    return highest(lesson.samples, uniform(lesson), count, lesson.rng)


def keep_by_class(lesson: Lesson, count: int) -> list[Kept]:
    return _keep_by_priority(lesson, count, alpha=1, beta=0)


def keep_by_boundary(lesson: Lesson, count: int) -> list[Kept]:
    return _keep_by_priority(lesson, count, alpha=0, beta=1)


def keep_by_both(lesson: Lesson, count: int) -> list[Kept]:
    return _keep_by_priority(lesson, count, lesson.memory.class_weight, lesson.memory.boundary_weight)


def _keep_by_priority(lesson: Lesson, count: int, alpha: float, beta: float) -> list[Kept]:
    """Algorithm 1, lines 16-29."""
    priority = priorities(lesson.samples, lesson.network.structures, alpha, beta)
    return highest(lesson.samples, priority, count, lesson.rng)
