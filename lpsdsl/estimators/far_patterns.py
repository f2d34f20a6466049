"""Finding the mass that a fit has put far from the data, where a local risk cannot see it."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.estimators.halo import Halo
from lpsdsl.estimators.objective import Sample
from lpsdsl.inference.evidence import given_only
from lpsdsl.patterns import Rows
from lpsdsl.sampling.chains import Chains

CHAINS = 200
SWEEPS = 20
TOLERATED_MASS = 0.001


def visited_states(sample: Sample, theta: Floats, rng: np.random.Generator) -> tuple[Rows, Ints]:
    """The states that short Gibbs chains visit, sweep after sweep, and the stratum of each.

    Strata are drawn by their rows. A quarter of the chains start in constant states, and the others at random.
    """
    kernels, strata = sample.kernels, sample.strata
    stratum = rng.choice(strata.count, CHAINS, p=strata.sums(sample.shares))
    evidence, start = (given_only(kernels, strata.rows.take(stratum)) for _ in range(2))
    sizes = kernels.sizes[kernels.visible]
    constant = np.arange(CHAINS // 4) % sizes.max()
    start.states[: len(constant), kernels.visible] = np.minimum(constant[:, None], sizes - 1)
    chains, visited = Chains(kernels, theta, evidence, rng, start), []
    for _ in range(SWEEPS):
        chains.sweep()
        visited.append(chains.rows().states)
    return Rows(np.concatenate(visited), start.reals), np.tile(stratum, SWEEPS)


def widen(halo: Halo, theta: Floats, rng: np.random.Generator) -> tuple[Halo | None, float]:
    """The halo widened by the patterns that short Gibbs chains find outside it, and their mass over n.

    It is None where that mass is tolerable.
    """
    kernels, neighbourhood = halo.kernels, halo.neighbourhood
    known = neighbourhood.covered
    if kernels.space.can_count and len(known) >= kernels.possible_cells(halo.sample.strata.rows).sum():
        return None, 0.0
    rows, stratum = visited_states(halo.sample, theta, rng)
    keys, first = np.unique(neighbourhood.keys.of(rows, stratum), return_index=True)
    fresh = known[np.searchsorted(known, keys).clip(max=len(known) - 1)] != keys
    if halo.far:
        fresh &= ~np.isin(keys, neighbourhood.keys.of(*halo.far))
    rows, stratum = rows.take(first[fresh]), stratum[first[fresh]]
    log_rates = kernels.psi.on(rows).at(theta).values + halo.at(theta).intercepts[stratum]
    mass = float(np.exp(np.minimum(log_rates, 300.0)).sum()) / halo.sample.n
    if mass <= TOLERATED_MASS:
        return None, mass
    if halo.far:
        rows = Rows(np.concatenate([halo.far[0].states, rows.states]), rows.reals)
        stratum = np.concatenate([halo.far[1], stratum])
    return Halo(neighbourhood, (rows, stratum)), mass
