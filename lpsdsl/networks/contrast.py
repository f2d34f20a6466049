"""Whether two groups share a network, by permuting their labels (van Borkulo et al. 2023)."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.fitting.refitting import NOT_CONVERGED, listed_causes, run_jobs
from lpsdsl.networks.graph import Graph
from lpsdsl.parallel.tasks import Mapper

# From the counts of the pooled patterns in one group to its θ, or to None if the solver did not converge.
Weigh = Callable[[Ints], Floats | None]

# With fewer, no p-value can reach 0.05.
FEWEST_FOR_5_PERCENT = 19
# Tells the permutations' random numbers from those of replicates and subsamples.
_STREAM = 4


@dataclass(frozen=True)
class Test:
    value: float
    p: float


@dataclass(frozen=True, eq=False)
class Contrast:
    """`weights` is (2, edges). `differences` is the first group's less the second's.

    For an edge without a sign it is the magnitude of the difference of the two tables. Each edge has its own `p`, that
    with Holm's correction, and `p_max`, for which it is set against the largest difference of each permutation.
    `failed` gives the cause of each permutation that failed, by its number.
    """

    weights: Floats
    differences: Floats
    max_difference: Test
    strength_difference: Test
    p: Floats
    p_holm: Floats
    p_max: Floats
    permutations: int
    seed: int
    failed: Mapping[int, str]
    warnings: tuple[LpsdslWarning, ...]

    @property
    def strengths(self) -> Floats:
        return np.abs(self.weights).sum(axis=1)

    def seed_of(self, permutation: int) -> list[int]:
        return [self.seed, _STREAM, permutation]


def _networks(graph: Graph, weigh: Weigh, counts: Ints) -> Floats | None:
    """Both groups' edges and their differences, as (3, edges)."""
    first, second = map(weigh, counts)
    if first is None or second is None:
        return None
    found = np.vstack([graph.weights(np.array([first, second])), graph.differences(first, second)])
    if not np.isfinite(found).all():
        raise FitError("an edge has no finite estimate")
    return found


def _statistics(networks: Floats) -> Floats:
    """Each edge's absolute difference, the largest of those, and the absolute difference in strength."""
    sizes = np.abs(networks)
    return np.append(sizes[2], [sizes[2].max(), abs(sizes[0].sum() - sizes[1].sum())])


def _permuted(graph: Graph, weigh: Weigh, counts: Ints, number: int, rng: np.random.Generator) -> Floats | None:
    pooled = counts.sum(axis=0)
    first = rng.multivariate_hypergeometric(pooled, int(counts[0].sum()))
    networks = _networks(graph, weigh, np.array([first, pooled - first]))
    return None if networks is None else _statistics(networks)


def holm(p: Floats) -> Floats:
    order, corrected = np.argsort(p, kind="stable"), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1.0)
    return corrected


def contrast(graph: Graph, weigh: Weigh, counts: Ints, permutations: int, seed: int, mapper: Mapper) -> Contrast:
    """`counts` is (2, pooled patterns). A failed permutation counts as extreme, so it cannot make a p too small."""
    (networks,) = mapper(partial(_networks, graph, weigh), [counts])
    if networks is None:
        raise FitError(f"the groups cannot be compared: {NOT_CONVERGED}. Raise --max-iter")
    observed, job = _statistics(networks), partial(_permuted, graph, weigh, counts)
    found = run_jobs("Permuting", job, permutations, observed.shape, (seed, _STREAM), mapper)
    # A tie must not be left to rounding.
    reach = observed * (1 - 1e-6)
    hits = (found.figures >= reach).sum(axis=0)
    hits_of_max = len(found.figures) - np.searchsorted(np.sort(found.figures[:, -2]), reach[:-2])
    p, p_max = ((own + len(found.failed) + 1) / (permutations + 1) for own in (hits, hits_of_max))
    warnings = []
    if found.failed:
        message = (
            f"{len(found.failed):,} of {permutations:,} permutations failed: {listed_causes(found.causes)} They count "
            f"as extreme, which raises the p-values. The first has the seed {[seed, _STREAM, min(found.failed)]}."
        )
        warnings.append(LpsdslWarning("permutations-failed", message))
    if permutations < FEWEST_FOR_5_PERCENT:
        message = f"With {permutations} permutations no p-value can reach 0.05. Use --permutations 1000."
        warnings.append(LpsdslWarning("few-permutations", message))
    largest, strength = (Test(float(observed[k]), float(p[k])) for k in (-2, -1))
    tests = largest, strength, p[:-2], holm(p[:-2]), p_max
    return Contrast(networks[:2], networks[2], *tests, permutations, seed, found.failed, tuple(warnings))
