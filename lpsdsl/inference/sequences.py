"""ψ of whole rows, such as sequences and their mutants. Differences of ψ are log odds, and need no log Z."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.predictors import Predictors
from lpsdsl.compiler.tiles import Tiles, has_tiles
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.schema import Variable

_ROWS_AT_ONCE = 4096


def row_log_weights(kernels: Kernels, theta: Floats, rows: Rows) -> Floats:
    """ψ of each row; NaN where a cell is missing. An ignored gap is not missing, and adds nothing."""
    observed = [i for i, v in enumerate(kernels.variables) if v.role != "hidden" and not v.ignores_gaps]
    whole = np.flatnonzero((rows.states[:, observed] != MISSING).all(axis=1))
    values, tiles = np.full(len(rows), np.nan), Tiles(kernels) if has_tiles(kernels) else None
    with progress.task("Scoring", len(whole)) as advance:
        for part in chunks(len(whole), 1, _ROWS_AT_ONCE):
            some = rows.take(whole[part])
            values[whole[part]] = (
                _by_tiles(kernels, tiles, theta, some) if tiles else kernels.psi.on(some).at(theta).values
            )
            advance(len(some))
    return values


def _by_tiles(kernels: Kernels, tiles: Tiles, theta: Floats, rows: Rows) -> Floats:
    predictors, padded, total = Predictors.of(kernels.columns, rows, float), tiles.padded(theta), np.zeros(len(rows))
    # A pair of visible variables is met from both sides.
    shares = np.where(np.append(np.isin(kernels.columns.owners, kernels.visible), False), 0.5, 1.0)[:, None]
    for tile in tiles.all:
        fields = predictors.times(padded.take(tile.indices) * shares)
        for coding, span in tile.groups:
            values = np.pad(coding.table, ((0, 1), (0, 0)))[rows.states[:, coding.variables]]
            total += np.einsum("rc,cr->r", values.reshape(len(rows), -1), fields[span])
    return total


def focus_row(variables: tuple[Variable, ...]) -> Rows | None:
    """The states of the alignment's focus, if the variables have one and each of its letters is a level."""
    states = np.full((1, len(variables)), MISSING, np.int8)
    for i, variable in enumerate(variables):
        if variable.role != "hidden":
            letter = variable.site.letter if variable.site else ""
            letter = "U" if letter == "T" and "T" not in variable.domain.levels else letter
            if not letter or letter not in variable.domain.levels:
                return None
            states[0, i] = variable.domain.levels.index(letter)
    return Rows(states)


@dataclass(frozen=True, eq=False)
class Mutations:
    """For each single change of a row: the variable, its new state, and ψ(mutant) - ψ(row)."""

    variables: Ints
    states: Ints
    effects: Floats


def mutations(kernels: Kernels, theta: Floats, row: Rows) -> Mutations:
    changes = [(v, s) for v in kernels.visible.tolist() for s in range(kernels.sizes[v]) if s != row.states[0, v]]
    variables, states = np.array(changes, np.intp).reshape(-1, 2).T
    mutants = np.repeat(row.states, len(changes) + 1, axis=0)
    mutants[np.arange(len(changes)), variables] = states
    values = row_log_weights(kernels, theta, Rows(mutants))
    return Mutations(variables, states, values[:-1] - values[-1])
