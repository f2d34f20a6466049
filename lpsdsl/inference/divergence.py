"""The Kullback–Leibler divergence between two models' distributions of the visible variables."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, chunks
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.elimination import Problem, Summation
from lpsdsl.elimination.transform import Transform
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference.evidence import is_exact, table_rows
from lpsdsl.inference.expectation import Conditioned, Weighted
from lpsdsl.inference.log_sums import log_sums
from lpsdsl.inference.matching import Matching
from lpsdsl.patterns import Rows

_DRAWS = 32_000


@dataclass(frozen=True, eq=False)
class Side:
    """A model, its weights, and one row that holds its given variables."""

    kernels: Kernels
    theta: Floats
    evidence: Rows

    def fields(self) -> Floats:
        """The coefficient of each of `partition.field_map.summed_monomials`."""
        coefficients = self.kernels.weights.coefficients(self.theta)
        return self.kernels.partition.on(self.evidence).fields(coefficients, slice(None))


def divergence(p: Side, q: Side, rng: np.random.Generator) -> tuple[float, float, tuple[LpsdslWarning, ...]]:
    """KL(p ‖ q) = E_p[ψ_p - ψ_q] - log Z_p + log Z_q, its standard error, and any warnings."""
    matching, cells = Matching(p.kernels, q.kernels, lambda variable: variable.label), p.kernels.cells
    hidden_terms = cells * max(side.kernels.psi.summation.cost for side in (p, q))
    # A transform gives a table's log weights far sooner than its rows could be listed.
    listable = budget().can_list(cells / 16, 4 * hidden_terms / cells)
    exact = None
    if _is_polynomial(p.kernels) and _is_polynomial(q.kernels) and not budget().can_list(4 * cells, 1):
        exact = _by_moments(p, q, matching)
    if exact is None and listable:
        exact = _by_listing(p, q, matching)
    return _by_drawing(p, q, matching, rng) if exact is None else (max(exact, 0.0), 0.0, ())


def _is_polynomial(kernels: Kernels) -> bool:
    return kernels.linear and not kernels.total_factors


def _log_weights(side: Side) -> Floats:
    """ψ, up to a constant and at most 0, with one axis for each visible variable."""
    kernels = side.kernels
    if _is_polynomial(kernels) and kernels.partition.field_map.count:
        logs = Transform(kernels.partition.summation.problem).energies(side.fields(), np.zeros((0, 1), np.intp))[0]
    else:
        parts = chunks(int(kernels.cells), len(kernels.variables), 1 << 18)
        tables = (table_rows(kernels, side.evidence, kernels.visible, part) for part in parts)
        logs = np.concatenate([kernels.psi.on(rows).at(side.theta).values for rows in tables])
    logs -= logs.max()
    return logs.reshape(kernels.sizes[kernels.visible])


def _by_listing(p: Side, q: Side, matching: Matching) -> float:
    mine, theirs = _log_weights(p).ravel(), _log_weights(q)
    for axis, v in enumerate(q.kernels.visible.tolist()):
        if (np.diff(matching.states[v]) != 1).any():
            theirs = theirs.take(matching.states[v], axis)
    theirs = theirs.transpose(np.argsort([matching.partner[v] for v in q.kernels.visible.tolist()])).ravel()
    their_total = np.exp(theirs).sum()
    if p.kernels.space.restricted:
        mine, theirs = mine[mine > -np.inf], theirs[mine > -np.inf]
    if theirs.min() == -np.inf:
        return math.inf
    weights = np.exp(mine)
    total = float(weights.sum())
    return float(weights @ (mine - theirs)) / total + math.log(their_total / total)


def _terms(side: Side, matching: Matching) -> dict[tuple[int, ...], float]:
    """ψ as a polynomial: the coefficient of each product of the Basis columns of `matching.ours`."""
    monomials = np.append(side.kernels.columns.ids, -1)[side.kernels.partition.field_map.summed_monomials]
    terms: dict[tuple[int, ...], float] = defaultdict(float)
    for monomial, field in zip(monomials.tolist(), side.fields()[:, 0].tolist(), strict=True):
        for columns, factor in matching.monomial(monomial):
            terms[columns] += field * factor
    return terms


def _by_moments(p: Side, q: Side, matching: Matching) -> float | None:
    """Both log weights are linear in the monomials, so p's means of those are all that it takes."""
    if not all(is_exact(side.kernels.partition, 1) for side in (p, q)):
        return None
    mine, theirs = _terms(p, Matching(p.kernels, p.kernels, lambda variable: variable.label)), _terms(q, matching)
    keys = sorted((mine.keys() | theirs.keys()) - {()})
    monomials, basis = np.full((len(keys), max(map(len, keys), default=1)), -1), p.kernels.columns.basis
    for monomial, key in zip(monomials, keys, strict=True):
        monomial[: len(key)] = key
    tables = {column: basis.table(column) for column in np.unique(monomials[monomials >= 0]).tolist()}
    summation = Summation(Problem(p.kernels.partition.summation.problem.sizes, basis.owners, tables, monomials))
    if not summation.affordable:
        return None
    ours, other = (np.array([terms.get(key, 0.0) for key in keys])[:, None] for terms in (mine, theirs))
    posterior = summation.solve(ours)
    gap = float(((ours - other) * posterior.means).sum() - posterior.log_z[0])
    return gap + float(summation.solve(other).log_z[0])


def _by_drawing(
    p: Side, q: Side, matching: Matching, rng: np.random.Generator
) -> tuple[float, float, tuple[LpsdslWarning, ...]]:
    def log_ratio(draws: Weighted) -> Floats:
        """And the share of the rows that q rules out."""
        theirs = q.kernels.psi.on(matching.rows(draws.rows, q.evidence)).at(q.theta).values
        barred = theirs == -np.inf
        ratios = np.where(barred, 0.0, p.kernels.psi.on(draws.rows).at(p.theta).values - theirs)
        return np.stack([ratios, barred]) @ draws.weights

    expected = Conditioned(p.kernels, p.theta, p.evidence, rng).expect(log_ratio, _DRAWS)
    if expected.mean[1] > 0:
        return math.inf, 0.0, ()
    first, second = (log_sums(side.kernels, side.theta, side.evidence, rng) for side in (p, q))
    value = float(expected.mean[0] - first.values[0] + second.values[0])
    warnings = tuple(dict.fromkeys(expected.warnings + first.warnings + second.warnings))
    return value, math.hypot(expected.se[0], first.se[0], second.se[0]), warnings
