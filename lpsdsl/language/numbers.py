"""Expressions without variables, evaluated for all passes of a loop at once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.errors import some_of
from lpsdsl.language import syntax
from lpsdsl.language.mistakes import for_all, nearest, rejection, shortened
from lpsdsl.language.program import Namespace
from lpsdsl.symbolic.names import spelled
from lpsdsl.symbolic.totals import COMPARE

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.mod}


@dataclass(frozen=True, eq=False)
class Index:
    """A loop index in each pass.

    Over a range it has `numbers`, and over one array both those and `variables`. Over
    variables that are not all of one array it has no number, and stands for the variable.
    Over `levels(v)` it has their texts and their `ranks` in v's order, and numbers if v has values.
    """

    numbers: Ints | None
    variables: Ints | None = None
    levels: NDArray[np.object_] | None = None
    ranks: Ints | None = None
    choices: tuple[str, ...] = ()  # every level that it began with, before any `if`

    @property
    def is_variable(self) -> bool:
        return self.numbers is None and self.levels is None

    @property
    def by_pass(self) -> dict[str, Any]:
        return {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)}

    def take(self, which: Ints) -> Index:
        return replace(self, **{name: values[which] for name, values in self.by_pass.items()})


@dataclass(frozen=True, eq=False)
class Passes:
    """The passes (iterations) of a loop, all evaluated at once. Outside any loop there is one, with no indices."""

    count: int = 1
    indices: Mapping[str, Index] = field(default_factory=dict)

    def take(self, which: Ints) -> Passes:
        return Passes(len(which), {name: index.take(which) for name, index in self.indices.items()})

    def distinct_for(self, node: syntax.Node) -> tuple[Passes, Ints]:
        """The passes that the node can tell apart, and which of them stands for each of all."""
        used = syntax.words_in(node) & self.indices.keys()
        if len(used) == len(self.indices) or self.count == 0:
            return self, np.arange(self.count)
        columns = [values for name in used for values in self.indices[name].by_pass.values()]
        codes = [np.unique(column, return_inverse=True)[1] for column in columns]
        first, which = distinct_rows(np.column_stack([np.zeros(self.count, np.intp), *codes]))
        return self.take(first), which

    def level_index(self, node: syntax.Node) -> Index | None:
        """The index that the node names, if it runs over levels."""
        index = self.indices.get(node.text) if isinstance(node, syntax.Name) else None
        return index if index and index.levels is not None else None


ONCE = Passes()


def evaluate(node: syntax.Node, names: Namespace, passes: Passes = ONCE) -> Floats:
    """One number for each pass, or a 0-d array where no index is involved."""
    result = np.asarray(_evaluate(node, names, passes), float)
    if not np.isfinite(result).all():
        raise rejection("this number is too large", node, on_data=result.ndim > 0)
    return result


def whole(node: syntax.Node, names: Namespace, passes: Passes, what: str) -> Ints:
    values = evaluate(node, names, passes)
    broken = values != np.round(values)
    if broken.any():
        cause = f"{what} must be a whole number, but this is {values[broken][0]:.15g}"
        raise rejection(cause, node, on_data=values.ndim > 0)
    if (np.abs(values) > 1e15).any():
        raise rejection(f"this number is too large for {what}", node, on_data=values.ndim > 0)
    return values.astype(np.int64)


def divisor(node: syntax.Node, names: Namespace, passes: Passes) -> Floats:
    values = evaluate(node, names, passes)
    if not values.all():
        raise rejection("division by zero", node, on_data=values.ndim > 0)
    return values


def holds(node: syntax.Node, names: Namespace, passes: Passes) -> Flags:
    """The truth of an `if` in each pass. `and` and `or` look no further than they must."""
    if isinstance(node, syntax.Comparison):
        return np.broadcast_to(evaluate(node, names, passes) != 0, passes.count)
    if not isinstance(node, syntax.Logic):
        raise rejection("a condition must be a comparison", node, "for example: if i != j and i % 2 == 0")
    if node.operator == "not":
        return ~holds(node.operands[0], names, passes)
    decisive = node.operator == "or"
    result = np.full(passes.count, not decisive)
    for operand in node.operands:
        undecided = np.flatnonzero(result != decisive)
        result[undecided] = holds(operand, names, passes.take(undecided))
    return result


def _evaluate(node: syntax.Node, names: Namespace, passes: Passes) -> Floats | Ints | Flags | float:
    match node:
        case syntax.Number():
            return float(node.text)
        case syntax.Name():
            index = passes.indices.get(node.text)
            if index is None:
                return names.constant(node, passes.indices)
            if index.numbers is None and index.levels is not None:
                mend = "compare a variable with it; for scores, declare a range such as 1..3 {low, middle, high}"
                raise rejection(f"`{node.text}` stands for a level, but a number is needed here", node, mend)
            if index.numbers is None:
                mend = "only an index over a range, or over a single array, is a number"
                raise rejection(f"`{node.text}` stands for a variable, but a number is needed here", node, mend)
            return index.numbers
        case syntax.Sum() | syntax.Product():
            result = np.asarray(float(isinstance(node, syntax.Product)))

            def apply(step: tuple[str, syntax.Node]) -> None:
                nonlocal result
                operand = (divisor if step[0] in "/%" else evaluate)(step[1], names, passes)
                result = _ARITHMETIC[step[0]](result, operand)

            for_all(zip(node.operators, node.operands, strict=True), apply)
            return result
        case syntax.Power():
            base = evaluate(node.base, names, passes)
            exponent = whole(node.exponent, names, passes, "an exponent")
            if ((base == 0) & (exponent < 0)).any():
                raise rejection("division by zero", node, on_data=bool(passes.indices))
            return base**exponent
        case syntax.Comparison():
            if (holding := _compared_levels(node, names, passes)) is not None:
                return holding
            left, right = for_all([node.left, node.right], lambda side: evaluate(side, names, passes))
            return COMPARE[node.operator](left, right)
        case syntax.Logic():
            return holds(node, names, passes)
        case syntax.Subscript():
            names.constant(node.name, passes.indices)
            raise rejection(f"`{node.name.text}` is a constant, and takes no index", node)
        case syntax.Call(name=syntax.Name(text="size")):
            return names.size(node, passes.indices)
        case syntax.Call():
            mend = "indices and constants take + - * / % ^ and comparisons, but no function other than size(x)"
            raise rejection(f"a number is needed here, not `{node.name.text}(…)`", node, mend)
        case syntax.Text():
            raise rejection("a number is needed here, not text", node)
    raise rejection("a number is needed here", node)


def _compared_levels(node: syntax.Comparison, names: Namespace, passes: Passes) -> Flags | None:
    """Where an index over levels meets another, or a level: equal by their text, and ordered as their variable's."""
    left, right = passes.level_index(node.left), passes.level_index(node.right)
    is_equality = node.operator in ("==", "!=")
    if left and right:
        if left.numbers is not None and right.numbers is not None:
            return None
        return COMPARE[node.operator](*((left.levels, right.levels) if is_equality else (left.ranks, right.ranks)))
    index, other = (left, node.right) if left else (right, node.left)
    if index is None or index.levels is None or (level := syntax.literal(other)) is None:
        return None
    if isinstance(other, syntax.Name) and (level in passes.indices or names.visible_at(other)):
        return None
    if index.numbers is not None and not isinstance(other, syntax.Name | syntax.Text):
        return None
    if not is_equality:
        raise rejection(f"an index over levels is compared with a level by `==` or `!=`, not `{node.operator}`", node)
    if level not in index.choices:
        mend = nearest(level, index.choices) or f"its levels are {some_of(map(spelled, index.choices))}"
        raise rejection(f"this index never is `{shortened(spelled(level))}`", other, mend, on_data=True)
    return COMPARE[node.operator](index.levels, level)
