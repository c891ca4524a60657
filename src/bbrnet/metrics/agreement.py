"""Bland and Altman's agreement between two measurements of each patient."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bbrnet.metrics.intervals import Interval


@dataclass(frozen=True)
class Agreement:
    predicted: NDArray[np.floating]
    drawn: NDArray[np.floating]

    @property
    def differences(self) -> NDArray[np.floating]:
        return self.predicted - self.drawn

    @property
    def bias(self) -> float:
        return float(self.differences.mean())

    @property
    def limits(self) -> Interval | None:
        """Where 95% of differences are expected to lie. One patient gives none."""
        if len(self.drawn) < 2:
            return None
        spread = 1.96 * float(self.differences.std(ddof=1))
        return self.bias - spread, self.bias + spread

    def summary(self) -> dict[str, Any]:
        error = float(np.abs(self.differences).mean())
        return {"patients": len(self.drawn), "mae": error, "bias": self.bias, "limits": self.limits}
