"""--bootstrap: the whole fit again on resampled rows, selection included."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, LpsdslWarning, some_of
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.checks.causes import harmless_prior
from lpsdsl.fitting.covariance.assessment import MAX_COVARIANCE_WEIGHTS, NO_DEGREES_OF_FREEDOM
from lpsdsl.fitting.methods import method_named
from lpsdsl.fitting.record import ALIASED, INFINITE, Bootstrap, FitRecord
from lpsdsl.fitting.refitting import Refitter, listed_causes, marked, require_room, run_jobs
from lpsdsl.fitting.resampling import require_rows, resampled, split
from lpsdsl.fitting.uncertainty.intervals import covariance_of, spread_of, weight_intervals
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.patterns import Patterns
from lpsdsl.symbolic.structure import Structure

# With fewer, even the smallest and the largest replicate span less than a 95% interval.
FEWEST_FOR_95 = 39


def require_bootstrap(kernels: Kernels, patterns: Patterns, replicates: int) -> None:
    require_rows(patterns, "--bootstrap", 2)
    if patterns.design and patterns.design.df == 0:
        raise FitError(f"--bootstrap has nothing to draw from: {NO_DEGREES_OF_FREEDOM}")
    if patterns.design and patterns.design.replicates and patterns.design.replicates.method == "sdr":
        raise FitError("--bootstrap cannot draw from `sdr` replicates, as its weights would be negative; leave it out")
    require_room(kernels, "--bootstrap", replicates)


def _replicate(refitter: Refitter, number: int, rng: np.random.Generator) -> Floats | None:
    """θ marked, and then as the solver left it."""
    patterns = refitter.sample.patterns
    folds = resampled(patterns, rng, split(patterns, rng) if refitter.folded else None)
    refit = refitter(folds.sum(axis=0), folds if refitter.folded else None, rng)
    return None if refit is None else np.array([refit.marked, refit.theta])


def reason_for_no_intervals(record: FitRecord, successes: int, requested: int) -> str | None:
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


def bootstrapped(record: FitRecord, refitter: Refitter, mapper: Mapper) -> FitRecord:
    """The record with the bootstrap's standard errors and intervals in place of any formula's.

    The strengths are left unknown: `networks.strength` puts them in.
    """
    kernels, theta, requested = refitter.sample.kernels, record.theta, record.options.bootstrap or 0
    job, seeds = partial(_replicate, refitter), (record.options.seed, 1)
    results = run_jobs("Bootstrapping", job, requested, (2, len(theta)), seeds, mapper)
    draws, method = results.figures[:, 0].copy(), refitter.options.method
    reason = reason_for_no_intervals(record, len(draws), requested)
    estimate = marked(theta, record.status == INFINITE, record.status == ALIASED)
    with_interval = np.isfinite(estimate) & (reason is None)
    inclusion = _inclusion(record, Penalty.of(refitter.sample), draws, kernels.statistics.label_free_weights)
    unknown = np.full(len(kernels.variables), np.nan)
    result = Bootstrap(requested, results.causes, draws, with_interval, inclusion, unknown, unknown, unknown)
    if reason is None:
        result = replace(result, stopped_at=results.figures[:, 1][~np.isfinite(draws)].astype(float).round(5).tolist())
    bounded = np.isfinite(weight_intervals(result, theta, 0.05)).all(axis=0)
    se = np.where(bounded, spread_of(draws), np.nan)
    warnings = _warnings(kernels, record, result, with_interval & ~bounded, reason is None)
    note = "bootstrap" + ("" if kernels.linear else ", with each replicate's hidden states matched to the fit's")
    note += f"; the replicates are fitted by `{method}`, which is cheaper, and moved to the estimate" * (
        method != record.method
    )
    return replace(
        record,
        bootstrap=result,
        se=se,
        covariance=None if reason or len(theta) > MAX_COVARIANCE_WEIGHTS else covariance_of(draws, se),
        se_note=f"none: {reason}" if reason else note,
        warnings=(*record.warnings, *warnings),
    )


def _warnings(
    kernels: Kernels, record: FitRecord, result: Bootstrap, unbounded: Flags, has_intervals: bool
) -> Iterator[LpsdslWarning]:
    if result.failed:
        message = f"{result.failed:,} of {result.requested:,} replicates failed and are left out: "
        yield LpsdslWarning("replicates-failed", message + listed_causes(result.failures))
    if has_intervals and len(result.replicates) < FEWEST_FOR_95:
        yield LpsdslWarning(
            "few-replicates",
            f"{len(result.replicates)} replicates are too few for 95% intervals, which come out too narrow. "
            "Use --bootstrap 1000.",
        )
    if unbounded.any():
        structure = kernels.structure
        weights = structure.free[unbounded]
        yield open_interval(structure, record, some_of(map(structure.weight_name, weights.tolist())), unbounded)


def open_interval(structure: Structure, record: FitRecord, subjects: str, unbounded: Flags) -> LpsdslWarning:
    prior = harmless_prior(structure, record.theta, unbounded, record.status == INFINITE)
    prior = method_named(record.method, record.options).prior_advice(prior)
    return LpsdslWarning(
        "open-interval",
        f"In over 2.5% of the replicates there is no finite estimate for {subjects}, so these intervals lack a bound. "
        f"A prior closes them: {prior}.",
    )
