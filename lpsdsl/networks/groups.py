"""Rows in groups, and the hypothesis that the groups share their edges but not their thresholds.

Under it P(group | row) is a multinomial logistic regression on the single variables, and each group's sums of those
are sufficient for its thresholds.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Floats, Ints, distinct_rows, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.fitting.auto import Runner
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.resampling import entry_rows
from lpsdsl.inference.sampler import Sampler
from lpsdsl.patterns import Patterns, Rows
from lpsdsl.solvers.newton import Newton
from lpsdsl.solvers.problem import NewtonSettings, Point
from lpsdsl.symbolic.ragged import fan_out

# A normal prior of this precision keeps the regression finite where a group never has some state.
_RIDGE = 1e-2
_LARGEST_STEP = 2.0
# Beyond so many incomplete rows, equal ones share a draw.
_MOST_DRAWS = 1_000_000
_BALANCING_STEPS = 8


@dataclass(frozen=True, eq=False)
class Grouped:
    """`labelled` has the group as its last column. Its pattern k is `pooled`'s `pattern[k]`, in `group[k]`."""

    labelled: Patterns
    pooled: Patterns
    pattern: Ints
    group: Ints

    @classmethod
    def of(cls, labelled: Patterns) -> Grouped:
        states, design = labelled.rows.states, labelled.design
        first, pattern = distinct_rows(states[:, :-1])
        pooled = Patterns(
            Rows(states[first, :-1], labelled.rows.reals),
            sums_by(pattern, labelled.counts, len(first)),
            design and replace(design, pattern=pattern[design.pattern]),
        )
        return cls(labelled, pooled, pattern, np.unique(states[:, -1], return_inverse=True)[1])

    def counts(self, draw: Floats | None = None) -> Floats:
        """(groups, pooled patterns): the rows, or their weights, of the data or of a draw of a design's entries."""
        weights, design = self.labelled.counts, self.labelled.design
        if design and draw is not None:
            weights = sums_by(design.pattern, design.weight * draw / entry_rows(self.labelled), len(weights))
        counts = np.zeros((self.group.max() + 1, len(self.pooled)))
        counts[self.group, self.pattern] = weights
        return counts


