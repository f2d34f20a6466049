"""The Gibbs move: each variable in turn is drawn from its distribution given all the others, p ∝ q^β."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks
from lpsdsl.compiler.columns import as_slice
from lpsdsl.parallel.threads import on_threads, thread_count
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.sampling.compiled.arguments import ASSIGN, DRAW, LANES, ROW, WEIGH, Numbers
from lpsdsl.sampling.layout import aligned, layout_of, padded
from lpsdsl.sampling.state import ChainState, precision_for

# In nanoseconds: less work than the first is not worth a thread, and the second keeps Ctrl-C answered.
_LEAST_WORK, _MOST_WORK = 2e5, 1e8
# So many chains draw a tabled variable one after another, while its couplings are in the cache.
_TOGETHER = 8 * LANES


class Arrays(NamedTuple):
    """The chains as the compiled sweep takes them, padded to a multiple of LANES. The last axis is the chains."""

    states: Ints
    held: Ints
    reals: Floats  # the real columns' values
    positions: Floats  # what thresholds on real variables add to each total
    betas: Floats
    gains: Floats  # the sweep adds the change in log q here
    broken: Floats  # and here that in the number of broken rules


class Workspace(NamedTuple):
    """One thread's working memory. The first six are for the chains that go together; the others for one vector."""

    values: Floats  # of the slots
    positions: Floats  # of the totals
    picked: Ints  # the rows of couplings
    leader: Ints  # of the columns whose fields are at hand
    fields: Floats
    rows: Floats  # their sum
    energies: Floats
    violations: Floats
    weights: Floats
    looked_up: Floats
    places: Ints


class Gibbs:
    """Draws each of `variables` once, the hidden ones last. A chain's draws do not depend on the number of threads."""

    def __init__(self, chains: ChainState, variables: Ints) -> None:
        kernels, evidence, columns = chains.kernels, chains.evidence, chains.kernels.columns
        self._layout, self._dtype = layout_of(kernels), precision_for(evidence)
        self._order = variables[np.argsort(np.isin(variables, kernels.hidden), kind="stable")]
        self._workspaces: list[Workspace] = []
        self._followed: tuple[Floats, Numbers] | None = None
        reals = columns.evaluate_reals(evidence)
        positions = np.zeros((len(kernels.total_factors), len(chains)))
        for row, factor in zip(positions, kernels.total_factors, strict=True):
            if factor.total.cuts:
                opened = np.where(kernels.sizes > 0, MISSING, evidence.states)
                row[:] = factor.total.positions(Rows(opened, evidence.reals))
        held = padded(chains.held, np.int8)
        betas, broken = np.zeros((2, held.shape[1]), np.float32)
        self._together = min(_TOGETHER, held.shape[1]) if len(self._layout.tabled) else LANES
        constants = held, padded(reals, self._dtype), padded(positions, np.float32)
        self._arrays = Arrays(held.astype(np.int16), *constants, betas, betas.astype(float), broken)

    def step(self, chains: ChainState, sweeps: int = 1) -> None:
        self._run(chains, self._order, DRAW, np.zeros((0, 0), np.float32), sweeps)

    def assign(self, chains: ChainState, variables: Ints, new: Ints) -> tuple[Floats, Flags]:
        """Sets some variables, as (variables, chains). Gives the change in log q, and whether the rules are met."""
        self._run(chains, variables, ASSIGN, padded(new, np.float32), 1)
        return self._arrays.gains[: len(chains)].copy(), self._arrays.broken[: len(chains)] == 0

    def conditionals(self, chains: ChainState) -> Floats:
        """Each variable's distribution given all other cells, as (the variables' states in turn, chains)."""
        order = np.sort(self._order)
        chances = np.empty((chains.kernels.sizes[order].sum(), self._arrays.states.shape[1]), np.float32)
        self._run(chains, order, WEIGH, chances, 1)
        return chances[:, : len(chains)]

    def _run(self, chains: ChainState, order: Ints, action: int, table: Floats, sweeps: int) -> None:
        from lpsdsl.sampling.compiled.sweep import sweep

        layout, arrays, count, order = self._layout, self._arrays, len(chains), order.astype(np.intp)
        arrays.states[:, :count], arrays.betas[:count] = chains.states, chains.beta
        arrays.gains[:] = arrays.broken[:] = 0
        if self._followed is None or self._followed[0] is not chains.theta:
            self._followed = chains.theta, layout.at(chains.theta, self._dtype)
        model = layout.shape, self._followed[1]
        work = float(layout.work[order].sum()) + 1
        for turns in chunks(sweeps, int(work * self._together), int(_MOST_WORK)):
            key, length = int(chains.rng.integers(1 << 63)), turns.stop - turns.start

            def run(part: slice, key: int = key, length: int = length) -> None:
                try:
                    workspace = self._workspaces.pop()
                except IndexError:
                    workspace = self._workspace()
                sweep(*model, arrays, workspace, order, action, table, key, length, part.start, part.stop)
                self._workspaces.append(workspace)

            on_threads(run, list(shared_out(arrays.states.shape[1], work * length)))
        changed = as_slice(np.sort(order))
        chains.states[changed] = arrays.states[changed, :count]
        chains.moved(gains=arrays.gains[:count])

    def _workspace(self) -> Workspace:
        layout, together, dtype, single = self._layout, self._together, self._dtype, np.float32
        by_state = (int(layout.shape.sizes.max()), LANES)
        return Workspace(
            aligned((together, layout.slots), dtype),
            aligned((together, len(self._arrays.positions)), single),
            np.empty((together, len(layout.shape.rows)), np.int32),
            np.empty(together, np.int32),
            aligned((together, 4), dtype),
            aligned((together, ROW), single),
            aligned(by_state, dtype),
            aligned(by_state, dtype),
            aligned(by_state, single),
            aligned((LANES,), dtype),
            np.empty(LANES, np.int32),
        )


def shared_out(chains: int, work: float) -> Iterator[slice]:
    """Stretches of whole vectors of chains for the threads, if each chain takes so many nanoseconds."""
    each = min(max(chains / thread_count(), _LEAST_WORK / work), _MOST_WORK / work)
    return chunks(chains, 1, -(-int(each + 0.5) // LANES) * LANES or LANES)
