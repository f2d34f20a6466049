"""log Σ q over the open cells of rows, by bridge sampling between chains and their proposal (Bennett 1976).

Each jump weighs a row of the model and a row of the proposal by q / density. The first weight is too large on
average and the second too small, and log Z is where the two kinds balance.
"""

from __future__ import annotations

import math

import numpy as np

from lpsdsl.arrays import Floats, Ints, sums_by
from lpsdsl.budget import budget
from lpsdsl.parallel.threads import on_threads, side_by_side
from lpsdsl.progress import task
from lpsdsl.sampling.jumps import Jumps
from lpsdsl.sampling.layout import sweep_seconds
from lpsdsl.sampling.settling import Settled

# A group needs about this many jumps' worth of overlap, or its estimate leans one way.
_OVERLAP_NEEDED, _OVERLAP_AIMED_AT = 2.0, 6.0
_SWEEPS_PER_ROUND = 20


@side_by_side()
def bridge(settled: Settled, group: Ints, draws: float) -> tuple[Floats, Floats] | None:
    """As `balance`, for chains that jump. `group` numbers those of one set by their evidence."""
    assert settled.schedule.proposal
    jumps, near, fewest = Jumps(settled.schedule.proposal), settled.near, int(np.bincount(group).min())
    jumps.jump(near)
    rounds = max(draws / (2 * len(group)), _OVERLAP_AIMED_AT / (fewest * max(jumps.accepted, 1e-3)))
    seconds = 2 * len(near) * _SWEEPS_PER_ROUND * sweep_seconds(near.kernels, near.kernels.modelled)
    rounds = math.ceil(max(2, min(rounds, budget().seconds / seconds)))
    present, proposed = np.empty((2, rounds, 2, len(group)), np.float32)

    def run(side: int) -> None:
        chains = (near, settled.far)[side]
        for i in range(rounds):
            jump = jumps.jump(chains)
            present[i, side], proposed[i, side] = jump.present, jump.proposed
            chains.gibbs.step(chains, 2)
            advance(1)

    with task("estimating the likelihood", 2 * rounds) as advance:
        on_threads(run, range(2))
    return balance(present.reshape(rounds, -1), proposed.reshape(rounds, -1), np.tile(group, 2))


def balance(present: Floats, proposed: Floats, group: Ints) -> tuple[Floats, Floats] | None:
    """In each group, the c at which Σ σ(proposed - c) = Σ σ(c - present), by Newton's method.

    Both are log(q₁/q₀) as (draws, chains): `present` at draws of q₁, and `proposed` at draws of q₀. Then c estimates
    log(Z₁/Z₀). Its variance comes from the spread between a group's chains. None if the two overlap too little.
    """
    counts = np.bincount(group)
    values = sums_by(group, np.nan_to_num(present, posinf=0.0).mean(axis=0, dtype=float), 0) / counts
    for _ in range(100):
        up, down = _expit(proposed - values[group]), _expit(values[group] - present)
        excess = (up - down).sum(axis=0)
        overlap = sums_by(group, (up * (1 - up) + down * (1 - down)).sum(axis=0), 0)
        step = sums_by(group, excess, 0) / overlap
        values += np.clip(step, -2, 2)
        if np.abs(step).max() < 1e-6:
            break
    variances = sums_by(group, excess**2, 0) * counts / (counts - 1) / overlap**2
    return (values, variances) if np.quantile(overlap, 0.1) > _OVERLAP_NEEDED else None


def _expit(logs: Floats) -> Floats:
    return 1 / (1 + np.exp(-logs.clip(-30, 30)))
