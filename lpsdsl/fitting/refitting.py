"""Many fits to other counts of the same rows: what replicates, subsamples and permutations share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, Protocol

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, LpsdslError, some_of
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.estimation import Method
from lpsdsl.fitting.hidden.order import Aligner
from lpsdsl.fitting.imputation import usable
from lpsdsl.fitting.methods import method_named
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.resampling import with_counts
from lpsdsl.parallel.tasks import Mapper

MOST_DRAWS = 50_000_000
MOST_REFITS = 1_000_000
NOT_CONVERGED = "the solver did not converge"
_TASKS = 200

# From its number and its random generator to one refit's figures, or to None if the solver did not converge.
Job = Callable[[int, np.random.Generator], Floats | None]


def require_room(kernels: Kernels, option: str, count: int) -> None:
    if kernels.size == 0:
        raise FitError(f"{option} has nothing to estimate: every weight is fixed")
    if count > (most := min(MOST_DRAWS // kernels.size, MOST_REFITS)):
        raise FitError(f"{option} {count} is too many: the limit for {kernels.size:,} weights is {most:,}")


def marked(theta: Floats, infinite: Flags, aliased: Flags) -> Floats:
    """θ with ±inf for a weight without a finite estimate, and NaN for one that is not identified."""
    return np.where(aliased, np.nan, np.where(infinite, np.copysign(np.inf, theta), theta))


@dataclass(frozen=True, eq=False)
class Refitted:
    """θ as the solver left it. The two rows of `flags` mark its infinite and its aliased weights."""

    theta: Floats
    flags: Flags

    @property
    def marked(self) -> Floats:
        return marked(self.theta, *self.flags)

    def among(self, kept: Flags) -> Refitted:
        """As a fit of the larger model whose other weights are zero."""
        theta, flags = np.zeros(len(kept)), np.zeros((2, len(kept)), bool)
        theta[kept], flags[:, kept] = self.theta, self.flags
        return Refitted(theta, flags)


def refitted(method: Method, sample: Sample, start: Floats | None) -> Refitted | None:
    """None if the solver did not converge."""
    sample = usable(sample, method)
    fitted = method.fit(sample, Penalty.of(sample), start)
    if not (fitted.solution.converged and np.isfinite(fitted.solution.theta).all()):
        return None
    flatness = method.uncertainty(fitted, "a refit needs none").flatness
    return Refitted(fitted.solution.theta, np.array([flatness.infinite, flatness.aliased]))


class Reselecting(Protocol):
    """A rule of --select, as a refit uses it."""

    folded: ClassVar[bool]

    def refit(self, sample: Sample, folds: Ints | None, method: Method) -> Refitted | None: ...


@dataclass(frozen=True, eq=False)
class Refitter:
    """The whole fit again, selection included, by the method that `options` names. `theta` is the fit of `sample`.

    Where another method gave `theta`, `offset` is how far it lies from this method's fit. Every refit's weights are
    moved by as much, but for those that it leaves at zero.
    """

    sample: Sample
    options: FitOptions
    theta: Floats
    selector: Reselecting | None
    offset: Floats | float = 0.0

    @property
    def folded(self) -> bool:
        return bool(self.selector and self.selector.folded)

    @cached_property
    def _aligner(self) -> Aligner | None:
        return None if self.sample.kernels.linear else Aligner(self.sample, self.theta)

    def __call__(self, counts: Ints, folds: Ints | None, rng: np.random.Generator) -> Refitted | None:
        """`counts` and the rows of `folds` follow the sample's patterns."""
        method = method_named(self.options.method, replace(self.options, seed=int(rng.integers(1 << 62))))
        sample = with_counts(self.sample, counts)
        if self.selector:
            refit = self.selector.refit(sample, None if folds is None else folds[:, counts > 0], method)
        else:
            refit = refitted(method, sample, self.theta)
        return refit and self._moved(refit)

    def _moved(self, refit: Refitted) -> Refitted:
        theta, flags = self._aligner(refit.theta, refit.flags) if self._aligner else (refit.theta, refit.flags)
        held = (theta == 0) | (theta == Penalty.of(self.sample).centre)
        return Refitted(theta + self.offset * ~held, flags)

    def centred(self, fitted: Sample, kept: Flags, finite: Flags) -> Refitter:
        """With the `offset` for a `theta` by another method. `fitted` has the model of the weights `kept`."""
        refit = refitted(method_named(self.options.method, self.options), fitted, self.theta[kept])
        if refit is None:
            return self
        refit = self._moved(refit.among(kept))
        return replace(self, offset=np.where(finite & ~refit.flags.any(axis=0), self.theta - refit.theta, 0.0))


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The `figures` of the jobs that succeeded, in single precision; and why each of the others, by number, failed."""

    figures: Floats
    failed: Mapping[int, str]

    @property
    def causes(self) -> dict[str, int]:
        return dict(Counter(self.failed.values()).most_common())


def listed_causes(causes: Mapping[str, int]) -> str:
    listed = some_of((f"{cause} ({count:,})" for cause, count in causes.items()), 3)
    return f"{listed}." + " Raise --max-iter." * (NOT_CONVERGED in causes)


def run_jobs(
    title: str, job: Job, count: int, shape: tuple[int, ...], seeds: tuple[int, int], mapper: Mapper
) -> Outcomes:
    """Job i draws from the generator seeded with (*seeds, i), wherever and beside whichever others it runs."""
    failed: dict[int, str] = {}
    figures, step = [], -(-count // _TASKS)
    tasks = [range(first, min(first + step, count)) for first in range(0, count, step)]
    with progress.task(title, count) as advance:
        for numbers, results in zip(tasks, mapper(partial(_attempts, job, seeds), tasks), strict=True):
            figures += [result for result in results if not isinstance(result, str)]
            failed |= {i: result for i, result in zip(numbers, results, strict=True) if isinstance(result, str)}
            advance(len(results))
    return Outcomes(np.array(figures, np.float32).reshape(len(figures), *shape), failed)


def _attempts(job: Job, seeds: tuple[int, int], numbers: range) -> list[Floats | str]:
    return [_attempt(job, number, np.random.default_rng([*seeds, number])) for number in numbers]


def _attempt(job: Job, number: int, rng: np.random.Generator) -> Floats | str:
    """The figures, or why the rows drawn give none. Any other exception is a bug, and is raised."""
    try:
        with np.errstate(all="ignore"):
            figures = job(number, rng)
    except LpsdslError as error:
        return error.cause
    except np.linalg.LinAlgError as error:
        return f"the rows drawn are degenerate: {error}"
    return NOT_CONVERGED if figures is None else figures.astype(np.float32)
