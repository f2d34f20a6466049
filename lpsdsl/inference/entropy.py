"""The entropy of the visible variables, and their heat capacity.

At temperature T a row has a probability proportional to exp(ψ / T), and the heat capacity is Var(ψ) / T².
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.inference import evidence as known
from lpsdsl.inference.annealing import log_sums
from lpsdsl.inference.listing import can_list, unfixed, whole_table
from lpsdsl.inference.queries import posteriors
from lpsdsl.inference.tempering import Ladders, tune
from lpsdsl.progress import task
from lpsdsl.schema import Rows

_DRAWS, _MOST_UPDATES, _LADDER_CELLS = 1 << 17, 4e8, 1 << 17
_FEWEST_LADDERS, _MOST_LADDERS, _FEWEST_SWEEPS = 24, 256, 32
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


@dataclass(frozen=True, eq=False)
class _Moments:
    """ψ's mean at T = 1, its variance at each temperature, and the independent entropy in nats."""

    mean: float
    variances: Floats
    independent: float
    mean_se: float = 0.0
    variances_se: Floats | float = 0.0
    independent_se: float = 0.0
    warnings: tuple[LpsdslWarning, ...] = ()


def entropy(kernels: Kernels, theta: Floats, evidence: Rows, temperatures: Floats, rng: np.random.Generator) -> Entropy:
    """`evidence` is one row, which holds the given variables."""
    kernels, theta = unfixed(kernels, theta)
    betas, which = np.unique(1 / temperatures, return_inverse=True)
    if kernels.linear and known.is_exact(kernels.partition, len(betas)):
        moments = _by_derivatives(kernels, theta, evidence, betas, rng)
    elif kernels.psi and can_list(kernels, 1):
        moments = _by_listing(kernels, theta, evidence, betas)
    else:
        moments = _by_tempering(kernels, theta, evidence, betas, rng)
    log_z = log_sums(kernels, theta, evidence, rng)
    return Entropy(
        bits=max(0.0, float(log_z.values[0]) - moments.mean) / _BIT,
        bits_se=math.hypot(log_z.se[0], moments.mean_se) / _BIT,
        independent_bits=moments.independent / _BIT,
        independent_bits_se=moments.independent_se / _BIT,
        temperatures=temperatures,
        heat_capacity=(np.maximum(moments.variances, 0) * betas**2)[which],
        heat_capacity_se=(moments.variances_se * betas**2)[which],
        warnings=log_z.warnings + moments.warnings,
    )


def _nats(chances: Floats) -> Floats:
    return -(chances * np.log(np.maximum(chances, 1e-300))).sum(axis=-1)


def _by_derivatives(
    kernels: Kernels, theta: Floats, evidence: Rows, betas: Floats, rng: np.random.Generator
) -> _Moments:
    """ψ is linear in θ, so its mean and variance are the derivatives of log Z along θ."""
    batch, variances = kernels.partition.on(evidence), []
    with task("summing at each temperature", len(betas)) as advance:
        for beta in betas:
            variances.append(np.sum(theta * batch.at(beta * theta).curvature(np.ones(1), theta)))
            advance(1)
    margins = posteriors(kernels, theta, evidence, rng)
    chances = margins.chances[:, 0]
    error = float(margins.se[0] * np.linalg.norm(np.log(chances[chances > 0])))
    mean = float(batch.at(theta).push(theta)[0])
    return _Moments(mean, np.array(variances), float(_nats(chances)), independent_se=error, warnings=margins.warnings)


def _by_listing(kernels: Kernels, theta: Floats, evidence: Rows, betas: Floats) -> _Moments:
    rows = whole_table(kernels, evidence)[0]
    psi = kernels.psi.on(rows).at(theta).values

    def chances_at(beta: float) -> Floats:
        odds = np.exp(beta * (psi - psi.max()))
        return odds / odds.sum()

    variances = [chances @ (psi - chances @ psi) ** 2 for chances in map(chances_at, betas)]
    own = chances_at(1.0)
    independent = sum(float(_nats(sums_by(rows.states[:, v], own, 0))) for v in kernels.visible)
    return _Moments(float(own @ psi), np.array(variances), independent)


