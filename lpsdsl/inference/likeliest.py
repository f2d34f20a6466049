"""The rows of highest probability under some evidence: ground states, or a denoised image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.inference.evidence import cell_count, is_exact, opened, table_rows
from lpsdsl.inference.sequences import row_log_weights
from lpsdsl.patterns import Rows
from lpsdsl.progress import track
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.layout import sweep_seconds
from lpsdsl.symbolic.ragged import fan_out

MOST_ROWS = 10_000
_CHAINS, _SWEEPS, _FEWEST_SWEEPS = 64, 600, 60
# The inverse temperatures reach far enough both ways for weights of any usual size.
_HOTTEST, _COLDEST = 0.05, 30.0


@dataclass(frozen=True, eq=False)
class Likeliest:
    """`rows`, best first by `log_weight`: log Σ q over the `summed` variables. The `maximised` ones were searched.

    Where that sum is out of reach, nothing is summed, and more is maximised than was asked for.
    """

    rows: Rows
    log_weight: Floats
    maximised: Ints
    summed: Ints
    exact: bool


def likeliest(
    kernels: Kernels, theta: Floats, evidence: Rows, asked: Ints, count: int, rng: np.random.Generator
) -> Likeliest:
    """The `count` likeliest states of `asked`. The other open cells of the one row of `evidence` are summed out."""
    kernels.space.require_possible(evidence)
    summed = np.setdiff1d(evidence.open_variables, asked)
    if len(summed) and not is_exact(kernels.summing(summed), 1_000):
        asked, summed = evidence.open_variables, summed[:0]
    rest = kernels.summing(summed)

    def best(candidates: Rows) -> tuple[Rows, Floats]:
        rows = opened(kernels, candidates, summed)
        rows = rows.take(distinct_rows(rows.states)[0])
        if np.array_equal(summed, kernels.hidden):
            values = row_log_weights(kernels, theta, rows)
        else:
            parts = chunks(len(rows), len(kernels.variables))
            values = np.concatenate([rest.on(rows.take(part)).at(theta).values for part in parts])
        order = np.argsort(-values, kind="stable")[: min(count, np.count_nonzero(values > -np.inf))]
        return rows.take(order), values[order]

    if not len(summed) and is_exact(whole := kernels.summing(asked), 1):
        ((_, posterior),) = whole.on(evidence).at(theta).posteriors()
        variables, ranked = posterior.likeliest(count)
        states = evidence.widened(kernels.sizes).repeat(len(ranked), axis=0)
        states[:, variables] = ranked
        return Likeliest(*best(Rows(states, evidence.reals)), asked, summed, True)
    if len(summed) and budget().can_list(cell_count(kernels, asked), rest.summation.cost):
        return Likeliest(*best(table_rows(kernels, evidence, asked)), asked, summed, True)
    rows, values = best(_annealed(kernels, theta, evidence, rng))
    # Annealing finds the valleys. Their runners-up, and the effect of a sum, are a few single changes away.
    searched: set[bytes] = set()
    while fresh := [k for k, row in enumerate(rows.states) if row.tobytes() not in searched][:_CHAINS]:
        searched.update(rows.states[k].tobytes() for k in fresh)
        for start in rows.states[fresh]:
            rows, values = best(Rows(np.vstack([rows.states, _neighbours(kernels, start, asked)]), evidence.reals))
        if len(searched) > 4 * count + 200:
            break
    return Likeliest(rows, values, asked, summed, False)


def _annealed(kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator) -> Rows:
    """Rows that chains pass through as they are cooled (Kirkpatrick, Gelatt and Vecchi 1983)."""
    chains = Chains(kernels, theta, evidence.repeated(_CHAINS), rng)
    affordable = budget().seconds / 4 / (_CHAINS * sweep_seconds(kernels, evidence.open_variables))
    betas, seen = np.geomspace(_HOTTEST, _COLDEST, int(np.clip(affordable, _FEWEST_SWEEPS, _SWEEPS))), []
    for left, beta in zip(reversed(range(len(betas))), track("annealing", betas), strict=True):
        chains.sweep(beta)
        if beta > 1 and left % (len(betas) // 20) == 0:
            seen.append(chains.rows())
    return Rows.joined(seen)


def _neighbours(kernels: Kernels, row: Ints, variables: Ints) -> Ints:
    changed, state = fan_out(kernels.sizes[variables])
    neighbours = np.tile(row, (len(changed), 1))
    neighbours[np.arange(len(changed)), variables[changed]] = state
    return neighbours
