"""Fingerprints of the fitted rows, whatever the order, labels or coding of the declarations. They are saved."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

import numpy as np

from lpsdsl.arrays import Ints, distinct_rows
from lpsdsl.data.cells import key
from lpsdsl.schema import MISSING, Patterns, Variable, with_role
from lpsdsl.symbolic.structure import hidden_lag


def digests(variables: Sequence[Variable], patterns: Patterns) -> tuple[str, dict[str, str]]:
    """One of the visible columns' counts, and one for each given column together with those.

    They are apart because models with different covariates can be compared, but a covariate that they share must agree.
    """
    chain = hidden_lag(variables)
    if chain is not None:
        patterns = patterns.take((patterns.rows.states[:, with_role(variables, "visible")] != MISSING).any(axis=1))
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


def _given_digest(variable: Variable, place: int, patterns: Patterns, outcomes: Ints) -> str:
    used, states = np.unique(patterns.rows.states[:, place], return_inverse=True)
    # A missing cell's state is -1, which picks the value added at the end.
    if place in patterns.rows.reals:
        names = list(map(repr, (np.append(patterns.rows.reals[place], np.nan)[used] + 0.0).tolist()))
    else:
        # The same column may be `real` in one model and `integer` or `categorical` in another.
        keys = map(key, np.array([*variable.state_names, ""], object)[used])
        names = [each if isinstance(each, str) else repr(float(each) + 0.0) for each in keys]
    values, order = np.unique(names, return_inverse=True)
    pairs, rank = np.unique(outcomes.astype(np.int64) * len(values) + order[states], return_inverse=True)
    return _digest(repr(values.tolist()), pairs.astype("<i8"), np.bincount(rank, patterns.counts))


def _digest(heading: str, rows: Ints, counts: np.ndarray) -> str:
    return hashlib.sha256(heading.encode() + rows.tobytes() + counts.astype("<f4").tobytes()).hexdigest()[:32]
