"""Fingerprints of the fitted rows, whatever the order, labels or coding of the declarations. They are saved."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats, Ints, distinct_rows
from lpsdsl.budget import budget
from lpsdsl.data.cells import key
from lpsdsl.parallel.long_patterns import as_long
from lpsdsl.parallel.packed import Layout, hashes
from lpsdsl.schema import MISSING, Patterns, Variable, state_dtype, with_role
from lpsdsl.symbolic.structure import hidden_lag


def digests(variables: Sequence[Variable], patterns: Patterns) -> tuple[str, dict[str, str]]:
    """One of the visible columns' counts, and one for each given column together with those.

    They are apart because models with different covariates can be compared, but a covariate that they share must agree.
    """
    chain = hidden_lag(variables)
    if chain is not None:
        patterns = patterns.take((patterns.rows.states[:, with_role(variables, "visible")] != MISSING).any(axis=1))
    elif (patterns := as_long(patterns)).is_long:
        return _of_long(variables, patterns)
    visible = sorted((v.column or v.label, i) for i, v in enumerate(variables) if v.role == "visible")
    states = patterns.rows.states[:, [i for _, i in visible]]
    for place, (_, i) in enumerate(visible):
        names = variables[i].state_names
        if list(names) != sorted(names):
            states[:, place] = np.append(np.argsort(np.argsort(names)), -1)[states[:, place]]
    first, rank = distinct_rows(states)
    heading = "".join(repr((column, sorted(variables[i].state_names))) for column, i in visible)
    whole = _digest(heading, states[first].astype("<i2"), np.bincount(rank, patterns.counts))
    given = {v.column or v.label: i for i, v in enumerate(variables) if v.role == "given" and i != chain}
    return whole, {column: _given_digest(variables[i], i, patterns, rank) for column, i in given.items()}


def _of_long(variables: Sequence[Variable], patterns: Patterns) -> tuple[str, dict[str, str]]:
    """Columns that have few patterns get the usual digest, as they would in a model without the other columns."""
    visible = [i for _, i in sorted((v.column or v.label, i) for i, v in enumerate(variables) if v.role == "visible")]

    def digest(given: list[int]) -> str:
        others = [v if v.role != "given" or i in given else replace(v, role="hidden") for i, v in enumerate(variables)]
        if (margin := patterns.margin(np.array(visible + given), budget().long_patterns)) is not None:
            whole, by_column = digests(others, margin)
            return next(iter(by_column.values()), whole)
        names = [[*variables[i].state_names] for i in visible]
        names += [_value_names(variables[i], i, patterns.pilot.rows.reals, slice(-1)) for i in given]
        ranks = {
            j: np.append(np.argsort(np.argsort(each)), MISSING) for j, each in enumerate(names) if each != sorted(each)
        }
        layout = Layout(np.full(len(names), MISSING), np.array([len(each) - 1 for each in names]))
        sums = patterns.summed(_projections, np.array(visible + given), ranks, layout) / patterns.total
        heading = repr([(variables[i].column or variables[i].label, sorted(variables[i].state_names)) for i in visible])
        return hashlib.sha256(f"{heading} {patterns.total:.9g} {sums[0]:.6e} {sums[1]:.6e}".encode()).hexdigest()[:32]

    return digest([]), {v.column or v.label: digest([i]) for i, v in enumerate(variables) if v.role == "given"}


def _projections(patterns: Patterns, columns: Ints, reordered: dict[int, Ints], layout: Layout) -> Floats:
    """Two sums of count · a number between -1 and 1 that the row's hash gives. No order of the rows changes them."""
    states = patterns.rows.states.T[columns].astype(state_dtype(layout.high.max() + 1), copy=False)
    for place, rank in reordered.items():
        states[place] = rank[states[place]]
    keys = hashes(layout.pack(states.T))
    return patterns.counts @ keys.view(np.int32).reshape(-1, 2) / 2**31


def _value_names(variable: Variable, place: int, reals: Mapping[int, Floats], used: Ints | slice) -> list[str]:
    # A missing cell's state is -1, which picks the value added at the end.
    if place in reals:
        return list(map(repr, (np.append(reals[place], np.nan)[used] + 0.0).tolist()))
    # The same column may be `real` in one model and `integer` or `categorical` in another.
    keys = map(key, np.array([*variable.state_names, ""], object)[used])
    return [each if isinstance(each, str) else repr(float(each) + 0.0) for each in keys]


def _given_digest(variable: Variable, place: int, patterns: Patterns, outcomes: Ints) -> str:
    used, states = _ranked(patterns.rows.states[:, place].astype(np.intp) + 1)
    names = _value_names(variable, place, patterns.rows.reals, used - 1)
    values, order = np.unique(names, return_inverse=True)
    pairs, rank = _ranked(outcomes.astype(np.int64) * len(values) + order[states])
    return _digest(repr(values.tolist()), pairs.astype("<i8"), np.bincount(rank, patterns.counts))


def _ranked(numbers: Ints) -> tuple[Ints, Ints]:
    """`np.unique` with its inverse. Small numbers, none negative, need no sorting."""
    if numbers.max(initial=0) > 4 * len(numbers):
        return np.unique(numbers, return_inverse=True)
    present = np.bincount(numbers) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[numbers]


def _digest(heading: str, rows: Ints, counts: np.ndarray) -> str:
    return hashlib.sha256(heading.encode() + rows.tobytes() + counts.astype("<f4").tobytes()).hexdigest()[:32]
