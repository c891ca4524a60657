"""`reliable-bbr` with one part taken out at a time."""

from dataclasses import replace

from bbrnet.methods.parts import keep_random
from bbrnet.methods.table import METHODS

METHODS["no-teacher"] = replace(METHODS["reliable-bbr"], penalty=None)
METHODS["no-trust-sampler"] = replace(METHODS["reliable-bbr"], resampler=None)
METHODS["random-memory"] = replace(METHODS["reliable-bbr"], keep=keep_random)
METHODS["no-blend"] = replace(METHODS["reliable-bbr"], blend=0)
