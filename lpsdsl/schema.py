"""Variables, with their domains and columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.errors import Span

Role = Literal["visible", "hidden", "given"]
Kind = Literal["spin", "binary", "integer", "categorical", "real"]

MAX_LEVELS = 1_000
MAX_LAG = 1_000
# The level of a hidden variable's lag at a unit's first occasion.
START = "start"


@dataclass(frozen=True)
class Domain:
    """The states of a variable, numbered from 0.

    `levels` spells each state as the model declares it; an integer range lists its
    numbers. It is empty for `real`, for `spin` and `binary` without braces, and for a
    bare `categorical` that has not met its data. `words` are the data's words for the
    values of a labelled integer range. A categorical variable's first level is its
    reference and has no weights, but for `potts`, where `has_reference` is false.
    """

    kind: Kind
    levels: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    has_reference: bool = True

    @property
    def is_two_state(self) -> bool:
        """Whether it is `spin` or `binary`, and so has a low and a high state."""
        return self.kind in ("spin", "binary")

    @property
    def size(self) -> int:
        """The number of states; 0 for `real`."""
        return 2 if self.is_two_state else len(self.levels)

    @property
    def values(self) -> tuple[int, ...]:
        """The number that each state stands for in a product; empty unless the domain is numeric."""
        if self.kind == "integer":
            return tuple(int(level) for level in self.levels)
        return {"spin": (-1, 1), "binary": (0, 1)}.get(self.kind, ())


@dataclass(frozen=True)
class Site:
    """A column of an alignment: the focus sequence's residue number and letter there, or else its place from 1.

    Where gaps are ignored, a gap is no level, and its state is MISSING.
    """

    number: int
    letter: str = ""
    gaps_ignored: bool = False


@dataclass(frozen=True)
class Time:
    """The rows are occasions, in the order of `column` or else of the file, of units that the `units` columns name."""

    column: str | None = None
    units: tuple[str, ...] = ()
    span: Span | None = field(default=None, compare=False, repr=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.units, self.column) if self.column else self.units


@dataclass(frozen=True)
class Lag:
    """The variable labelled `of`, some occasions earlier. `step` is the time between two in the fitted data."""

    of: str
    steps: int
    step: float | None = None


@dataclass(frozen=True)
class Variable:
    """One variable of a completed model.

    `group` is the declared name: the array's, or a scalar's own. `column` is None for a
    hidden or a lagged variable. `spelling` is how the data wrote each state, where that is known.
    """

    label: str
    group: str
    role: Role
    domain: Domain
    column: str | None = None
    spelling: tuple[str, ...] = ()
    span: Span | None = field(default=None, compare=False, repr=False)
    site: Site | None = None
    # As in its Declaration.
    missing: tuple[str, ...] = ()
    missing_if: tuple[tuple[str, str], ...] = ()
    time: Time | None = None
    lag: Lag | None = None

    @property
    def column_name(self) -> str:
        """What a table calls this variable, also if it reads no column."""
        return self.column or self.label

    @property
    def ignores_gaps(self) -> bool:
        return self.site is not None and self.site.gaps_ignored

    @property
    def state_names(self) -> tuple[str, ...]:
        """How to write each state for the user."""
        return self.spelling or self.domain.words or self.domain.levels or tuple(map(str, self.domain.values))


@dataclass(frozen=True)
class Declaration:
    """A variable statement before it has met the data.

    It holds either `members`, each with its default column, or the name of a `[*]`
    group. `sources` and `excluded` are the patterns after `from` and `except`.
    """

    role: Role
    domain: Domain
    # None for a column that an option names, and not the model.
    span: Span | None
    members: tuple[Variable, ...] = ()
    open_group: str | None = None
    sources: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    # The values that stand for missing cells.
    missing: tuple[str, ...] = ()
    # A row in which one of these columns has its value, and which ticks none of these boxes, did not answer them.
    missing_if: tuple[tuple[str, str], ...] = ()
    time: Time | None = None

    def member(self, label: str, group: str, span: Span | None) -> Variable:
        """A variable of this statement, which reads the column that is called by its label."""
        column = None if self.role == "hidden" else label
        return Variable(label, group, self.role, self.domain, column, (), span, None, self.missing, self.missing_if)


def with_role(variables: Sequence[Variable], *roles: Role) -> Ints:
    """The positions of the variables that have one of these roles."""
    return np.array([i for i, variable in enumerate(variables) if variable.role in roles], np.intp)
