"""A number that knows its error."""

from __future__ import annotations


class NumberWithError(float):
    """A float with `se`, the standard error that sampling gave it, and `exact`, true if it needed none."""

    se: float

    def __new__(cls, value: float, se: float = 0.0) -> NumberWithError:
        number = super().__new__(cls, value)
        number.se = float(se)
        return number

    @property
    def exact(self) -> bool:
        return self.se == 0
