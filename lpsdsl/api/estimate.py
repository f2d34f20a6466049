"""A number that knows its error."""

from __future__ import annotations

from typing import Any


class Estimate(float):
    """A float with `se`, the standard error that sampling gave it, and `exact`, true if it needed none."""

    se: float

    def __new__(cls, value: float, se: float = 0.0) -> Estimate:
        estimate = super().__new__(cls, value)
        estimate.se = float(se)
        return estimate

    @property
    def exact(self) -> bool:
        return self.se == 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimate, (float(self), self.se)
