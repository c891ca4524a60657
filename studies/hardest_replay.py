"""A method of one's own: remember the frames that the network still gets most wrong."""

from statistics import fmean

import numpy as np

from bbrnet.methods.memory import highest
from bbrnet.methods.table import METHODS, Method
from bbrnet.metrics.dice import frame_dice
from bbrnet.networks.segmenter import Segmenter


def keep_hardest(lesson, count):
    errors = [
        1 - fmean(frame_dice(labels, sample.mask, sample.structures).values() or [1])
        for sample, labels in Segmenter(lesson.network).segment(lesson.samples)
    ]
    return highest(lesson.samples, np.array(errors), count, lesson.rng)


METHODS["hardest-replay"] = Method(keep=keep_hardest)
