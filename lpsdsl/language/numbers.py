"""Expressions without variables, evaluated for all passes of a loop at once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.language import syntax
from lpsdsl.language.mistakes import for_all, rejection
from lpsdsl.symbolic.totals import COMPARE

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.mod}


@dataclass(frozen=True, eq=False)
class Index:
    """A loop index in each pass.

    Over a range it has `numbers`, and over one array both those and `variables`. Over
    variables that are not all of one array it has no number, and stands for the variable.
    """

    numbers: Ints | None
    variables: Ints | None = None

    def take(self, which: Ints) -> Index:
        numbers, variables = (None if x is None else x[which] for x in (self.numbers, self.variables))
        return Index(numbers, variables)


@dataclass(frozen=True, eq=False)
class Passes:
    """The passes (iterations) of a loop, all evaluated at once. Outside any loop there is one, with no indices."""

    count: int = 1
    indices: Mapping[str, Index] = field(default_factory=dict)

    def take(self, which: Ints) -> Passes:
        return Passes(len(which), {name: index.take(which) for name, index in self.indices.items()})


ONCE = Passes()


class Constants(Protocol):
    def constant(self, name: syntax.Name, passes: Passes) -> float:
        """The constant's value, or a Rejection that says what the name is instead."""


def evaluate(node: syntax.Node, constants: Constants, passes: Passes = ONCE) -> Floats:
    """One number for each pass, or a 0-d array where no index is involved."""
    result = np.asarray(_evaluate(node, constants, passes), float)
    if not np.isfinite(result).all():
        raise rejection("this number is too large", node, on_data=result.ndim > 0)
    return result


def whole(node: syntax.Node, constants: Constants, passes: Passes, what: str) -> Ints:
    values = evaluate(node, constants, passes)
    broken = values != np.round(values)
    if broken.any():
        cause = f"{what} must be a whole number, but this is {values[broken][0]:.15g}"
        raise rejection(cause, node, on_data=values.ndim > 0)
    if (np.abs(values) > 1e15).any():
        raise rejection(f"this number is too large for {what}", node, on_data=values.ndim > 0)
    return values.astype(np.int64)


def divisor(node: syntax.Node, constants: Constants, passes: Passes) -> Floats:
    values = evaluate(node, constants, passes)
    if not values.all():
        raise rejection("division by zero", node, on_data=values.ndim > 0)
    return values


def holds(node: syntax.Node, constants: Constants, passes: Passes) -> Flags:
    """The truth of an `if` in each pass. `and` and `or` look no further than they must."""
    if isinstance(node, syntax.Comparison):
        return np.broadcast_to(evaluate(node, constants, passes) != 0, passes.count)
    if not isinstance(node, syntax.Logic):
        raise rejection("a condition must be a comparison", node, "for example: if i != j and i % 2 == 0")
    if node.operator == "not":
        return ~holds(node.operands[0], constants, passes)
    decisive = node.operator == "or"
    result = np.full(passes.count, not decisive)
    for operand in node.operands:
        undecided = np.flatnonzero(result != decisive)
        result[undecided] = holds(operand, constants, passes.take(undecided))
    return result


def _evaluate(node: syntax.Node, constants: Constants, passes: Passes) -> Floats | Ints | Flags | float:
    match node:
        case syntax.Number():
            return float(node.text)
        case syntax.Name():
            index = passes.indices.get(node.text)
            if index is None:
                return constants.constant(node, passes)
            if index.numbers is None:
                mend = "only an index over a range, or over a single array, is a number"
                raise rejection(f"`{node.text}` stands for a variable, but a number is needed here", node, mend)
            return index.numbers
        case syntax.Sum() | syntax.Product():
            result = np.asarray(float(isinstance(node, syntax.Product)))

            def apply(step: tuple[str, syntax.Node]) -> None:
                nonlocal result
                operand = (divisor if step[0] in "/%" else evaluate)(step[1], constants, passes)
                result = _ARITHMETIC[step[0]](result, operand)

            for_all(zip(node.operators, node.operands, strict=True), apply)
            return result
        case syntax.Power():
            base = evaluate(node.base, constants, passes)
            exponent = whole(node.exponent, constants, passes, "an exponent")
            if ((base == 0) & (exponent < 0)).any():
                raise rejection("division by zero", node, on_data=bool(passes.indices))
            return base**exponent
        case syntax.Comparison():
            left, right = for_all([node.left, node.right], lambda side: evaluate(side, constants, passes))
            return COMPARE[node.operator](left, right)
        case syntax.Logic():
            return holds(node, constants, passes)
        case syntax.Subscript():
            constants.constant(node.name, passes)
            raise rejection(f"`{node.name.text}` is a constant, and takes no index", node)
        case syntax.Call():
            mend = "indices and constants take + - * / % ^ and comparisons, but no function"
            raise rejection(f"a number is needed here, not `{node.name.text}(…)`", node, mend)
        case syntax.Text():
            raise rejection("a number is needed here, not text", node)
    raise rejection("a number is needed here", node)
