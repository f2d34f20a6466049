"""The Structure: the one representation in which the language meets the compiler."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.schema import Variable
from lpsdsl.symbolic.basis import Basis
from lpsdsl.symbolic.totals import Requirement, Rule, TotalTable
from lpsdsl.symbolic.typesetting import Notation


@dataclass(frozen=True)
class Prior:
    """normal(centre, standard deviation) or laplace(centre, scale)."""

    kind: Literal["normal", "laplace"]
    centre: float
    scale: float


@dataclass(frozen=True, eq=False)
class Family:
    """The weights of one `term` statement: positions start … stop - 1 among all weights.

    `names` may build its strings on demand, since a family can have millions. `notation`
    typesets the statement as indexed sums.
    """

    name: str
    start: int
    stop: int
    names: Sequence[str]
    prior: Prior | None
    notation: Notation


@dataclass(frozen=True, eq=False)
class Expansion:
    """ϕ as a sparse matrix times monomials: ϕ[weight] += coefficient · monomials[monomial].

    Each row of `monomials` is distinct, and lists basis columns of different variables in
    ascending order, padded at its end with PAD; a row of padding alone is the constant 1.
    The entries are sorted by weight, non-zero, and name no (weight, monomial) twice.
    """

    monomials: Ints  # (monomials, most factors)
    weight: Ints  # (entries,), as are the next two
    monomial: Ints
    coefficient: Floats


@dataclass(frozen=True, eq=False)
class Structure:
    """A completed, checked model.

    Weights are numbered over all families, fixed ones included. `fixed` holds the value
    of each fixed weight and NaN for the others, which make up θ. A weight's statistic is
    its part of the `expansion` plus its rows in the `tables`; either may be absent. A row of data
    is possible if it meets all the `rules`.
    """

    basis: Basis
    families: tuple[Family, ...]
    expansion: Expansion
    fixed: Floats  # (all weights,)
    tables: tuple[TotalTable, ...] = ()
    rules: tuple[Rule, ...] = ()

    @cached_property
    def hidden_lag(self) -> int | None:
        return hidden_lag(self.variables)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.basis.variables

    @property
    def requirements(self) -> list[Requirement]:
        """The `require` statements that rule out some row."""
        return list(dict.fromkeys(rule.statement for rule in self.rules))

    @property
    def tabled_families(self) -> list[str]:
        """The names of the terms that hold a function of a total."""
        return self.families_of(np.concatenate([table.weights for table in self.tables])) if self.tables else []

    @cached_property
    def free(self) -> Ints:
        """The position among all weights of each entry of θ."""
        return np.flatnonzero(np.isnan(self.fixed))

    @cached_property
    def weight_names(self) -> list[str]:
        return [name for family in self.families for name in family.names]

    def weight_name(self, weight: int) -> str:
        family = next(family for family in self.families if weight < family.stop)
        return family.names[weight - family.start]

    def families_of(self, weights: Ints) -> list[str]:
        """The names of the terms that hold any of these weights."""
        return [f.name for f in self.families if ((f.start <= weights) & (weights < f.stop)).any()]

    def all_weights(self, theta: Floats) -> Floats:
        """θ with the fixed weights put in their places."""
        weights = self.fixed.copy()
        weights[self.free] = theta
        return weights


def hidden_lag(variables: Sequence[Variable]) -> int | None:
    """The position of the hidden variable's lag, which makes the model a hidden Markov model."""
    hidden = {variable.label for variable in variables if variable.role == "hidden"}
    return next((v for v, variable in enumerate(variables) if variable.lag and variable.lag.of in hidden), None)