def completed(kernels: Kernels, patterns: Patterns, seed: int) -> Patterns:
    """The rows with each missing cell drawn from the model's fit to them. A design is kept."""
    theta = Runner(kernels, patterns, FitOptions(seed=seed)).fit().solution.theta
    design, rows = patterns.design, entry_rows(patterns)
    pattern = design.pattern if design else np.arange(len(patterns))
    incomplete = kernels.incomplete(patterns.rows)
    copies = np.where(incomplete[pattern], np.minimum(rows, max(1, _MOST_DRAWS // incomplete[pattern].sum())), 1)
    entry, place = fan_out(copies.astype(np.intp))
    counts = (rows[entry] + place) // copies[entry]
    states, gaps = patterns.rows.widened(kernels.sizes)[pattern[entry]], incomplete[pattern[entry]]
    sampler = Sampler(kernels, theta, patterns.rows.take(incomplete), np.random.default_rng(seed))
    order = (np.cumsum(incomplete) - 1)[pattern[entry][gaps]]
    states[gaps] = np.concatenate([block.states for block in sampler.draw(len(order), order)])
    if design is None:
        return Patterns.of(Rows(states, patterns.rows.reals), counts)
    (first, rank), design, share = distinct_rows(states), design.entries(entry), counts / rows[entry]
    design = replace(design, pattern=rank, rows=counts, weight=design.weight * share, square=design.square * share)
    return Patterns.surveyed(Rows(states[first], patterns.rows.reals), design)


class GroupRegression:
    """P(group | row) ∝ exp(β[group] · z), where z holds 1, an indicator of each state, and each real value."""

    def __init__(self, kernels: Kernels, rows: Rows, counts: Floats) -> None:
        """`counts` is (groups, rows)."""
        columns = [np.ones((1, len(rows)))]
        for v, states in enumerate(rows.states.T):
            if v in rows.reals:
                values = rows.reals[v][states]
                columns.append((values - values.mean())[None] / (values.std() or 1.0))
            else:
                columns.append(states == np.arange(1, kernels.sizes[v])[:, None])
        self._z, self._counts = np.vstack(columns), counts
        self._size = len(counts) * len(self._z)
        self._logits = self._fitted(counts, np.zeros(counts.shape))
        self._inverse = np.linalg.inv(_Loss(self._z, counts, self._logits, np.zeros(self._size)).hessian())

    def _fitted(self, counts: Floats, logits: Floats) -> Floats:
        """The logits of the best β, with the ridge centred on the `logits` that it starts from."""
        problem = _Problem(self._z, counts, logits)
        beta = Newton(problem, NewtonSettings(np.ones(self._size), tol=1e-6, flat=1e-6)).run(np.zeros(self._size)).theta
        return logits + beta.reshape(len(counts), -1) @ self._z

    def expected(self, counts: Floats) -> Floats:
        """The counts that the hypothesis expects of groups with the same sums of z as `counts`."""
        return _softmax(self._fitted(counts, self._logits)) * counts.sum(axis=0)

    def relabelled(self, rng: np.random.Generator) -> Ints:
        """The counts under labels drawn at random, such that each group nearly keeps its sums of z.

        Labels drawn from the fitted regression alone would add their noise to that of the fit, and make the test
        conservative. So β is then moved until the same draw gives the observed sums (Lindqvist and Taraldsen 2005):
        each step relabels as few rows as turn a draw at one β into a draw at the next.
        """
        logits, chances = self._logits, _softmax(self._logits)
        drawn = rng.multinomial(self._counts.sum(axis=0).astype(np.int64), chances.T).T
        for _ in range(_BALANCING_STEPS):
            step = self._inverse @ ((self._counts - drawn) @ self._z.T).ravel()
            logits = logits + step.reshape(len(drawn), -1).clip(-_LARGEST_STEP, _LARGEST_STEP) @ self._z
            before, chances = chances, _softmax(logits)
            leaving = rng.binomial(drawn, (1 - chances / before).clip(min=0.0))
            gains = (chances - before).clip(min=1e-300)
            drawn = drawn - leaving + rng.multinomial(leaving.sum(axis=0), (gains / gains.sum(axis=0)).T).T
        return drawn


@dataclass(frozen=True, eq=False)
class _Problem:
    z: Floats
    counts: Floats
    offsets: Floats

    def at(self, theta: Floats) -> _Loss:
        return _Loss(self.z, self.counts, self.offsets, theta)

    def preconditioner(self, point: Point, rough: bool) -> None:
        """Its Hessians are formed whole."""


class _Loss(Point):
    """-Σ count · log P(group | row) and the ridge, where the logits are offsets + β · z. `theta` is β, flattened."""

    def __init__(self, z: Floats, counts: Floats, offsets: Floats, theta: Floats) -> None:
        self.theta, self._z, self._counts, self._totals = theta, z, counts, counts.sum(axis=0)
        self._chances = _softmax(offsets + theta.reshape(len(counts), -1) @ z)
        self.value = _RIDGE * float(theta @ theta) / 2 - float(np.vdot(counts, np.log(self._chances)))

    @property
    def gradient(self) -> Floats:
        return ((self._chances * self._totals - self._counts) @ self._z.T).ravel() + _RIDGE * self.theta

    def product(self, direction: Floats) -> Floats:
        return self.hessian() @ direction

    def hessian(self) -> Floats:
        """Σ n (diag p - p pᵀ) ⊗ z zᵀ, and the ridge."""
        z, width = self._z, len(self._z)
        spread = (self._chances[:, None] * z * np.sqrt(self._totals)).reshape(-1, len(self._totals))
        hessian = _RIDGE * np.eye(len(spread)) - spread @ spread.T
        for group, expected in enumerate(self._chances * self._totals):
            block = slice(group * width, (group + 1) * width)
            hessian[block, block] += (z * expected) @ z.T
        return hessian


def _softmax(logits: Floats) -> Floats:
    odds = np.exp((logits - logits.max(axis=0)).clip(min=-50.0))
    return odds / odds.sum(axis=0)
