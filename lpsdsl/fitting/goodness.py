"""The log-likelihood of a fit, and the figures that follow from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.mle import CHEAP_COST, exact_cost, exact_is_affordable
from lpsdsl.estimators.objective import Sample
from lpsdsl.inference.completions import observed_parts
from lpsdsl.inference.gibbs import randomized

_MOST_WEIGHTS_TO_RANK = 1_000
_CHEAP_PER_STRATUM = 1 << 11


@dataclass(frozen=True)
class Goodness:
    """`log_z` is given only for a model without given variables. The errors are those of a sampled log Z."""

    df_model: int
    log_likelihood: float | None = None
    log_z: float | None = None
    deviance: float | None = None
    df_resid: int | None = None
    aic: float | None = None
    bic: float | None = None
    log_likelihood_se: float | None = None
    log_z_se: float | None = None


def exact_is_cheap(sample: Sample) -> bool:
    """Cheap in all, or no dearer for each stratum than any other method is for a row."""
    if not sample.kernels.has_psi:
        return False
    cost = exact_cost(sample)
    return cost <= CHEAP_COST or (cost <= _CHEAP_PER_STRATUM * sample.strata.count and exact_is_affordable(sample))


def log_likelihood(sample: Sample, theta: Floats) -> tuple[float, Floats]:
    """The total log-likelihood, and log Z in each stratum."""
    kernels, counts = sample.kernels, sample.patterns.counts
    log_z = kernels.partition.on(sample.strata.rows).at(theta).values
    if sample.incomplete.any():
        parts = observed_parts(kernels, sample.patterns.rows)
        total = sum(float(counts[rows] @ source.at(theta).values) for rows, source in parts)
    else:
        total = float(counts @ sample.batch.at(theta).values)
    return total - float(sample.strata.sums(counts) @ log_z), log_z


def generic_rank(sample: Sample) -> int:
    """The dimension of a model with hidden variables: the rank of ∇ψ's differences at a random θ."""
    kernels, rng = sample.kernels, np.random.default_rng(0)
    if kernels.size > _MOST_WEIGHTS_TO_RANK:
        return kernels.size
    rows = sample.strata.rows.take(rng.integers(sample.strata.count, size=20 * kernels.size + 200))
    theta = rng.standard_normal(kernels.size) / sample.scale / np.sqrt(1 + len(kernels.visible) / 8)
    first, second = (
        kernels.psi.on(randomized(kernels, rows, kernels.visible, rng)).at(theta).whole_jacobian() for _ in range(2)
    )
    return int(np.linalg.matrix_rank((first - second) / sample.scale[:, None], rtol=1e-11)) if kernels.size else 0


def goodness(sample: Sample, theta: Floats, df_model: int, at_maximum: bool) -> Goodness:
    """From the exact log Z."""
    total, log_z = log_likelihood(sample, theta)
    found = Goodness(df_model, total, None if len(sample.kernels.given) else float(log_z[0]))
    return with_criteria(sample, found) if at_maximum else found


def with_criteria(sample: Sample, found: Goodness) -> Goodness:
    """Adds deviance, AIC and BIC, which presume that `found` is the maximum of the likelihood."""
    total, df_model = found.log_likelihood, found.df_model
    assert total is not None
    if not sample.kernels.linear:
        df_model = min(df_model, generic_rank(sample))
    deviance = df_resid = None
    cells, counts = sample.kernels.cells, sample.patterns.counts
    has_real = any(variable.domain.kind == "real" for variable in sample.kernels.variables)
    if not (sample.incomplete.any() or has_real or cells > 1 << 53):
        saturated = float(counts @ np.log(counts / sample.strata.spread(sample.strata.sums(counts))))
        deviance = max(0.0, 2 * (saturated - total))
        df_resid = (int(cells) - 1) * sample.strata.count - df_model
    aic, bic = 2 * df_model - 2 * total, math.log(sample.n) * df_model - 2 * total
    return replace(found, df_model=df_model, deviance=deviance, df_resid=df_resid, aic=aic, bic=bic)
