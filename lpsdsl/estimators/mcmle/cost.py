"""About how much time and memory a fit takes. Times are processor seconds, in the units of `sweep_seconds`."""

from __future__ import annotations

import numpy as np

from lpsdsl.estimators.mcmle.first_order import UPDATES_PER_STEP, first_round, sweeps_per_update
from lpsdsl.estimators.mcmle.gradient import needs_first_order
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.solving import DEFAULT_MAX_ITER
from lpsdsl.parallel.pace import seconds_per_operation
from lpsdsl.sampling.allocation import chain_count
from lpsdsl.sampling.counting import can_count
from lpsdsl.sampling.layout import sweep_seconds
from lpsdsl.sampling.state import samplable

_SECONDS_PER_OPERATION = 7.5e-12


def seconds(sample: Sample, most_steps: int = DEFAULT_MAX_ITER) -> float:
    """For the search and its check, if the chains mix."""
    kernels = samplable(sample.kernels)
    sweep, monomials = sweep_seconds(kernels, kernels.modelled), kernels.weights.monomial_count
    # ψ of one row, or its gradient, by BLAS.
    product = (2e-9 * kernels.columns.count + 2e-11 * monomials * kernels.columns.monomials.shape[1]) * (
        1 if kernels.linear else 2
    )
    gradient = product / 10 if can_count(kernels) and sample.strata.count == 1 else product
    chains = max(chain_count(kernels), sample.strata.count) + min(sample.incomplete_rows, len(sample.patterns))
    if needs_first_order(kernels, Penalty.of(sample)):
        update = chains * (sweeps_per_update(kernels) * sweep + gradient) + 2e-8 * kernels.size
        return first_round(kernels, most_steps) * UPDATES_PER_STEP * update + 600 * chains * sweep
    # A jump costs about four sweeps and a product, and a step's conjugate gradients some 25 products on each kept row.
    draws, kept = 40 * max(sample.n, chains) + 100 * chains, 1.5 * np.clip(4 * kernels.size, 1 << 13, 1 << 15)
    once = draws * (2.5 * sweep + gradient + product / 4 + 1e-7) * (1 + sample.has_gaps) + 15 * 25 * kept * product
    return 0.1 + float(once) * (1 if kernels.linear else 4)


def memory(sample: Sample) -> float:
    """In bytes: vectors of weights, the rows behind a curvature or a whitening, and the chains."""
    kernels = sample.kernels
    chains = max(chain_count(kernels), sample.strata.count) + min(sample.incomplete_rows, len(sample.patterns))
    return 220.0 * kernels.size + 1e5 * kernels.columns.count + 60.0 * chains * len(kernels.variables)


def machine_pace() -> float:
    """How many of this machine's seconds one of those takes."""
    return seconds_per_operation() / _SECONDS_PER_OPERATION
