"""What is summed, and what every way of summing it returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.elimination.lookups import Lookup, PlacedLookup


@dataclass(frozen=True, eq=False)
class Problem:
    """Monomials and lookups over the variables in `sizes`.

    A row of `monomials` lists columns, padded with -1. Column c is a function of the
    variable `owners[c]`, whose value in each state is `tables[c]`.
    """

    sizes: Mapping[int, int]
    owners: Ints
    tables: Mapping[int, Floats]
    monomials: Ints
    lookups: tuple[Lookup, ...] = ()

    @cached_property
    def scopes(self) -> Ints:
        """The variables of each monomial, padded with -1."""
        return np.append(self.owners, -1)[self.monomials]

    @cached_property
    def field_starts(self) -> list[int]:
        """Lookup i has the fields field_starts[i] … field_starts[i + 1] - 1. The last entry counts all fields."""
        return np.cumsum([len(self.monomials), *(len(lookup.values) for lookup in self.lookups)]).tolist()

    def placed(self, number: int, scope: Sequence[int]) -> PlacedLookup:
        return PlacedLookup(self.lookups[number], scope, slice(*self.field_starts[number : number + 2]), number)

    def part(self, variables: Sequence[int]) -> tuple[Problem, Ints, Ints]:
        """The problem on some connected groups of variables, and which fields and lookups it takes."""
        sizes, first = {variable: self.sizes[variable] for variable in variables}, self.scopes[:, 0]
        monomials = np.flatnonzero(np.isin(first, variables))
        monomials = monomials[np.argsort(first[monomials], kind="stable")]
        in_part = [i for i, lookup in enumerate(self.lookups) if next(iter(lookup.steps)) in sizes]
        fields = np.concatenate([monomials, *(np.arange(*self.field_starts[i : i + 2]) for i in in_part)])
        lookups = tuple(self.lookups[i] for i in in_part)
        part = replace(self, sizes=sizes, monomials=self.monomials[monomials], lookups=lookups)
        return part, fields, np.array(in_part, np.intp)


class Posterior(ABC):
    """The distribution of the summed variables, one for each row of fields.

    A row with no allowed state has a `log_z` of -∞, and means of 0.
    """

    log_z: Floats

    @property
    @abstractmethod
    def means(self) -> Floats:
        """The expectation of each monomial."""

    @abstractmethod
    def marginals(self) -> list[Floats]:
        """Each variable's distribution, as (states, rows), in the order of `Problem.sizes`."""

    @abstractmethod
    def covariance_product(self, directions: Floats) -> Floats:
        """Each row's covariance matrix times its direction. A single row takes any number of directions."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, rows: Ints) -> Ints:
        """One exact draw for each entry of `rows`, as (variables, draws), in the order of `Problem.sizes`."""

    def covariance(self, cost: float) -> Floats:
        """All covariances, as (fields, fields, rows). `cost` is the work of one row."""
        return self.covariance_rows(0, cost)

    def covariance_rows(self, first: int, cost: float) -> Floats:
        """`covariance()[first:]`, by one product for each field."""
        count, rows = self.means.shape
        units = np.eye(count)[first:]
        if rows > 1:
            return np.stack([self.covariance_product(np.repeat(unit[:, None], rows, 1)) for unit in units])
        parts = [self.covariance_product(units[p].T).T for p in chunks(len(units), int(cost), 1 << 23)]
        return np.concatenate(parts)[:, :, None]


class Engine(Protocol):
    """A way to sum one Problem."""

    def solve(self, fields: Floats, offsets: Ints) -> Posterior: ...
