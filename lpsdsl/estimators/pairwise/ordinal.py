"""The pseudo-likelihood of a network in which each variable enters its pairs by one score, as an ordinal one does.

Each conditional is then an adjacent-category regression (Agresti 2010, section 4.1): p(xᵢ = k | rest) ∝
exp(tᵢₖ + sᵢₖ · Σⱼ Jᵢⱼ · sⱼ(xⱼ)). Variable i's coefficients are its tᵢₖ and then its Jᵢⱼ, with the scores s centred.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, sums_by
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.pair_sums import pair_places
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.solvers.newton import MOST_DENSE
from lpsdsl.solvers.problem import Point

# Within this, single precision neither overflows nor meets its slow denormal numbers.
_PLAIN_ENERGY = 50.0
# Of the arrays that are held whole: a figure for each row and pair of variables, or state of a variable.
_MOST_CELLS = 1 << 25


@dataclass(frozen=True, eq=False)
class OrdinalNetwork:
    """Variable i's coefficients are `slopes[i]` @ coordinates[`places[i]`] + `fixed[i]`.

    `scores` is (variables, states). A state that a variable lacks has a fixed threshold that rules it out.
    """

    scores: Floats
    places: Ints
    slopes: Floats
    fixed: Floats

    @staticmethod
    def suits(sample: Sample) -> bool:
        kernels, count = sample.kernels, len(sample.kernels.variables)
        monomials = kernels.columns.monomials
        if monomials.shape[1] != 2 or kernels.structure.tables or kernels.structure.rules or sample.is_long:
            return False
        if any(variable.role != "visible" for variable in kernels.variables) or sample.has_gaps:
            return False
        owners, most = kernels.columns.owners[np.unique(monomials[monomials[:, 1] >= 0])], int(kernels.sizes.max())
        small = count * max(count + most, len(sample.patterns)) * (count + most) <= _MOST_CELLS
        return small and 8 * kernels.size >= count**2 and most > 2 and len(set(owners.tolist())) == len(owners)

    @staticmethod
    @lru_cache(maxsize=4)
    def of(kernels: Kernels, basis: Any = None) -> OrdinalNetwork:
        """The coordinates are θ, or those that `basis.to_theta` maps to it."""
        from scipy.sparse import coo_array

        columns, count, most = kernels.columns, len(kernels.variables), int(kernels.sizes.max())
        tables, scores = np.zeros((columns.count, most)), np.zeros((count, most))
        for column, table in columns.tables.items():
            tables[column, : len(table)] = table
        paired = columns.monomials[:, 1] >= 0
        scored = np.unique(columns.monomials[paired])
        scores[columns.owners[scored]] = tables[scored]
        centres, exists = scores.sum(axis=1) / kernels.sizes, np.arange(most) < kernels.sizes[:, None]
        scores = (scores - centres[:, None]) * exists

        # Each monomial adds to some variables' coefficients: a pair to its two, once as each is the one predicted.
        singles, pairs = np.flatnonzero(~paired & (columns.monomials[:, 0] >= 0)), np.tile(np.flatnonzero(paired), 2)
        predicted, predictor = columns.scopes[paired].T.ravel(), columns.scopes[paired, ::-1].T.ravel()
        added = np.zeros((len(singles) + len(pairs), most + 1))
        added[: len(singles), :-1] = tables[columns.monomials[singles, 0]]
        added[len(singles) :] = np.column_stack([scores[predicted] * centres[predictor, None], np.ones(len(pairs))])
        targets = np.tile(np.arange(most + 1), (len(added), 1))
        targets[len(singles) :, -1] += predictor
        targets += np.append(columns.scopes[singles, 0], predicted)[:, None] * (most + count)
        entries = added.ravel(), (targets.ravel(), np.repeat(np.append(singles, pairs), most + 1))
        by_monomial = coo_array(entries, (count * (most + count), len(paired))).tocsr()

        fixed = (by_monomial @ (np.zeros(len(paired)) + kernels.weights.offset)).reshape(count, -1)
        fixed[:, :most][~exists] = -np.inf
        whole = by_monomial @ kernels.weights.matrix.T
        whole = (whole @ basis.to_theta if basis else whole).tocsr()
        parts = [whole[first : first + most + count] for first in range(0, whole.shape[0], most + count)]
        used = [np.unique(part.indices) for part in parts]
        places = np.zeros((count, max(map(len, used))), np.intp)
        slopes = np.zeros((count, most + count, places.shape[1]))
        for v, (part, among) in enumerate(zip(parts, used, strict=True)):
            places[v, : len(among)], slopes[v, :, : len(among)] = among, part[:, among].toarray()
        return OrdinalNetwork(scores, places, slopes, fixed)

    def push(self, coordinates: Floats) -> Floats:
        return (self.slopes @ coordinates[self.places, None])[..., 0]

    def pull(self, by_coefficient: Floats, size: int) -> Floats:
        """The transpose of `push`."""
        return sums_by(self.places.ravel(), (by_coefficient[:, None] @ self.slopes).ravel(), size)


class OrdinalRisk(PseudoLikelihood):
    def __init__(self, sample: Sample, network: OrdinalNetwork, dtype: Any) -> None:
        super().__init__(sample)
        self.network, self.dtype, self.on_block = network, dtype, PseudoLikelihood
        self.dense = sample.kernels.size <= MOST_DENSE
        states, most = sample.patterns.rows.states.T, network.scores.shape[1]
        values = np.take_along_axis(network.scores, states.astype(np.intp), axis=1)
        self.values, self.shares = np.ascontiguousarray(values, dtype), sample.shares.astype(dtype)
        margins = [np.bincount(column, sample.shares, most) for column in states]
        # The data's means of what the coefficients multiply.
        self.observed = np.hstack([margins, values * sample.shares @ values.T])
        self.powers = (network.scores[:, None] ** np.arange(2)[:, None]).astype(dtype)

    @cached_property
    def value_products(self) -> Floats:
        first, second = np.triu_indices(len(self.values))
        return self.values[first] * self.values[second]

    def at(self, theta: Floats) -> OrdinalPoint:
        return OrdinalPoint(self, theta)


class OrdinalPoint(Point):
    def __init__(self, risk: OrdinalRisk, theta: Floats) -> None:
        self.theta, self._risk, self.rounding = theta, risk, 50 * float(np.finfo(risk.dtype).eps)
        network, (count, most) = risk.network, risk.network.scores.shape
        coefficients = network.push(theta) + network.fixed
        coefficients[:, :most] -= coefficients[:, :most].max(axis=1, keepdims=True)
        thresholds, exists = coefficients[:, :most], np.isfinite(coefficients)
        fields = np.ones((count, 2, len(risk.shares)), risk.dtype)
        fields[:, 0] = coefficients[:, most:].astype(risk.dtype) @ risk.values
        lines = np.stack([network.scores, np.where(exists[:, :most], thresholds, 0)], axis=2).astype(risk.dtype)
        energies, tops = lines @ fields, 0.0
        reach = np.abs(fields[:, 0]).max(axis=1, keepdims=True) * np.abs(network.scores) - lines[..., 1]
        if reach.max() > _PLAIN_ENERGY:
            energies[~exists[:, :most]] = -np.inf
            tops = energies.max(axis=1)
            np.maximum(energies - tops[:, None], -_PLAIN_ENERGY, out=energies)
        # (variables, states, rows), and not yet divided by their totals.
        self._odds = np.exp(energies, out=energies)
        self._odds[~exists[:, :most]] = 0
        self._totals, sums = (risk.powers @ self._odds).transpose(1, 0, 2)
        self._means = sums / self._totals
        log_totals = (np.log(self._totals) + tops).sum(axis=0, dtype=float) @ risk.sample.shares
        self.value = float(log_totals - coefficients[exists] @ risk.observed[exists])

    @cached_property
    def _margins(self) -> Floats:
        return (self._odds @ (self._risk.shares / self._totals)[..., None])[..., 0]

    @cached_property
    def gradient(self) -> Floats:
        risk = self._risk
        expected = np.hstack([self._margins, self._means * risk.shares @ risk.values.T])
        return risk.network.pull(expected - risk.observed, len(self.theta))

    @cached_property
    def _blocks(self) -> Floats:
        """Each regression's Hessian, on the coordinates at its `places`: the mean of its conditional covariances."""
        risk, slopes, (count, most) = self._risk, self._risk.network.slopes, self._risk.network.scores.shape
        chances = self._odds / self._totals[:, None]
        weighted = chances * risk.shares
        blocks = np.empty((count, most + count, most + count))
        blocks[:, :most, :most] = np.eye(most) * self._margins[:, None] - weighted @ chances.transpose(0, 2, 1)
        weighted *= np.subtract(risk.powers[:, 1, :, None], self._means[:, None], out=chances)
        blocks[:, :most, most:] = (weighted.reshape(count * most, -1) @ risk.values.T).reshape(count, most, count)
        blocks[:, most:, :most] = blocks[:, :most, most:].transpose(0, 2, 1)
        variances = (risk.powers[:, 1:2] @ weighted)[:, 0]
        blocks[:, most:, most:] = (variances @ risk.value_products.T).take(pair_places(count), axis=1)
        return slopes.transpose(0, 2, 1) @ blocks @ slopes

    def product(self, direction: Floats) -> Floats:
        places = self._risk.network.places
        return sums_by(places.ravel(), (self._blocks @ direction[places, None]).ravel(), len(direction))

    def hessian(self) -> Floats:
        return self.hessian_on(np.ones(len(self.theta), bool))[1]

    def hessian_on(self, wanted: Flags) -> tuple[Flags, Floats]:
        """Some coordinates that include the wanted ones, and the Hessian on them."""
        places, size = self._risk.network.places, int(wanted.sum())
        working = wanted[places]
        ranks = (np.cumsum(wanted) - 1)[places] * working
        cells, blocks = ranks[:, :, None] * size + ranks[:, None], self._blocks * working[:, :, None] * working[:, None]
        return wanted, sums_by(cells.ravel(), blocks.ravel(), size * size).reshape(size, size)
