"""Rows of p ∝ exp(ψ/T)."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.inference.entropy import require_narrow_weights
from lpsdsl.inference.sampler import BLOCK_CELLS, GibbsOptions, Sampler
from lpsdsl.patterns import Rows


def draw_at(
    kernels: Kernels,
    theta: Floats,
    temperature: float,
    count: int,
    evidence: Rows,
    order: Ints,
    rng: np.random.Generator,
    options: GibbsOptions,
    watched: Ints | None,
) -> tuple[Sampler, Iterator[Rows]]:
    """As `Sampler.draw`. Dividing every weight by T is enough, unless hidden variables are summed out of ψ."""
    hidden = np.intersect1d(evidence.open_variables, kernels.hidden)
    if temperature != 1:
        kernels, theta = kernels.unfixed(theta)
    if by_rejection := temperature != 1 and len(hidden) > 0 and bool(kernels.psi):
        require_narrow_weights(kernels, np.array([1 / temperature]), "rows")
    sampler = Sampler(kernels, theta / temperature, evidence, rng, options, watched)
    if by_rejection:
        return sampler, _kept(sampler, theta, 1 / temperature, hidden, count, order, rng)
    return sampler, sampler.draw(count, order)


def _kept(
    sampler: Sampler, theta: Floats, beta: float, hidden: Ints, count: int, order: Ints, rng: np.random.Generator
) -> Iterator[Rows]:
    """Draws of Σₕ q^β are kept in proportion to (Σₕ q)^β / Σₕ q^β, which lies between 1 and H^(β - 1) for H states."""
    kernels, marginal = sampler.kernels, sampler.kernels.summing(hidden)
    bound = (beta - 1) * float(np.log(kernels.sizes[hidden]).sum())
    tries = math.ceil(math.exp(abs(bound) / 2))
    for part in chunks(count, tries * len(kernels.variables), BLOCK_CELLS):
        which = order[np.arange(part.start, part.stop) % len(order)]
        states, lacking = sampler.evidence.take(which).widened(kernels.sizes), np.arange(len(which))
        while len(lacking):
            places = np.tile(lacking, tries * len(which) // len(lacking))
            batch = marginal.on(sampler.rows(len(places), which[places]))
            logs = batch.at(theta)
            log_acceptance = beta * (logs.values - batch.at(theta, beta).values) - max(bound, 0)
            kept = log_acceptance > -rng.standard_exponential(len(places))
            states[places[kept]] = logs.draw(rng).states[kept]
            lacking = np.setdiff1d(lacking, places[kept])
        yield Rows(states, sampler.evidence.reals)
