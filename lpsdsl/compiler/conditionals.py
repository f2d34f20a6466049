"""Each variable's conditional given all the others, hidden ones included, for Gibbs sampling."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints, distinct_rows
from lpsdsl.compiler.columns import Columns, Kindred, products
from lpsdsl.compiler.polynomial import DENSE_ADVANTAGE
from lpsdsl.compiler.stars import Splits
from lpsdsl.elimination.ordering import edges_of
from lpsdsl.schema import with_role

# A run's fields are one fast matrix product, and then a slow correction that grows with its length.
_LONGEST_RUN = 20


class _Layout:
    """Where some monomials' coefficients stand in a matrix, which is dense or sparse as suits it."""

    def __init__(self, monomials: Ints, rows: Ints, columns: Ints, shape: tuple[int, int]) -> None:
        self._monomials, self._places, self._shape = monomials, (rows, columns), shape
        self._dense = shape[0] * shape[1] <= max(DENSE_ADVANTAGE * len(monomials), 1 << 12)

    def fill(self, coefficients: Floats) -> Any:
        if self._dense:
            matrix = np.zeros(self._shape, coefficients.dtype)
            matrix[self._places] = coefficients[self._monomials]
            return matrix
        from scipy.sparse import csr_array

        return csr_array((coefficients[self._monomials], self._places), self._shape)


class Step:
    """Kindred variables whose fields are found together.

    Either they share no monomial, and are drawn at once; or they form a `run`: two-state variables
    that are coupled in pairs, and are drawn one after another.
    """

    def __init__(self, kin: Kindred, splits: Splits, run: bool) -> None:
        self.kin, self.run = kin, run
        own, height = kin.columns.ravel(), kin.columns.size
        first, last = np.searchsorted(splits.column, [own, own + 1])
        rows = np.repeat(np.arange(height), last - first)
        entries = np.arange(len(rows)) + (last - np.cumsum(last - first))[rows]
        monomials, cofactors = splits.monomial[entries], splits.cofactor[entries]
        lengths, partners = (cofactors >= 0).sum(axis=1), cofactors[:, 0]
        alone, paired, higher = lengths == 0, lengths == 1, lengths > 1
        inside = paired & np.isin(partners, own)
        place = np.searchsorted(own, partners[inside])
        self.within = _Layout(monomials[inside], rows[inside], place, (height, height))
        paired &= ~inside
        self.bias = _Layout(monomials[alone], rows[alone], 0 * rows[alone], (height, 1))
        low, high = (int(partners[paired].min()), int(partners[paired].max()) + 1) if paired.any() else (0, 0)
        self.span = slice(low, high)
        self.on_columns = _Layout(monomials[paired], rows[paired], partners[paired] - low, (height, high - low))
        distinct, rank = distinct_rows(cofactors[higher])
        self.cofactors = cofactors[higher][distinct]
        self.on_cofactors = _Layout(monomials[higher], rows[higher], rank, (height, len(distinct)))


@dataclass(frozen=True, eq=False)
class Conditional:
    """A Step at known coefficients. In a run, `within` holds the couplings among its own variables."""

    step: Step
    bias: Floats
    on_columns: Any
    on_cofactors: Any
    within: Floats | None

    @classmethod
    def of(cls, step: Step, coefficients: Floats) -> Conditional:
        """It works in the precision of the coefficients."""
        return cls(
            step,
            step.bias.fill(coefficients),
            step.on_columns.fill(coefficients),
            step.on_cofactors.fill(coefficients) if len(step.cofactors) else None,
            step.within.fill(coefficients) if step.run else None,
        )

    def outer_fields(self, values: Floats, room: Floats | None = None) -> Floats:
        """The derivative of log q by each of `kin.columns`, flattened, but for `within`. It may use `room`."""
        matrix, own = self.on_columns, values[self.step.span]
        fields = np.matmul(matrix, own, out=room) if isinstance(matrix, np.ndarray) else matrix @ own
        fields += self.bias
        if self.on_cofactors is not None:
            fields += self.on_cofactors @ products(values, self.step.cofactors)
        return fields

    def energies(self, values: Floats) -> Floats:
        """log q in each state, up to a constant, as (variables, states, rows)."""
        kin, fields = self.step.kin, self.outer_fields(values)
        if self.within is not None:
            fields += self.within @ values[kin.columns[:, 0]]
        return kin.table.astype(values.dtype) @ fields.reshape(*kin.columns.shape, values.shape[1])


def colours(columns: Columns) -> Ints:
    """A greedy colouring in which variables that share a monomial differ."""
    count = len(columns.basis.variables)
    edges = np.sort(edges_of(columns.scopes), axis=1)
    edges = edges[np.argsort(edges[:, 1], kind="stable")]
    starts = np.searchsorted(edges[:, 1], np.arange(count + 1))
    colour = np.zeros(count, np.intp)
    for variable in range(count):
        taken = colour[edges[starts[variable] : starts[variable + 1], 0]]
        colour[variable] = np.argmin(np.bincount(taken, minlength=taken.max(initial=0) + 2))
    return colour


def plan_sweep(columns: Columns, splits: Splits, colour: Ints, variables: Ints) -> list[Step]:
    """The steps that draw each of `variables` once, the hidden ones last."""
    in_pairs_only = ~np.isin(np.arange(columns.count), splits.column[(splits.cofactor[:, 1:] >= 0).any(axis=1)])
    is_hidden = np.isin(variables, with_role(columns.basis.variables, "hidden"))
    steps = []
    for kin in columns.kindred_among(variables[~is_hidden]) + columns.kindred_among(variables[is_hidden]):
        shades = colour[kin.variables]
        # Colours of a few variables each, as in a dense model, would make many small products.
        in_run = (np.bincount(shades)[shades] <= 2) & in_pairs_only[kin.columns].all(axis=1) & kin.flips
        keys = np.where(in_run, -1 - (np.cumsum(in_run) - 1) // _LONGEST_RUN, shades)
        for key, members in groupby(np.argsort(keys, kind="stable").tolist(), keys.__getitem__):
            steps.append(Step(kin.take(np.array(list(members))), splits, run=bool(key < 0)))
    return steps
