"""A family as its statement wrote it: a few indexed sums, however many weights they hold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from lpsdsl.symbolic.typesetting import Plain

# The index of the hidden unit that a field acts on.
UNIT_INDEX = "k"


@dataclass(frozen=True)
class Summand:
    """The sum over `ranges` of `weight` times `statistic`, typeset.

    Where the statistic is a product with one factor that runs freely over a whole group of
    hidden variables, `field` holds that group's name and what multiplies the unit UNIT_INDEX.
    """

    ranges: tuple[str, ...]
    weight: str
    statistic: str
    holds_hidden: bool = False
    field: tuple[str, str] | None = None


class RuleNotation(Protocol):
    def condition(self, style: Plain) -> str: ...


class Notation(Protocol):
    def summands(self, style: Plain) -> list[Summand]: ...
