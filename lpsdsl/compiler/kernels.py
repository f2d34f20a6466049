"""Kernels: everything that estimators and inference may ask of a compiled model."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.budget import budget
from lpsdsl.compiler.blankets import Blanket, Partials
from lpsdsl.compiler.marginal import Marginal
from lpsdsl.compiler.space import Space
from lpsdsl.compiler.statistics import Statistics
from lpsdsl.compiler.total_factors import columns_with_totals, total_factors_of
from lpsdsl.compiler.weights import WeightMap
from lpsdsl.errors import Mistake, ModelError
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.schema import with_role
from lpsdsl.symbolic.structure import Structure


class Kernels:
    """A compiled model. Every part is built when it is first needed.

    θ has `size` entries. `visible`, `hidden`, `given` and `modelled` (the first two together) are positions in
    `variables`, and so columns of `Rows.states`. A model is `linear` in θ if it has no hidden variables.
    Numbers come from a Marginal: `marginal.on(rows).at(theta)` gives LogWeights. `statistics` tells what each
    statistic is made of, so that other packages need not read `columns` or `weights`. Where there are `total_factors`,
    that is tables over totals or rules, the monomials are not the whole model. `space` tells which rows are possible.
    """

    # A cluster's workers get it once, and keep what they have built of it.
    stays_on_workers = True

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.variables = structure.variables
        self.visible = with_role(self.variables, "visible")
        self.hidden = with_role(self.variables, "hidden")
        self.given = with_role(self.variables, "given")
        self.modelled = with_role(self.variables, "visible", "hidden")
        self.sizes: Ints = np.array([variable.domain.size for variable in self.variables])
        self.columns = columns_with_totals(structure)
        self.total_factors = total_factors_of(structure, self.columns)
        self.weights = WeightMap(structure, self.total_factors)
        self.statistics = Statistics(self.columns, self.weights, self.total_factors)
        self.space = Space(structure, self.total_factors, self.sizes)
        self.size = self.weights.size
        self.linear = len(self.hidden) == 0
        self.ignores_gaps = any(variable.ignores_gaps for variable in self.variables)

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernels, (self.structure,)

    def summing(self, variables: Ints) -> Marginal:
        """The log weight with these variables summed out. Check `.summation.affordable` before using it."""
        if len(variables) == len(self.modelled):
            return self.partition
        return self.hidden_sum if np.array_equal(variables, self.hidden) else self._planned(variables)

    def _planned(self, summed: Ints) -> Marginal:
        return Marginal(self.columns, self.weights, self.total_factors, summed)

    @cached_property
    def joint(self) -> Marginal:
        """log q(x, h), on rows that hold the hidden states too."""
        return self._planned(np.zeros(0, np.intp))

    @cached_property
    def hidden_sum(self) -> Marginal:
        return self.joint if self.linear else self._planned(self.hidden)

    @property
    def has_psi(self) -> bool:
        return self.hidden_sum.summation.cost <= budget().hidden_terms

    @property
    def psi(self) -> Marginal:
        """ψ(x), or a ModelError if the hidden variables are too entangled to sum out."""
        if not self.has_psi:
            cause = (
                f"the hidden variables are too entangled to sum out: one row takes "
                f"{describe_cost(self.hidden_sum.summation.cost)} terms, and the limit is "
                f"{describe_cost(budget().hidden_terms)}"
            )
            mend = (
                "couple fewer hidden variables to each other; as it is, only `--method mcmle` fits the model, "
                "and it has no scores, entropy or other temperatures"
            )
            raise ModelError(Mistake(cause, self.variables[self.hidden[0]].span, mend))
        return self.hidden_sum

    @cached_property
    def partition(self) -> Marginal:
        """log Z, on rows that hold the given variables."""
        return self._planned(self.modelled)

    @cached_property
    def all_visible(self) -> Kernels:
        """The same model with its hidden variables in plain sight."""
        variables = tuple(replace(v, role="visible") if v.role == "hidden" else v for v in self.variables)
        return Kernels(replace(self.structure, basis=replace(self.structure.basis, variables=variables)))

    @cached_property
    def unrestricted(self) -> Kernels:
        """The same model without its rules."""
        return Kernels(replace(self.structure, rules=())) if self.structure.rules else self

    def unfixed(self, theta: Floats) -> tuple[Kernels, Floats]:
        """The same distribution, with the fixed weights as part of θ."""
        structure = self.structure
        if self.size == len(structure.fixed):
            return self, theta
        return Kernels(replace(structure, fixed=np.full(len(structure.fixed), np.nan))), structure.all_weights(theta)

    @cached_property
    def cells(self) -> float:
        """The number of states of the visible variables, impossible ones included."""
        sizes = self.sizes[self.visible].tolist()
        return float(math.prod(sizes)) if sum(map(math.log2, sizes)) < 1000 else math.inf

    def possible_cells(self, rows: Rows) -> Floats:
        """How many of the `cells` are possible with each row's given values. It needs `space.can_count`."""
        states = rows.widened(self.sizes)
        states[:, self.visible], states[:, self.hidden] = MISSING, 0
        return self.space.counts(Rows(states, rows.reals))

    def incomplete(self, rows: Rows) -> Flags:
        """Which rows lack a visible cell."""
        all_visible = len(self.visible) == len(self.variables)
        return (rows.states if all_visible else rows.states[:, self.visible]).min(axis=1) == MISSING

    def possible(self, rows: Rows) -> Flags:
        """Which rows the model allows. They must hold every visible and given variable."""
        return self.space.possible(rows)

    @cached_property
    def weight_columns(self) -> Ints | None:
        """Each weight's monomial, if the weights and the monomials are the same things in another order."""
        weights = self.weights
        same = weights.one_each and weights.size == len(self.columns.monomials) and not self.structure.tables
        same = same and bool((weights.coefficient == 1).all() and np.bincount(weights.monomial).max(initial=1) == 1)
        return self.columns.monomials[weights.monomial] if same and not np.any(weights.offset) else None

    @cached_property
    def blankets(self) -> dict[int, Blanket]:
        partials = Partials.of(self.columns.monomials)
        return {v: Blanket(v, self.columns, partials, self.weights, self.total_factors) for v in self.visible.tolist()}

    @cached_property
    def blanket_sizes(self) -> Ints:
        """The number of monomials and rows of tables that touch each visible variable."""
        owners = np.append(self.columns.owners, len(self.variables))[self.columns.monomials]
        sizes = np.bincount(owners.ravel(), minlength=len(self.variables))
        for factor in self.total_factors:
            sizes[factor.total.variables] += len(factor.terms)
        return sizes[self.visible]

    def ranges(self, rows: Rows) -> Floats:
        """About how far each weight's statistic can vary. `rows` tell the size of the real variables."""
        reach = np.ones(self.columns.count + 1)
        for coding in self.columns.codings:
            reach[coding.columns] = np.abs(coding.table).max(axis=0)
        real = slice(self.columns.discrete_count, self.columns.count)
        if real.stop > real.start:
            reach[real] = np.sqrt((self.columns.evaluate(rows)[real] ** 2).mean(axis=1))
        tabled = (factor.ranges * reach[factor.cofactors].prod(axis=1) for factor in self.total_factors)
        by_monomial = np.concatenate([reach[self.columns.monomials].prod(axis=1), *tabled])[self.weights.monomial]
        squares = np.bincount(self.weights.weight, (self.weights.coefficient * by_monomial) ** 2, self.size)
        return np.sqrt(np.where(squares > 0, squares, 1.0))


def describe_cost(cost: float) -> str:
    if cost == math.inf:
        return "more than 2^1000"
    return f"{cost:,.0f}" if cost < 1e6 else f"2^{math.log2(cost):.3g}"
