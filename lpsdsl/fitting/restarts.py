"""The search for the lowest of a risk's minima: where it starts, how far it goes on, and how often it gets there."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats
from lpsdsl.estimators.objective import Objective
from lpsdsl.estimators.penalty import Penalised, Penalty
from lpsdsl.estimators.solving import DEFAULT_MAX_ITER, solve
from lpsdsl.fitting.hidden.order import in_order
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.starts import random_start
from lpsdsl.latent.em import FreeMixture
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.solvers.lbfgs import descend
from lpsdsl.solvers.problem import Operator, Point, Solution

# Two starts have reached the same value if their total log-likelihoods, or the like, are this close.
SAME_VALUE = 2e-3
# Without a whole Hessian, Newton steps are costly and only finish what L-BFGS has nearly done.
_DESCENT_STEPS_PER_ITERATION = 10
_EM_CYCLES_PER_ITERATION = 3
_FIRST_EM_CYCLES = 15
# Starts that run together share each pass over the rows, and the hopeless among them are given up early.
_FEWEST_IN_BATCH = 5
# At weights this large the slope is too faint to lead a solver back from the boundary.
_SATURATED = 15.0
# In log-likelihood: on other rows, a minimum that is this near the best may well be the best.
_NEARLY_BEST, _MOST_RUNNERS_UP = 20.0, 2


@dataclass(frozen=True, eq=False)
class Minimum:
    """The best of `starts` runs, of which `reached` came to its value. `runners_up` are other minima nearly as low."""

    solution: Solution
    starts: int = 1
    reached: int = 1
    runners_up: tuple[Floats, ...] = ()

    @property
    def best_minima(self) -> list[Floats]:
        return [self.solution.theta, *self.runners_up]


@dataclass(frozen=True, eq=False)
class StartSearch:
    """`roughly` is a tolerance for a result that is only a start for another run. Its tasks are pickled.

    L-BFGS cannot see a Laplace prior. If it `smooths_laplace`, a normal prior of the same variance stands in.
    """

    objective: Objective
    penalty: Penalty
    options: FitOptions
    roughly: float | None = None
    smooths_laplace: bool = False

    @cached_property
    def _em(self) -> FreeMixture | None:
        sample = self.objective.sample
        return FreeMixture.of(sample.kernels, sample.patterns) if self.objective.mixture else None

    @cached_property
    def _whole_em(self) -> FreeMixture | None:
        """EM, where it lowers this very risk. With covariates or a prior it only gives each start its first steps."""
        return None if len(self.objective.kernels.given) or self.penalty.covers.any() else self._em

    @property
    def _em_cycles(self) -> int:
        return _EM_CYCLES_PER_ITERATION * (self.options.max_iter or DEFAULT_MAX_ITER)

    @property
    def _em_tol(self) -> float:
        return max(SAME_VALUE / 1_000 / self.objective.sample.resolution, 1e-13)

    def _plan(self, started: bool) -> tuple[int, int]:
        """The starts in one round, and the most rounds."""
        sample, kernels = self.objective.sample, self.objective.kernels
        if self.options.restarts is not None:
            return max(self.options.restarts, 1), 1
        if started or kernels.sizes[kernels.hidden].max(initial=1) == 1:
            return 1, 1
        work = len(sample.patterns) * kernels.size
        if self._whole_em:
            return (40 if work <= 50_000 else 20 if work <= 2_000_000 else 10), 5
        if self.objective.has_classes or (work <= 50_000 and kernels.size <= 100):
            return 10, 4
        return 3, 2 if kernels.size <= 300 else 1

    def run(self, first: Floats | None, rng: np.random.Generator, mapper: Mapper) -> Minimum:
        """Starts at `first`, if that is given, and at random. Unless told how often, goes on until two starts agree."""
        best = self._searched(first, rng, mapper)
        if not self.penalty.rate.any() or not (first is None or self._is_saturated(first)):
            return best
        # With or without the stand-in, all starts can be drawn to one minimum, and agree though a better one exists.
        other = replace(self, smooths_laplace=True)._searched(first, rng, mapper)
        gain = (best.solution.value - other.solution.value) * self.objective.sample.resolution
        return other if gain > SAME_VALUE and other.solution.converged else best

    def _searched(self, first: Floats | None, rng: np.random.Generator, mapper: Mapper) -> Minimum:
        sample, em = self.objective.sample, self._whole_em
        count, rounds = self._plan(first is not None)
        if count == 1 and first is not None and not em:
            return Minimum(self._solved(self._descended(first) if self._is_saturated(first) else first))
        runs: list[Solution] = []
        for _ in range(rounds):
            starts = [] if first is None else [em.near(first) if em else first]
            starts += [
                self._em.random(rng) if self._em else random_start(sample, rng) for _ in range(len(starts), count)
            ]
            # The batches do not depend on the workers, so neither does the result.
            size = max((1 << 16) // len(sample.patterns), _FEWEST_IN_BATCH) if em else 1
            batches = [starts[i : i + size] for i in range(0, count, size)]
            by_batch = (mapper if len(batches) > 1 else map)(self._from_starts, batches)
            for results in progress.track("Trying starts", by_batch, len(batches)):
                runs += results
            # Rounding must not decide between equal optima, or the choice would depend on the machine.
            best = min(runs, key=lambda run: (round(run.value, 8), not run.converged))
            same = max(SAME_VALUE / sample.resolution, 1e-8, self.roughly or 0.0)
            if (reached := sum(run.value < best.value + same for run in runs)) > 1:
                break
        near = sorted(
            (run for run in runs if run.value < best.value + _NEARLY_BEST / sample.n), key=lambda run: run.value
        )
        runners_up = [run.theta for lower, run in pairwise(near) if run.value > lower.value + 100 * same]
        if self.objective.has_classes:
            polished = self._solved(in_order(sample, None, best.theta) if em and first is None else best.theta)
            best = replace(polished, iterations=polished.iterations + best.iterations)
        return Minimum(best, len(runs), max(reached, 1), tuple(runners_up[:_MOST_RUNNERS_UP]))

    def _is_saturated(self, theta: Floats) -> bool:
        sample = self.objective.sample
        return not sample.kernels.linear and np.abs(theta * sample.scale).max(initial=0.0) > _SATURATED

    def _solved(self, start: Floats) -> Solution:
        return solve(self.objective, self.penalty, start, self.options.tol, self.options.max_iter, self.roughly)

    def minimum_from(self, start: Floats) -> Solution:
        """By Newton's method. With hidden variables L-BFGS goes first, which for classes is an accelerated EM."""
        return self._solved(start if self.objective.kernels.linear else self._descended(start))

    def _from_starts(self, starts: list[Floats]) -> list[Solution]:
        if em := self._whole_em:
            ends = em.maximise(starts, self._em_tol, self._em_cycles)
            return [Solution(em.theta_of(end), -value, False, steps, np.zeros(0)) for end, value, steps in ends]
        if self.objective.has_classes:
            return list(map(self._near_minimum, starts))
        runs = list(map(self.minimum_from, starts))
        return list(map(self.ordered, runs)) if self._labels_matter else runs

    @property
    def _labels_matter(self) -> bool:
        """A prior on weights that are measured from the first class changes with the labels, and moves the minimum."""
        smooth = bool(self.penalty.covers.any()) and not self.penalty.rate.any()
        return smooth and len(self.objective.kernels.hidden) == 1

    def _near_minimum(self, start: Floats) -> Solution:
        """Nearly a minimum of a class model's risk, from θ or from EM's table of probabilities."""
        sample, em = self.objective.sample, self._em
        if em and start.ndim > 1:
            theta = em.theta_of(em.inside(em.maximise([start], 1e-5, _FIRST_EM_CYCLES)[0][0]))
            theta = self._descended(theta) if self.smooths_laplace else theta
        else:
            theta = self._descended(start)
        if self.penalty.rate.any():
            return self._solved(theta)
        problem, steps = _ByCompleteInformation(self.objective, self.penalty), self._em_cycles
        point = descend(problem, theta, sample.scale, steps, self._em_tol)
        if self._labels_matter and (theta := in_order(sample, None, point.theta)) is not point.theta:
            point = descend(problem, theta, sample.scale, steps, self._em_tol)
        return Solution(point.theta, point.value, False, 0, np.zeros(0))

    def _descended(self, start: Floats) -> Floats:
        objective = self.objective
        # The wide prior keeps units from saturating before they have found their place.
        penalty = self.penalty.softened(objective.sample)
        if self.smooths_laplace:
            penalty = replace(penalty, precision=penalty.precision + penalty.rate**2 * objective.sample.n / 2)
        problem = (_ByCompleteInformation if objective.has_classes else Penalised)(objective, penalty)
        steps = (self.options.max_iter or DEFAULT_MAX_ITER) * (1 if objective.dense else _DESCENT_STEPS_PER_ITERATION)
        return descend(problem, start, objective.sample.scale, steps, 1e-6).theta

    def ordered(self, solution: Solution) -> Solution:
        """The minimum with its hidden states in their order."""
        theta = in_order(self.objective.sample, None if self._labels_matter else self.penalty, solution.theta)
        if theta is solution.theta:
            return solution
        if not solution.converged:
            return replace(solution, theta=theta, hessian=None)
        again = self._solved(theta)
        return replace(again, iterations=again.iterations + solution.iterations)


class _ByCompleteInformation(Penalised):
    """Preconditioned by the information that known classes would give, which makes L-BFGS an accelerated EM."""

    def preconditioner(self, point: Point, rough: bool) -> Operator:
        sample = self.objective.sample
        information = self.objective.complete_information(point.theta)
        inverse = np.linalg.inv(
            information + np.diag(self.penalty.precision + 1e-4 * sample.scale**2 / sample.resolution)
        )
        return lambda gradient: inverse @ gradient
