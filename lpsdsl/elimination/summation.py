"""Splits a Problem into connected groups, and picks the cheapest way to sum each."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.elimination.buckets import BucketTree
from lpsdsl.elimination.ordering import cheapest_order, connected_groups, edges_of, graph_of
from lpsdsl.elimination.problem import Engine, Posterior, Problem
from lpsdsl.elimination.transform import Transform
from lpsdsl.elimination.units import LoneUnits

MAX_COST = float(1 << 26)
_FEWEST_STATES_TO_TRANSFORM = 64

Way = Literal["closed form", "enumeration", "elimination"]


@dataclass(frozen=True)
class Part:
    """Variables that are summed together, in the order of elimination, and the table entries that it takes."""

    way: Way
    variables: list[int]
    cost: float


def _state_count(problem: Problem, variables: list[int]) -> float:
    sizes = [problem.sizes[variable] for variable in variables]
    return float(math.prod(sizes)) if sum(map(math.log2, sizes)) < 1000 else math.inf


def _plan(problem: Problem) -> list[Part]:
    edges = edges_of(problem.scopes)
    count, states = len(problem.sizes), _state_count(problem, list(problem.sizes))
    complete = count > 1 and 2 * len(edges) == count * (count - 1) and states >= _FEWEST_STATES_TO_TRANSFORM
    # A graph's width is at least its edges per vertex, so beyond that no order can be affordable.
    if complete or len(edges) > math.log2(MAX_COST) * count:
        return [Part("enumeration", list(problem.sizes), states)]
    graph = graph_of(problem.sizes, edges)
    used = set(np.unique(problem.scopes).tolist())
    parts, lone, eliminated, elimination_cost = [], [], [], 0.0
    for group in connected_groups(graph):
        if len(group) == 1 and problem.sizes[group[0]] == 2 and group[0] in used:
            lone += group
            continue
        states = _state_count(problem, group)
        order, cost = cheapest_order({v: graph[v] for v in group}, problem.sizes, min(2 * states, MAX_COST))
        if cost == math.inf or (_FEWEST_STATES_TO_TRANSFORM <= states <= min(8 * cost, MAX_COST)):
            parts.append(Part("enumeration", group, states))
        else:
            eliminated += order
            elimination_cost += cost
    if lone:
        parts.append(Part("closed form", lone, 2.0 * len(lone)))
    if eliminated:
        parts.append(Part("elimination", eliminated, elimination_cost))
    return parts


class Summation:
    """A plan, with its cost known before any table exists. Solve it only if `affordable`."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.parts = _plan(problem)
        self.cost = sum(part.cost for part in self.parts)
        self.affordable = self.cost <= MAX_COST

    @cached_property
    def engines(self) -> list[tuple[Engine, Ints]]:
        """Each part's engine, and the monomials that it takes."""
        first = self.problem.scopes[:, 0]
        engines: list[tuple[Engine, Ints]] = []
        for part in self.parts:
            monomials = np.flatnonzero(np.isin(first, part.variables))
            monomials = monomials[np.argsort(first[monomials], kind="stable")]
            problem = self.problem.part(part.variables, monomials)
            if part.way == "closed form":
                engines.append((LoneUnits(problem), monomials))
            elif part.way == "enumeration" and len(monomials):
                engines.append((Transform(problem), monomials))
            else:
                engines.append((BucketTree(problem, part.variables), monomials))
        return engines

    def solve(self, fields: Floats) -> JointPosterior:
        return JointPosterior(self, fields)


class JointPosterior:
    """The parts' posteriors side by side. They are independent, given the fields."""

    def __init__(self, summation: Summation, fields: Floats) -> None:
        self._summation = summation
        self._shape = fields.shape
        self._parts: list[tuple[Posterior, Ints]] = [
            (engine.solve(fields[monomials]), monomials) for engine, monomials in summation.engines
        ]
        self.log_z: Floats = sum((part.log_z for part, _ in self._parts), np.zeros(fields.shape[1]))

    @cached_property
    def means(self) -> Floats:
        means = np.empty(self._shape)
        for part, monomials in self._parts:
            means[monomials] = part.means
        return means

    def covariance_product(self, directions: Floats) -> Floats:
        product = np.empty(directions.shape)
        for part, monomials in self._parts:
            product[monomials] = part.covariance_product(directions[monomials])
        return product

    def covariance(self) -> Floats:
        """(monomials, monomials, rows)."""
        covariance = np.zeros((self._shape[0], *self._shape))
        for (part, monomials), plan in zip(self._parts, self._summation.parts, strict=True):
            if len(monomials):
                covariance[np.ix_(monomials, monomials)] = part.covariance(plan.cost)
        return covariance

    def sample(self, rng: np.random.Generator, rows: Ints, states: Ints) -> None:
        """Write a draw for each entry of `rows` into the summed variables' columns of `states`."""
        for (part, _), plan in zip(self._parts, self._summation.parts, strict=True):
            states[:, plan.variables] = part.sample(rng, rows).T
