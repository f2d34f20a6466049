"""--bootstrap: the whole fit again on resampled rows, selection included."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Flags, Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, LpsdslError, LpsdslWarning, some_of
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.hidden.order import Aligner
from lpsdsl.fitting.methods import method_named
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.record import ALIASED, INFINITE, Bootstrap, FitRecord
from lpsdsl.fitting.resampling import require_rows, resampled, split, with_counts
from lpsdsl.fitting.selection.selectors import Selector
from lpsdsl.fitting.strength import Strengths
from lpsdsl.fitting.uncertainty.covariance import MAX_COVARIANCE_WEIGHTS
from lpsdsl.fitting.uncertainty.intervals import covariance_of, spread_of, weight_intervals
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.schema import Patterns

MOST_DRAWS = 50_000_000
MOST_REPLICATES = 1_000_000
# With fewer, even the smallest and the largest replicate span less than a 95% interval.
FEWEST_FOR_95 = 39
_TASKS = 200
_NOT_CONVERGED = "the solver did not converge"


def require_bootstrap(kernels: Kernels, patterns: Patterns, replicates: int) -> None:
    require_rows(patterns, "--bootstrap", 2)
    if kernels.size == 0:
        raise FitError("--bootstrap has nothing to estimate: every weight is fixed")
    if replicates > (most := min(MOST_DRAWS // kernels.size, MOST_REPLICATES)):
        raise FitError(f"--bootstrap {replicates} is too many: the limit for {kernels.size:,} weights is {most:,}")


def _marked(theta: Floats, infinite: Flags, aliased: Flags) -> Floats:
    return np.where(aliased, np.nan, np.where(infinite, np.copysign(np.inf, theta), theta))


@dataclass(frozen=True, eq=False)
class _Replicator:
    """Replicate i depends on the seed and on i alone, wherever and beside whichever others it runs."""

    sample: Sample
    options: FitOptions
    theta: Floats
    selector: Selector | None
    aligner: Aligner | None

    def __call__(self, numbers: range) -> list[Floats | str]:
        return [self._attempt(number) for number in numbers]

    def _attempt(self, number: int) -> Floats | str:
        """The replicate's θ, marked and then as the solver left it; or why there is none."""
        try:
            with np.errstate(all="ignore"):
                return self._fit(np.random.default_rng([self.options.seed, 1, number]))
        except LpsdslError as error:
            return error.cause
        except Exception as error:
            return f"{type(error).__name__}: {error}"

    def _fit(self, rng: np.random.Generator) -> Floats | str:
        patterns, folds = self.sample.patterns, None
        if self.options.select == "cv":
            # Rows are drawn within folds, or copies of one row would be both fitted and held out.
            folds = np.array([resampled(fold, rng) for fold in split(patterns, rng)])
        counts = resampled(patterns.counts, rng) if folds is None else folds.sum(axis=0)
        sample, start, kept = with_counts(self.sample, counts), self.theta, np.ones(len(self.theta), bool)
        if self.selector:
            chosen = self.selector.choose(sample, None if folds is None else folds[:, counts > 0], map)
            if not chosen.converged:
                return _NOT_CONVERGED
            sample, start, kept = Sample(chosen.kernels, sample.patterns), chosen.start, chosen.kept
        method = method_named(self.options.method, replace(self.options, seed=int(rng.integers(1 << 62))))
        fitted = method.fit(sample, Penalty.of(sample), start)
        if not (fitted.solution.converged and np.isfinite(fitted.solution.theta).all()):
            return _NOT_CONVERGED
        flatness = method.uncertainty(fitted, "a replicate needs none").flatness
        theta, flags = np.zeros(len(kept)), np.zeros((2, len(kept)), bool)
        theta[kept], flags[:, kept] = fitted.solution.theta, (flatness.infinite, flatness.aliased)
        if self.aligner:
            theta, flags = self.aligner(theta, flags)
        return np.array([_marked(theta, *flags), theta], np.float32)


