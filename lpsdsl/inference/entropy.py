"""The entropy of the visible variables, and their heat capacity.

At temperature T a row has a probability proportional to exp(ψ / T), and the heat capacity is Var(ψ) / T².
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from lpsdsl.arrays import Floats, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.inference.evidence import can_list_table, is_exact
from lpsdsl.inference.expectation import Conditioned, Expectation, Weighted
from lpsdsl.inference.log_sums import log_sums
from lpsdsl.patterns import Rows
from lpsdsl.progress import track

_DRAWS = 1 << 16
# Draws whose log weights lie within this of each other are still worth several hundred equal ones.
_WIDEST_LOG_WEIGHTS = 7.0
_BIT = math.log(2)


@dataclass(frozen=True, eq=False)
class Entropy:
    """`independent_bits` adds up each visible variable's own entropy. An error is 0 where its figure is exact."""

    bits: float
    bits_se: float
    independent_bits: float
    independent_bits_se: float
    temperatures: Floats
    heat_capacity: Floats
    heat_capacity_se: Floats
    warnings: tuple[LpsdslWarning, ...] = ()

    @property
    def exact(self) -> bool:
        return not (self.bits_se or self.independent_bits_se or self.heat_capacity_se.any())


def entropy(kernels: Kernels, theta: Floats, evidence: Rows, temperatures: Floats, rng: np.random.Generator) -> Entropy:
    """H = log Z - E[ψ]. `evidence` is one row, which holds the given variables."""
    kernels, theta = kernels.unfixed(theta)
    betas, which = np.unique(1 / temperatures, return_inverse=True)
    if kernels.linear and is_exact(kernels.partition, len(betas)):
        moments = _by_derivatives(kernels, theta, evidence, betas)
    else:
        moments = _by_expectations(kernels, theta, evidence, betas, rng)
    (mean, independent), (mean_se, independent_se) = moments.mean[:2].tolist(), moments.se[:2].tolist()
    log_z = log_sums(kernels, theta, evidence, rng)
    return Entropy(
        bits=max(0.0, float(log_z.values[0]) - mean) / _BIT,
        bits_se=math.hypot(log_z.se[0], mean_se) / _BIT,
        independent_bits=independent / _BIT,
        independent_bits_se=max(independent_se, moments.resolution) / _BIT,
        temperatures=temperatures,
        heat_capacity=(np.maximum(moments.mean[2:], 0) * betas**2)[which],
        heat_capacity_se=(np.maximum(moments.se[2:], moments.resolution) * betas**2)[which],
        warnings=log_z.warnings + moments.warnings,
    )


def _nats(chances: Floats) -> Floats:
    return -(chances * np.log(np.maximum(chances, 1e-300))).sum(axis=-1)


def _by_derivatives(kernels: Kernels, theta: Floats, evidence: Rows, betas: Floats) -> Expectation:
    """ψ's mean, the independent entropy in nats, and ψ's variance at each β.

    ψ is linear in θ, so its mean and variance are the derivatives of log Z along θ.
    """
    batch, each = kernels.partition.on(evidence), track("summing at each temperature", betas)
    variances = [np.sum(theta * batch.at(beta * theta).curvature(np.ones(1), theta)) for beta in each]
    log_z = batch.at(theta)
    ((_, posterior),) = log_z.posteriors()
    margins = np.concatenate(list(posterior.marginals().values()), axis=None)
    return Expectation.exactly(np.array([log_z.push(theta)[0], _nats(margins), *variances]))


def _by_expectations(
    kernels: Kernels, theta: Floats, evidence: Rows, betas: Floats, rng: np.random.Generator
) -> Expectation:
    """The same figures. A table is listed once for all temperatures, and draws are made at each."""
    wanted = np.union1d(betas, [1.0])
    if kernels.psi and can_list_table(kernels, 1):
        runs = [(1.0, wanted)]
    else:
        require_narrow_weights(kernels, betas, "the heat capacity")
        runs = [(beta, np.array([beta])) for beta in wanted]
    results = [
        Conditioned(kernels, beta * theta, evidence, rng).expect(
            partial(_figures, kernels, theta, beta, targets), _DRAWS, width=kernels.size
        )
        for beta, targets in runs
    ]
    means, errors = np.vstack([each.mean for each in results]), np.vstack([each.se for each in results])
    asked, plain = np.searchsorted(wanted, betas), np.searchsorted(wanted, 1.0)
    return Expectation(
        # A batch's own entropy would be too low, but its spread is that of the pooled margins' entropy.
        np.array([means[plain, 0], _nats(means[plain, 3:]), *means[asked, 1]]),
        np.array([errors[plain, 0], errors[plain, 2], *errors[asked, 1]]),
        results[0].draws,
        next((each.warnings for each in results if each.warnings), ()),
    )


def _figures(kernels: Kernels, theta: Floats, beta: float, targets: Floats, draws: Weighted) -> Floats:
    """For each target β: ψ's mean and variance, the independent entropy, and the margins.

    The draws follow Σₕ q^beta, and importance weights turn that into (Σₕ q)^β.
    """
    batch, figures = kernels.psi.on(draws.rows), []
    psi = batch.at(theta).values
    followed = beta * (psi if kernels.linear or beta == 1 else batch.at(theta, beta).values)
    for target in targets:
        log_weights = target * psi - (0.0 if draws.listed else followed)
        weights = np.exp(log_weights - log_weights.max())
        weights /= weights.sum()
        states, mean = draws.rows.states, weights @ psi
        margins = np.zeros(kernels.sizes[kernels.visible].sum())
        if target == 1:
            margins = np.concatenate([sums_by(states[:, v], weights, kernels.sizes[v]) for v in kernels.visible])
        figures.append([mean, weights @ (psi - mean) ** 2, _nats(margins), *margins])
    return np.array(figures)


def require_narrow_weights(kernels: Kernels, betas: Floats, what: str) -> None:
    """A draw's log weight is β - 1 times an entropy of the hidden variables, which their number of states bounds."""
    reach = _WIDEST_LOG_WEIGHTS / max(float(np.log(kernels.sizes[kernels.hidden]).sum()), 1e-9)
    if np.abs(betas - 1).max() > reach:
        hottest = f"to {math.floor(1000 / (1 - reach)) / 1000:g}" if reach < 1 else "up"
        raise FitError(
            f"with this model's hidden variables, {what} can be sampled only at "
            f"temperatures from {math.ceil(1000 / (1 + reach)) / 1000:g} {hottest}"
        )
