"""Totals, the statistics that are tables over them, and the rules that say which rows are possible."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.errors import Span
from lpsdsl.patterns import Rows
from lpsdsl.symbolic.basis import RealColumn
from lpsdsl.symbolic.typesetting import RuleNotation

COMPARE: Mapping[str, Callable[..., Flags]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
POWER = "^"

# What adds to a total: a discrete variable, or a threshold on a real one.
Addend = int | RealColumn


@dataclass(frozen=True, eq=False)
class Total:
    """A sum of functions of single variables, counted from 0.

    A row's *position* is Σ steps[i, state of variables[i]], and lies in 0 … size - 1. Every variable has a
    state whose step is 0, and the last column of `steps` is 0, so that a MISSING state adds nothing. In a rule,
    a threshold on a real `given` variable may add a step too, where it is passed: those are the `cuts`.
    """

    variables: Ints  # ascending
    states: Ints  # how many each variable has
    steps: Ints  # (variables, most states + 1)
    cuts: tuple[tuple[RealColumn, int], ...] = ()

    @classmethod
    def of(cls, addends: Mapping[Addend, Ints]) -> Total:
        """From each addend's step by state, of which the least is 0. A threshold has two states."""
        variables = sorted(key for key, steps in addends.items() if isinstance(key, int) and steps.any())
        states = np.array([len(addends[variable]) for variable in variables], np.intp)
        steps = np.zeros((len(variables), states.max(initial=0) + 1), np.int64)
        for row, variable in zip(steps, variables, strict=True):
            row[: len(addends[variable])] = addends[variable]
        cuts = tuple((key, int(step[1])) for key, step in addends.items() if isinstance(key, RealColumn))
        return cls(np.array(variables, np.intp), states, steps, cuts)

    @cached_property
    def addends(self) -> dict[Addend, Ints]:
        discrete = zip(self.variables.tolist(), self.states, self.steps, strict=True)
        by_state: dict[Addend, Ints] = {variable: steps[:count] for variable, count, steps in discrete}
        return by_state | {cut: np.array([0, step]) for cut, step in self.cuts}

    @cached_property
    def _key(self) -> tuple[object, ...]:
        return self.variables.tobytes(), self.steps.tobytes(), self.cuts

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Total) and self._key == other._key)

    def __hash__(self) -> int:
        return hash(self._key)

    @cached_property
    def size(self) -> int:
        return int(self.steps.max(axis=1).sum()) + sum(step for _, step in self.cuts) + 1

    @cached_property
    def reachable(self) -> Flags:
        """The positions that some choice of states gives."""
        # Bit k of this integer says whether the addends so far can come to k.
        bits = 1
        for steps in [*self.steps.tolist(), *([step] for _, step in self.cuts)]:
            before = bits
            for step in set(steps):
                bits |= before << step
        packed = np.frombuffer(bits.to_bytes(self.size // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=self.size, bitorder="little").astype(bool)

    @cached_property
    def _counts_ones(self) -> bool:
        return self.steps.shape[1] == 3 and bool((self.steps == (0, 1, 0)).all())

    def positions(self, rows: Rows) -> Ints:
        """The position of each row, to which its MISSING cells add nothing."""
        result = np.zeros(len(rows), np.int64)
        if self._counts_ones:
            result += (rows.states[:, self.variables] == 1).sum(axis=1, dtype=np.int32)
        else:
            for steps, variable in zip(self.steps, self.variables, strict=True):
                result += steps[rows.states[:, variable]]
        for cut, step in self.cuts:
            passed = np.append(cut.evaluate(rows.reals[cut.variable]) != 0, False)
            result += step * passed[rows.states[:, cut.variable]]
        return result


@dataclass(frozen=True)
class ScaledTotal:
    """A sum as the model wrote it: its value is first + stride · position."""

    total: Total
    first: float
    stride: float

    @cached_property
    def values(self) -> Floats:
        return self.first + self.stride * np.arange(self.total.size)

    def compared(self, operator: str, number: float) -> Flags:
        """By position, so that rounding cannot decide whether sum(x) / 10 is 0.3."""
        place = (number - self.first) / self.stride
        place = float(np.round(place)) if abs(place - np.round(place)) < 1e-7 else place
        sign = 1 if self.stride > 0 else -1
        return COMPARE[operator](sign * np.arange(self.total.size), sign * place)


@dataclass(frozen=True)
class TotalColumn:
    """A sum to the power `number`, if the operator is POWER, or else 1 where it compares so with `number`."""

    sum: ScaledTotal
    operator: str
    number: float

    @cached_property
    def values(self) -> Flags | Floats:
        """The value at each position."""
        if self.operator == POWER:
            return self.sum.values ** int(self.number)
        return self.sum.compared(self.operator, self.number)


@dataclass(frozen=True)
class TotalProduct:
    """ϕ[weight] += coefficient · its basis `columns` · its `totals`: a table's part as the model wrote it."""

    weight: int
    coefficient: float
    columns: tuple[int, ...]
    totals: tuple[TotalColumn, ...]


@dataclass(frozen=True, eq=False)
class TotalTable:
    """ϕ[weights[j]] += values[j, position of the total] · the product of the basis columns `cofactor`.

    The cofactor's variables are all `given`. Any other factor beside a total, a second total too, is folded into
    `total` as one more digit of its position. `products` say the same as `values`, for formulas.
    """

    total: Total
    cofactor: Ints
    weights: Ints  # ascending, among all weights
    values: Floats  # (weights, total.size)
    products: tuple[TotalProduct, ...] = ()


@dataclass(frozen=True, eq=False)
class Requirement:
    """A `require` statement: its place, its text on one line, and the way to typeset it."""

    span: Span
    text: str
    notation: RuleNotation


@dataclass(frozen=True, eq=False)
class Rule:
    """A row is possible only where allowed[position of the total].

    The total holds a visible variable, and no hidden one. One statement may give many rules.
    """

    total: Total
    allowed: Flags  # (total.size,)
    statement: Requirement

    @property
    def span(self) -> Span:
        return self.statement.span