def _replicates(replicator: _Replicator, count: int, mapper: Mapper) -> tuple[Floats, dict[str, int]]:
    draws, failures = [], Counter[str]()
    step = -(-count // _TASKS)
    with progress.task("Bootstrapping", count) as advance:
        for results in mapper(replicator, [range(i, min(i + step, count)) for i in range(0, count, step)]):
            draws += [result for result in results if not isinstance(result, str)]
            failures.update(result for result in results if isinstance(result, str))
            advance(len(results))
    return np.array(draws, np.float32).reshape(len(draws), 2, len(replicator.theta)), dict(failures.most_common())


def _reason_for_none(record: FitRecord, successes: int, requested: int) -> str | None:
    if bias := method_named(record.method, record.options).bias(record.warnings):
        return f"{bias}, and no bootstrap repairs it"
    if not record.converged:
        return "the fit did not converge"
    if successes < max(2, requested / 2):
        return "too many replicates failed"
    return None


def _inclusion(record: FitRecord, penalty: Penalty, draws: Floats, label_free: Flags) -> Floats | None:
    """A selection leaves a weight out at zero, and a Laplace prior at its centre."""
    selectable = penalty.rate > 0
    left_out = selectable & (draws == penalty.centre.astype(draws.dtype))
    if record.selection and record.selection.kind == "lasso":
        selectable |= record.selection.candidates
        left_out |= record.selection.candidates & (draws == 0)
    if not (selectable.any() and len(draws)):
        return None
    return np.where(selectable & label_free, (~left_out).mean(axis=0), np.nan)


def bootstrapped(
    record: FitRecord, sample: Sample, method: str, selector: Selector | None, mapper: Mapper
) -> FitRecord:
    """The record with the bootstrap's standard errors and intervals in place of any formula's. `method` refits."""
    kernels, theta, requested = sample.kernels, record.theta, record.options.bootstrap or 0
    options = replace(record.options, method=method, restarts=None)
    aligner = None if kernels.linear else Aligner(sample, theta)
    both, failures = _replicates(_Replicator(sample, options, theta, selector, aligner), requested, mapper)
    draws = both[:, 0].copy()
    reason = _reason_for_none(record, len(draws), requested)
    estimate_ = _marked(theta, record.status == INFINITE, record.status == ALIASED)
    honest = np.isfinite(estimate_) & (reason is None)
    inclusion = _inclusion(record, Penalty.of(sample), draws, kernels.anatomy.label_free_weights)
    strengths, unknown = Strengths(kernels), np.full(len(kernels.variables), np.nan)
    strength = strengths.at(estimate_)
    strength[np.isinf(strength)] = np.nan
    result = Bootstrap(requested, failures, draws, honest, inclusion, strength, unknown, unknown)
    bounded = np.isfinite(weight_intervals(result, theta, 0.05)).all(axis=0)
    se = np.where(bounded, spread_of(draws), np.nan)
    open_nodes = np.zeros(len(strength), bool)
    if reason is None:
        low, high = strengths.interval(estimate_, draws, np.where(np.abs(theta) < 2 * se, theta, 0.0))
        stopped_at = both[:, 1][~np.isfinite(draws)].astype(float).round(5).tolist()
        result = replace(result, strength_low=low, strength_high=high, stopped_at=stopped_at)
        open_nodes = np.isfinite(strength) & np.isnan(high)
    note = "bootstrap" + ("" if kernels.linear else ", with each replicate's hidden states matched to the fit's")
    note += f"; the replicates are fitted by `{method}`, which is cheaper" * (method != record.method)
    return replace(
        record,
        bootstrap=result,
        se=se,
        covariance=None if reason or len(theta) > MAX_COVARIANCE_WEIGHTS else covariance_of(draws, se),
        se_note=f"none: {reason}" if reason else note,
        warnings=(*record.warnings, *_warnings(kernels, result, honest & ~bounded, open_nodes)),
    )


def _warnings(kernels: Kernels, result: Bootstrap, unbounded: Flags, open_nodes: Flags) -> Iterator[LpsdslWarning]:
    if result.failed:
        causes = some_of((f"{cause} ({count:,})" for cause, count in result.failures.items()), 3)
        message = f"{result.failed:,} of {result.requested:,} replicates failed and are left out: {causes}."
        yield LpsdslWarning("replicates-failed", message + " Raise --max-iter." * (_NOT_CONVERGED in result.failures))
    has_intervals = result.with_interval.any() or np.isfinite(result.strength_high).any()
    if has_intervals and len(result.replicates) < FEWEST_FOR_95:
        yield LpsdslWarning(
            "few-replicates",
            f"{len(result.replicates)} replicates are too few for 95% intervals, which come out too narrow. "
            "Use --bootstrap 1000.",
        )
    if unbounded.any() or open_nodes.any():
        yield _open_interval(kernels, result.replicates, unbounded, open_nodes)


def _open_interval(kernels: Kernels, draws: Floats, unbounded: Flags, open_nodes: Flags) -> LpsdslWarning:
    """A strength can be open where no weight's interval is: it sums several."""
    structure, subjects = kernels.structure, []
    if unbounded.any():
        subjects.append(some_of(map(structure.weight_name, structure.free[unbounded].tolist())))
    if open_nodes.any():
        subjects.append("the strength of " + some_of(kernels.variables[v].label for v in np.flatnonzero(open_nodes)))
    weights = structure.free[~np.isfinite(draws).all(axis=0) if open_nodes.any() else unbounded]
    families = structure.families_of(weights)
    return LpsdslWarning(
        "open-interval",
        f"In over 2.5% of the replicates there is no finite estimate for {', or for '.join(subjects)}, so these "
        f"intervals lack a bound. A prior closes them: `prior {', '.join(families)} ~ normal(0, 2)`.",
    )
