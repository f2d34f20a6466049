"""What is summed, and what every way of summing it returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks


@dataclass(frozen=True, eq=False)
class Problem:
    """Monomials over the variables in `sizes`.

    A row of `monomials` lists columns, padded with -1. Column c is a function of the
    variable `owners[c]`, whose value in each state is `tables[c]`.
    """

    sizes: Mapping[int, int]
    owners: Ints
    tables: Mapping[int, Floats]
    monomials: Ints

    @cached_property
    def scopes(self) -> Ints:
        """The variables of each monomial, padded with -1."""
        return np.append(self.owners, -1)[self.monomials]

    def part(self, variables: Sequence[int], monomials: Ints) -> Problem:
        sizes = {variable: self.sizes[variable] for variable in variables}
        return Problem(sizes, self.owners, self.tables, self.monomials[monomials])


class Posterior(ABC):
    """The distribution of the summed variables, one for each row of fields."""

    log_z: Floats

    @property
    @abstractmethod
    def means(self) -> Floats:
        """The expectation of each monomial."""

    @abstractmethod
    def covariance_product(self, directions: Floats) -> Floats:
        """Each row's covariance matrix times its direction. A single row takes any number of directions."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, rows: Ints) -> Ints:
        """One exact draw for each entry of `rows`, as (variables, draws), in the order of `Problem.sizes`."""

    def covariance(self, cost: float) -> Floats:
        """All covariances, as (monomials, monomials, rows). `cost` is the work of one row."""
        count, rows = self.means.shape
        identity = np.eye(count)
        if rows > 1:
            return np.stack([self.covariance_product(np.repeat(e[:, None], rows, 1)) for e in identity])
        parts = [self.covariance_product(identity[:, p]) for p in chunks(count, int(cost), 1 << 23)]
        return np.concatenate(parts, axis=1)[:, :, None]


class Engine(Protocol):
    """A way to sum one Problem."""

    def solve(self, fields: Floats) -> Posterior: ...
