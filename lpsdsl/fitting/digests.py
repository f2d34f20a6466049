"""Fingerprints of the fitted rows, whatever the order, labels or coding of the declarations. They are saved."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats, Ints, distinct_rows
from lpsdsl.budget import budget
from lpsdsl.data.cells import key
from lpsdsl.parallel.long_patterns import LongPatterns, as_long
from lpsdsl.parallel.packed import Layout, hashes
from lpsdsl.patterns import MISSING, Patterns, state_dtype
from lpsdsl.schema import Variable, with_role
from lpsdsl.symbolic.structure import hidden_lag


def digests(variables: Sequence[Variable], patterns: Patterns) -> tuple[str, dict[str, str]]:
    """One of the visible columns' counts, and one for each given column together with those.

    They are apart because models with different covariates can be compared, but a covariate that they share must agree.
    """
    chain = hidden_lag(variables)
    if chain is not None:
        patterns = patterns.take((patterns.rows.states[:, with_role(variables, "visible")] != MISSING).any(axis=1))
    elif isinstance(patterns := as_long(patterns), LongPatterns):
        return _of_long(variables, patterns)
    visible = sorted((v.column_name, i) for i, v in enumerate(variables) if v.role == "visible")
    states = patterns.rows.states[:, [i for _, i in visible]]
    for place, (_, i) in enumerate(visible):
        names = variables[i].state_names
        if list(names) != sorted(names):
            states[:, place] = np.append(np.argsort(np.argsort(names)), -1)[states[:, place]]
    first, rank = distinct_rows(states)
    heading = "".join(repr((column, sorted(variables[i].state_names))) for column, i in visible)
    whole = _digest(heading, states[first].astype("<i2"), np.bincount(rank, patterns.counts))
    given = {v.column_name: i for i, v in enumerate(variables) if v.role == "given" and i != chain}
    return whole, {column: _given_digest(variables[i], i, patterns, rank) for column, i in given.items()}


def _of_long(variables: Sequence[Variable], patterns: LongPatterns) -> tuple[str, dict[str, str]]:
    """Columns that have few patterns get the usual digest, as they would in a model without the other columns."""
    label = {i: v.column_name for i, v in enumerate(variables)}
    visible = sorted(with_role(variables, "visible").tolist(), key=label.__getitem__)
    given = with_role(variables, "given").tolist()

    def usual(more: list[int]) -> str | None:
        if (margin := patterns.margin(np.array(visible + more), budget().long_patterns)) is None:
            return None
        whole, by_column = digests(
            [v if i in visible + more else replace(v, role="hidden") for i, v in enumerate(variables)], margin
        )
        return next(iter(by_column.values()), whole)

    few = [whole := usual([]), *(whole and usual([i]) for i in given)]
    if not all(few):
        names = {i: list(variables[i].state_names) for i in visible}
        names |= {i: _value_names(variables[i], i, patterns.layout.reals, slice(-1)) for i in given}
        ranks = {
            i: np.append(np.argsort(np.argsort(each)), MISSING) for i, each in names.items() if each != sorted(each)
        }
        layout = Layout(np.full(len(visible), MISSING), np.array([len(names[i]) - 1 for i in visible]))
        sums = patterns.summed(_projections, visible, given, ranks, layout) / patterns.total
        heading = f"{[(label[i], sorted(names[i])) for i in visible]} {patterns.total:.9g}"
        few = [
            known or _text_digest(f"{heading} {first:.6e} {second:.6e}")
            for known, (first, second) in zip(few, sums, strict=True)
        ]
    return str(few[0]), {label[i]: str(digest) for i, digest in zip(given, few[1:], strict=True)}


def _text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _projections(
    patterns: Patterns, visible: list[int], given: list[int], ranks: dict[int, Ints], layout: Layout
) -> Floats:
    """Two sums of count · a number between -1 and 1 that a row's hash gives, which no order of the rows changes.

    The first pair is for the visible columns, and the others for each given column together with those.
    """
    states = patterns.rows.states.T.astype(
        np.result_type(patterns.rows.states, *map(state_dtype, map(len, ranks.values())))
    )
    for variable, rank in ranks.items():
        states[variable] = rank[states[variable]]
    keys = hashes(layout.pack(states[visible].T))
    # An odd factor for each state gives other numbers that are as well mixed.
    by_given = (keys * (states[v].astype(np.int64) * 0x2545F4914F6CDD1E + 3).view(np.uint64) for v in given)
    return (
        np.array([patterns.counts @ each.view(np.int32).reshape(-1, 2) for each in itertools.chain([keys], by_given)])
        / 2**31
    )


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
