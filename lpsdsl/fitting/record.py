"""The plain result of a fit."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, distinct_rows
from lpsdsl.errors import LpsdslWarning
from lpsdsl.fitting.goodness import Goodness
from lpsdsl.fitting.options import FitOptions
from lpsdsl.schema import Patterns, Variable

STATUSES = ("estimated", "fixed", "zeroed", "infinite", "aliased")
ESTIMATED, FIXED, ZEROED, INFINITE, ALIASED = range(len(STATUSES))


@dataclass(frozen=True, eq=False)
class FitRecord:
    """Arrays follow θ, and hold NaN where a figure is not known. `status` indexes STATUSES.

    `reason` says why `auto` chose the method. `risk` is the method's own formula at the
    estimate, without the prior. `notes` tell how the data was read.
    """

    method: str
    reason: str | None
    options: FitOptions
    converged: bool
    iterations: int
    starts: int
    n: float
    patterns: int
    rows_dropped: float
    rows_incomplete: float
    data_digest: str
    theta: Floats
    status: np.ndarray
    se: Floats
    covariance: Floats | None
    se_note: str
    goodness: Goodness
    risk: float | None
    localized_log_z: float | None
    warnings: tuple[LpsdslWarning, ...]
    notes: tuple[str, ...] = ()


def data_digest(variables: tuple[Variable, ...], patterns: Patterns) -> str:
    """A fingerprint of the visible columns' counts, the same whatever the order, labels or coding of the declarations."""
    visible = sorted((v.column or v.label, i) for i, v in enumerate(variables) if v.role == "visible")
    states = patterns.rows.states[:, [i for _, i in visible]]
    digest = hashlib.sha256()
    for place, (column, i) in enumerate(visible):
        names = variables[i].state_names
        if list(names) != sorted(names):
            states[:, place] = np.append(np.argsort(np.argsort(names)), -1)[states[:, place]]
        digest.update(repr((column, sorted(names))).encode())
    first, rank = distinct_rows(states)
    digest.update(states[first].astype("<i2").tobytes())
    digest.update(np.bincount(rank, patterns.counts).astype("<f4").tobytes())
    return digest.hexdigest()[:32]