def _by_tempering(kernels: Kernels, theta: Floats, evidence: Rows, betas: Floats, rng: np.random.Generator) -> _Moments:
    """One ladder passes through all the temperatures. Errors come from the spread between independent ladders."""
    _require_narrow_weights(kernels, betas)
    wanted = np.union1d(betas, [1.0])
    mixing = tune(kernels, wanted[-1] * theta, evidence, kernels.visible, rng)
    rungs = np.union1d(wanted[-1] * mixing.betas, wanted)
    updates = len(rungs) * len(kernels.variables)
    count = int(np.clip(_LADDER_CELLS // updates, _FEWEST_LADDERS, _MOST_LADDERS))
    sweeps = max(_FEWEST_SWEEPS, min(_DRAWS // count, int(_MOST_UPDATES / (count * updates))))
    ladders = Ladders(kernels, theta, known.repeated(evidence, count), rungs, rng)
    psi, log_weights = np.zeros((2, len(wanted), count, sweeps))
    sizes, own = kernels.sizes[kernels.visible], int(np.searchsorted(wanted, 1.0))
    margins, firsts = np.zeros((count, sizes.sum())), np.cumsum(sizes) - sizes
    # Rungs that were added to the pilot's make the way from hot to cold longer.
    burn_in = math.ceil(mixing.burn_in * len(rungs) / len(mixing.betas))
    with task("sampling at each temperature", burn_in + sweeps) as advance:
        for sweep in range(-burn_in, sweeps):
            ladders.advance()
            advance(1)
            if sweep >= 0:
                chains = ladders.on_rungs(np.searchsorted(rungs, wanted))
                psi[..., sweep], log_weights[..., sweep] = _weighed(ladders, chains, theta, wanted)
                margins[np.arange(count), firsts[:, None] + ladders.chains.states[:, chains[own]][kernels.visible]] += 1

    weights = np.exp(log_weights - log_weights.max(axis=(1, 2), keepdims=True))
    centre = psi.mean(axis=(1, 2))
    sums = np.stack([(weights * (psi - centre[:, None, None]) ** power).sum(axis=2).T for power in range(3)], axis=1)
    mean, mean_se = _jackknife(lambda s: s[..., 1, own] / s[..., 0, own], sums)
    variances, errors = _jackknife(lambda s: s[..., 2, :] / s[..., 0, :] - (s[..., 1, :] / s[..., 0, :]) ** 2, sums)
    independent, independent_se = _jackknife(lambda m: _nats(m * len(sizes) / m.sum(-1, keepdims=True)), margins)
    asked = np.searchsorted(wanted, betas)
    return _Moments(
        float(centre[own] + mean),
        variances[asked],
        float(independent),
        float(mean_se),
        # What never varied in the draws may still do so about once in as many.
        np.maximum(errors[asked], 1 / (count * sweeps)),
        float(independent_se),
        mixing.warnings(burn_in),
    )


def _require_narrow_weights(kernels: Kernels, betas: Floats) -> None:
    """A draw's log weight is β - 1 times an entropy of the hidden variables, which their number of states bounds."""
    reach = _WIDEST_LOG_WEIGHTS / max(float(np.log(kernels.sizes[kernels.hidden]).sum()), 1e-9)
    if np.abs(betas - 1).max() > reach:
        hottest = f"to {math.floor(1000 / (1 - reach)) / 1000:g}" if reach < 1 else "up"
        raise FitError(
            "this model is too large to list, and with its hidden variables the heat capacity can be sampled only at "
            f"temperatures from {math.ceil(1000 / (1 + reach)) / 1000:g} {hottest}"
        )


def _weighed(ladders: Ladders, chains: Ints, theta: Floats, betas: Floats) -> tuple[Floats, Floats]:
    """ψ of the chains at each β, and log weights that turn Σ q^β, which they follow, into (Σ q)^β."""
    kernels = ladders.chains.kernels
    if kernels.linear:
        return ladders.log_q[chains], np.zeros(chains.shape)
    batches = [kernels.psi.on(ladders.chains.rows(own)) for own in chains]
    psi = np.array([batch.at(theta).values for batch in batches])
    followed = np.array([batch.at(theta, beta).values for batch, beta in zip(batches, betas, strict=True)])
    return psi, betas[:, None] * (psi - followed)


def _jackknife(figure: Callable[[Floats], Floats], sums: Floats) -> tuple[Floats, Floats]:
    """A figure of the sums over all ladders, which are the first axis, and its error from leaving each one out."""
    whole = sums.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return figure(whole), figure(whole - sums).std(axis=0) * math.sqrt(len(sums) - 1)
