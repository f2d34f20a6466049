"""One model's given values, as another model of the same data reads them."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, some_of
from lpsdsl.patterns import MISSING, Rows


def counterparts(kernels: Kernels, variables: Ints, other: Kernels) -> list[int]:
    """The other model's variables that read the same columns into the same states."""
    keys, theirs = ([(v.column_name, v.role, v.domain) for v in model.variables] for model in (kernels, other))
    if lacking := [kernels.variables[v].label for v in variables if keys[v] not in theirs]:
        raise FitError(f"--bootstrap needs the larger model to declare {some_of(lacking)} as the smaller one does")
    return [theirs.index(keys[v]) for v in variables]


def given_values(kernels: Kernels, other: Kernels, rows: Rows) -> Rows:
    """Evidence for `kernels`, which holds the given values of these rows of `other`."""
    states, reals = np.full((len(rows), len(kernels.variables)), MISSING, rows.widened(kernels.sizes).dtype), {}
    for v, theirs in zip(kernels.given.tolist(), counterparts(kernels, kernels.given, other), strict=True):
        states[:, v] = rows.states[:, theirs]
        if theirs in rows.reals:
            reals[v] = rows.reals[theirs]
    return Rows(states, reals)
