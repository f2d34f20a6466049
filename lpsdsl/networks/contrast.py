"""Whether groups share their edges, whatever their thresholds. The statistics are van Borkulo et al.'s (2023)."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.fitting.refitting import NOT_CONVERGED, Job, listed_causes, run_jobs
from lpsdsl.fitting.resampling import resampled
from lpsdsl.networks.graph import Graph
from lpsdsl.networks.groups import Grouped, GroupRegression
from lpsdsl.parallel.tasks import Mapper

# From the counts of the pooled patterns in one group to its θ, or to None if the solver did not converge.
Weigh = Callable[[Floats | Ints], Floats | None]

# With fewer, no p-value can reach 0.05.
FEWEST_FOR_5_PERCENT = 19
# Tells the permutations' random numbers from those of replicates and subsamples.
_STREAM = 4
# A whole bootstrap step overstates the noise of sparse tables, so a part of it is taken and then scaled up.
# In simulations, half of this part rejected 7% of true hypotheses at 5% where each cluster lies in one group.
_REACH = 0.6


@dataclass(frozen=True)
class Test:
    value: float
    p: float


@dataclass(frozen=True, eq=False)
class Contrast:
    """`weights` is (groups, edges). `differences` is, of the two groups furthest apart, the earlier less the later.

    For an edge without a sign it is the magnitude of the difference of the two tables. Each edge has its own `p`, that
    with Holm's correction, and `p_max`, for which it is set against the largest difference of each permutation.
    `failed` gives the cause of each permutation that failed, by its number. Under a design, whose degrees of freedom
    are `df`, the permutations are bootstrap replicates.
    """

    weights: Floats
    differences: Floats
    max_difference: Test
    strength_difference: Test
    p: Floats
    p_holm: Floats
    p_max: Floats
    permutations: int
    df: int | None
    seed: int
    failed: Mapping[int, str]
    warnings: tuple[LpsdslWarning, ...]

    @property
    def strengths(self) -> Floats:
        return np.abs(self.weights).sum(axis=1)

    def seed_of(self, permutation: int) -> list[int]:
        return [self.seed, _STREAM, permutation]


def _thetas(weigh: Weigh, counts: Floats | Ints) -> Floats:
    """(groups, θ)."""
    thetas = [weigh(of_group) if of_group.any() else None for of_group in counts]
    if any(theta is None for theta in thetas):
        raise FitError(NOT_CONVERGED if counts.any(axis=1).all() else "a group has no rows")
    return np.array(thetas)


def _networks(graph: Graph, thetas: Floats) -> Floats:
    """The groups' edges and then their largest differences, as (groups + 1, edges)."""
    gaps = np.array([graph.differences(*pair) for pair in itertools.combinations(thetas, 2)])
    networks = np.vstack([graph.weights(thetas), np.take_along_axis(gaps, np.abs(gaps).argmax(axis=0)[None], 0)])
    if not np.isfinite(networks).all():
        raise FitError("an edge has no finite estimate")
    return networks


def _statistics(networks: Floats) -> Floats:
    """Each edge's absolute difference, the largest of those, and the range of the groups' strengths."""
    sizes = np.abs(networks)
    return np.append(sizes[-1], [sizes[-1].max(), np.ptp(sizes[:-1].sum(axis=1))])


def _permuted(graph: Graph, weigh: Weigh, regression: GroupRegression, _: int, rng: np.random.Generator) -> Floats:
    return _statistics(_networks(graph, _thetas(weigh, regression.relabelled(rng))))


@dataclass(frozen=True, eq=False)
class _DesignBootstrap:
    """Rows of a cluster cannot trade labels, so the noise of the networks comes from resampling the clusters.

    θ₀ is the groups' fits to the counts that the hypothesis expects, and so has the bias of their shrinkage. A draw is
    θ₀ + t · (e* - e), where e = θ - θ₀, e* is the same in a replicate, and t = √(df / χ²) allows for few clusters.
    """

    graph: Graph
    weigh: Weigh
    grouped: Grouped
    regression: GroupRegression
    df: int
    observed: Floats
    expected: Floats

    def __call__(self, _: int, rng: np.random.Generator) -> Floats:
        counts = self.grouped.counts(resampled(self.grouped.labelled, rng, reach=_REACH)[0])
        excess = _thetas(self.weigh, counts) - _thetas(self.weigh, self.regression.expected(counts))
        noise = (excess - (self.observed - self.expected)) / _REACH * np.sqrt(self.df / rng.chisquare(self.df))
        return _statistics(_networks(self.graph, self.expected + noise))


def holm(p: Floats) -> Floats:
    order, corrected = np.argsort(p, kind="stable"), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1.0)
    return corrected


def contrast(
    kernels: Kernels, weigh: Weigh, grouped: Grouped, permutations: int, seed: int, mapper: Mapper
) -> Contrast:
    """A failed permutation counts as extreme, so it cannot make a p too small."""
    graph, counts, design = Graph(kernels.structure), grouped.counts(), grouped.labelled.design
    regression = GroupRegression(kernels, grouped.pooled.rows, counts)
    job: Job = partial(_permuted, graph, weigh, regression)
    try:
        (thetas,) = mapper(partial(_thetas, weigh), [counts])
        if design:
            expected = _thetas(weigh, regression.expected(counts))
            job = _DesignBootstrap(graph, weigh, grouped, regression, design.df, thetas, expected)
    except FitError as error:
        mend = ". Raise --max-iter" * (error.cause == NOT_CONVERGED)
        raise FitError(f"the groups cannot be compared: {error}{mend}") from None
    networks = _networks(graph, thetas)
    observed = _statistics(networks)
    null = run_jobs("Permuting", job, permutations, observed.shape, (seed, _STREAM), mapper)
    # A tie must not be left to rounding.
    reach = observed * (1 - 1e-6)
    hits = (null.figures >= reach).sum(axis=0)
    hits_of_max = len(null.figures) - np.searchsorted(np.sort(null.figures[:, -2]), reach[:-2])
    p, p_max = ((count + len(null.failed) + 1) / (permutations + 1) for count in (hits, hits_of_max))
    warnings = []
    if null.failed:
        message = (
            f"{len(null.failed):,} of {permutations:,} permutations failed: {listed_causes(null.causes)} They count "
            f"as extreme, which raises the p-values. The first has the seed {[seed, _STREAM, min(null.failed)]}."
        )
        warnings.append(LpsdslWarning("permutations-failed", message))
    if permutations < FEWEST_FOR_5_PERCENT:
        message = f"With {permutations} permutations no p-value can reach 0.05. Use --permutations 1000."
        warnings.append(LpsdslWarning("few-permutations", message))
    largest, strength = (Test(float(observed[k]), float(p[k])) for k in (-2, -1))
    tests = largest, strength, p[:-2], holm(p[:-2]), p_max
    df = design.df if design else None
    return Contrast(networks[:-1], networks[-1], *tests, permutations, df, seed, null.failed, tuple(warnings))
