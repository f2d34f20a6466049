"""The likelihood of rows under known weights."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Batch
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference import evidence as known
from lpsdsl.inference.annealing import anneal, log_sums
from lpsdsl.inference.completions import Source, observed_parts
from lpsdsl.inference.strata import Strata
from lpsdsl.schema import Patterns, Rows


@dataclass(frozen=True)
class Likelihood:
    """Means over the rows. `se` is the error that sampling adds, not that of having few rows."""

    mean: float
    se: float
    log_z: float
    log_z_se: float
    warnings: tuple[LpsdslWarning, ...] = ()


def exact_parts(kernels: Kernels, rows: Rows) -> tuple[list[tuple[Ints, Source]], Flags]:
    """The `observed_parts` that are worth summing exactly, and the rows that are left to be sampled."""
    psi, pending = kernels.psi, np.ones(len(rows), bool)
    parts = observed_parts(kernels, rows)
    gapped = [(which, s) for which, s in parts if isinstance(s, Batch) and s.marginal is not psi]
    count = sum(len(which) for which, _ in gapped)
    costly = {source for _, source in gapped if not known.is_exact(source.marginal, count)}
    parts = [(which, source) for which, source in parts if source not in costly]
    for which, _ in parts:
        pending[which] = False
    return parts, pending


def likelihood(kernels: Kernels, theta: Floats, patterns: Patterns, rng: np.random.Generator) -> Likelihood:
    """Hidden variables and missing cells are summed out. Every row must hold the given variables."""
    shares, error = patterns.counts / patterns.total, 0.0
    parts, pending = exact_parts(kernels, patterns.rows)
    total = sum(float(shares[which] @ source.at(theta).values) for which, source in parts)
    warnings: tuple[LpsdslWarning, ...] = ()
    if pending.any():
        gaps = anneal(kernels, theta, patterns.rows.take(pending), rng)
        total += float(shares[pending] @ gaps.values)
        error = float(shares[pending] ** 2 @ gaps.se**2)
        doubt = "The sums over missing cells are poorly estimated, so the likelihood may be too low."
        warnings = tuple(LpsdslWarning(warning.code, doubt) for warning in gaps.warnings)
    strata = Strata(kernels, patterns.rows)
    sums, weights = log_sums(kernels, theta, known.given_only(kernels, strata.rows), rng), strata.sums(shares)
    log_z, log_z_error = float(weights @ sums.values), float(weights**2 @ sums.se**2)
    return Likelihood(
        total - log_z, math.sqrt(error + log_z_error), log_z, math.sqrt(log_z_error), sums.warnings + warnings
    )
