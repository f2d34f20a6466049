"""Degrees of freedom where some weights lie at infinity.

Such weights empty some cells. Those cells then test nothing, and the weights that only they would settle cost nothing.
"""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.estimators.objective import Sample
from lpsdsl.inference.evidence import completed, given_only
from lpsdsl.patterns import Rows

_MOST_ENTRIES, _MOST_IN_PROGRAM = 1 << 24, 1 << 20
_FLAT = 1e-11


def lost_degrees(sample: Sample, unpenalised: Flags) -> int | None:
    """The cells that the `unpenalised` weights can empty, less the directions that this leaves undetermined.

    None if the table is too large. The model is linear and the rows are complete.
    """
    kernels, strata = sample.kernels, sample.strata
    if sample.is_long or kernels.cells * strata.count * kernels.size > _MOST_ENTRIES:
        return None

    def statistics(rows: Rows) -> Floats:
        return (
            kernels.psi.on(rows).at(np.zeros(kernels.size)).whole_jacobian()[unpenalised]
            / sample.scale[unpenalised, None]
        )

    rows, stratum = completed(kernels, given_only(kernels, strata.rows))
    seen = statistics(sample.patterns.rows)
    # A stratum's log Z absorbs a constant, so each cell is taken against one that is observed there.
    origin = seen[:, strata.first]
    unseen = _flat_directions(seen - origin[:, strata.of_row])
    cells = unseen.T @ (statistics(rows) - origin[:, stratum])
    emptied = _can_be_emptied(cells)
    if emptied is None:
        return None
    undetermined = _flat_directions(cells[:, ~emptied]).shape[1] - _flat_directions(cells).shape[1]
    return int(emptied.sum()) - undetermined


def _flat_directions(statistics: Floats) -> Floats:
    """As columns, the directions along which none of these cells' log weights changes."""
    values, vectors = np.linalg.eigh(statistics @ statistics.T)
    return vectors[:, values < _FLAT * values.max(initial=1.0)]


def _can_be_emptied(changes: Floats) -> Flags | None:
    """The cells that some direction lowers while it raises none; `changes` is (directions, cells)."""
    from scipy.optimize import linprog
    from scipy.sparse import csr_array, eye_array, hstack

    moved = np.abs(changes).max(axis=0, initial=0) > 1e-7
    _, first, kind = np.unique(changes[:, moved].round(7) + 0.0, axis=1, return_index=True, return_inverse=True)
    kinds, directions = changes[:, moved][:, first].T, len(changes)
    if kinds.size > _MOST_IN_PROGRAM:
        return None
    if not moved.any():
        return moved
    # Each kind of cell earns up to 1 for falling by that much, and directions can be stretched at no cost.
    programme = linprog(
        np.r_[np.zeros(directions), -np.ones(len(kinds))],
        A_ub=hstack([csr_array(np.where(np.abs(kinds) > 1e-9, kinds, 0)), eye_array(len(kinds))]),
        b_ub=np.zeros(len(kinds)),
        bounds=[(-1e4, 1e4)] * directions + [(0, 1)] * len(kinds),
    )
    if not programme.success:
        return None
    moved[moved] = (programme.x[directions:] > 0.5)[kind.ravel()]
    return moved


def cells_in_all(sample: Sample) -> float | None:
    """The possible cells of all strata together; None if the rules are too tangled to count them."""
    kernels = sample.kernels
    if not kernels.space.restricted:
        return kernels.cells * sample.strata.count
    return float(kernels.possible_cells(sample.strata.rows).sum()) if kernels.space.can_count else None
