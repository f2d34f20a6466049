"""Splits a Problem into connected groups, and picks the cheapest way to sum each."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.budget import budget
from lpsdsl.elimination.buckets import BucketTree
from lpsdsl.elimination.lookups import running_sums
from lpsdsl.elimination.ordering import cheapest_order, connected_groups, edges_of, graph_of
from lpsdsl.elimination.problem import Engine, Posterior, Problem
from lpsdsl.elimination.transform import Transform
from lpsdsl.elimination.triangle import Triangle
from lpsdsl.elimination.units import LoneUnits

_FEWEST_STATES_TO_TRANSFORM = 64
# From this many states a Triangle is quicker than a Transform, and it goes through them about so many times as fast.
_FEWEST_STATES_FOR_TRIANGLE, _TRIANGLE_SPEED = 1 << 17, 24
# A lookup over fewer states than this is cheaper as one table than as running sums.
_FEWEST_STATES_TO_CHAIN = 1 << 12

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
    if any(_state_count(problem, list(lookup.steps)) > budget().most_terms for lookup in problem.lookups):
        return [Part("enumeration", list(problem.sizes), states)]
    if joined := [pair for lookup in problem.lookups for pair in combinations(sorted(lookup.steps), 2)]:
        edges = np.unique(np.concatenate([np.sort(edges, axis=1), joined]), axis=0)
    complete = count > 1 and 2 * len(edges) == count * (count - 1) and states >= _FEWEST_STATES_TO_TRANSFORM
    # A graph's width is at least its edges per vertex, so beyond that no order can be affordable.
    if complete or len(edges) > math.log2(budget().most_terms) * count:
        return [Part("enumeration", list(problem.sizes), states)]
    graph = graph_of(problem.sizes, edges)
    # The closed form takes exactly one monomial for each variable.
    used = set(np.flatnonzero(np.bincount(problem.scopes[:, 0]) == 1).tolist())
    used -= {variable for lookup in problem.lookups for variable in lookup.steps}
    parts, lone, eliminated, elimination_cost = [], [], [], 0.0
    for group in connected_groups(graph):
        if len(group) == 1 and problem.sizes[group[0]] == 2 and group[0] in used:
            lone += group
            continue
        states = _state_count(problem, group)
        order, cost = cheapest_order({v: graph[v] for v in group}, problem.sizes, min(2 * states, budget().most_terms))
        if cost == math.inf or (_FEWEST_STATES_TO_TRANSFORM <= states <= min(8 * cost, budget().most_terms)):
            parts.append(Part("enumeration", group, states))
        else:
            eliminated += order
            elimination_cost += cost
    if lone:
        parts.append(Part("closed form", lone, 2.0 * len(lone)))
    if eliminated:
        parts.append(Part("elimination", eliminated, elimination_cost))
    return parts


def _with_running_sums(problem: Problem) -> Problem | None:
    """The same sum with each large lookup unrolled into a chain of new variables; None where that cannot help."""
    sizes, lookups, constraints, least = dict(problem.sizes), [], [], 0
    for lookup in problem.lookups:
        if _state_count(problem, list(lookup.steps)) < _FEWEST_STATES_TO_CHAIN:
            lookups.append(lookup)
            continue
        partial = np.cumsum([steps.max() for steps in lookup.steps.values()], dtype=float)
        if (least := least + 2 * (partial**2).sum()) > budget().most_terms:
            return None
        short, chain, added = running_sums(lookup, max(sizes) + 1)
        lookups.append(short)
        constraints += chain
        sizes |= added
    # The constraints come last and have no fields, so fields and offsets keep their numbers.
    return replace(problem, sizes=sizes, lookups=(*lookups, *constraints)) if constraints else None


class Summation:
    """A plan, with its cost known before any table exists. Solve it only if `affordable`.

    `cost` is the table entries for one row, and `width` also counts the room for its lookups. `work` is the time that
    they take, in entries of about 10 ns.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        plans = [(variant, _plan(variant)) for variant in (problem, _with_running_sums(problem)) if variant]
        self.solved, self.parts = min(plans, key=lambda plan: sum(part.cost for part in plan[1]))
        self.cost = sum(part.cost for part in self.parts)
        self.width = self.cost + sum(lookup.width for lookup in problem.lookups)
        self.affordable = self.cost <= budget().most_terms
        self.work = sum(part.cost / (_TRIANGLE_SPEED if self._is_triangle(part) else 1) for part in self.parts)

    def _is_triangle(self, part: Part) -> bool:
        large = part.way == "enumeration" and part.cost >= _FEWEST_STATES_FOR_TRIANGLE and len(part.variables) >= 3
        return large and not self.solved.lookups and bool((self.solved.monomials[:, 2:] < 0).all())

    @cached_property
    def engines(self) -> list[tuple[Engine, Ints, Ints]]:
        """Each part's engine, and the fields and lookups that it takes."""
        engines: list[tuple[Engine, Ints, Ints]] = []
        for part in self.parts:
            problem, fields, lookups = self.solved.part(part.variables)
            if part.way == "closed form":
                engines.append((LoneUnits(problem), fields, lookups))
            elif part.way == "enumeration":
                engines.append(((Triangle if self._is_triangle(part) else Transform)(problem), fields, lookups))
            else:
                engines.append((BucketTree(problem, part.variables), fields, lookups))
        return engines

    def solve(self, fields: Floats, offsets: Ints | None = None) -> JointPosterior:
        padded = np.zeros((len(self.solved.lookups), fields.shape[1]), np.intp)
        if offsets is not None:
            padded[: len(offsets)] = offsets
        return JointPosterior(self, fields, padded)


class JointPosterior:
    """The parts' posteriors side by side. They are independent, given the fields.

    Results have the precision of the fields, though only the closed form works in single precision.
    """

    def __init__(self, summation: Summation, fields: Floats, offsets: Ints) -> None:
        self._summation, self._fields, self._offsets = summation, fields, offsets
        self._shape, self._dtype = fields.shape, fields.dtype
        self._parts: list[tuple[Posterior, Ints]] = []
        for engine, places, lookups in summation.engines:
            typed = fields[places].astype(fields.dtype if isinstance(engine, LoneUnits) else float, copy=False)
            self._parts.append((engine.solve(typed, offsets[lookups]), places))
        self.log_z: Floats = sum((part.log_z for part, _ in self._parts), np.zeros(fields.shape[1]))

    @cached_property
    def means(self) -> Floats:
        means = np.empty(self._shape, self._dtype)
        for part, field_places in self._parts:
            means[field_places] = part.means
        return means

    def marginals(self) -> dict[int, Floats]:
        """Each summed variable's distribution, as (states, rows)."""
        tables: dict[int, Floats] = {}
        for (part, _), plan in zip(self._parts, self._summation.parts, strict=True):
            tables.update(zip(plan.variables, part.marginals(), strict=True))
        return {variable: tables[variable] for variable in self._summation.problem.sizes}

    def covariance_product(self, directions: Floats) -> Floats:
        product = np.empty(directions.shape, self._dtype)
        for part, field_places in self._parts:
            product[field_places] = part.covariance_product(directions[field_places])
        return product

    def covariance(self) -> Floats:
        """(fields, fields, rows)."""
        covariance = np.zeros((self._shape[0], *self._shape))
        for (part, field_places), plan in zip(self._parts, self._summation.parts, strict=True):
            if len(field_places):
                covariance[np.ix_(field_places, field_places)] = part.covariance(plan.cost)
        return covariance

    def likeliest(self, count: int) -> tuple[list[int], Ints]:
        """The summed variables, and their `count` likeliest states in the first row, as (up to `count`, variables)."""
        summation = self._summation
        order = [variable for part in summation.parts for variable in part.variables]
        states = BucketTree(summation.solved, order).likeliest(self._fields[:, :1], self._offsets[:, :1], count)
        original = [i for i, variable in enumerate(order) if variable in summation.problem.sizes]
        return [order[i] for i in original], states[:, original]

    def sample(self, rng: np.random.Generator, rows: Ints, states: Ints) -> None:
        """Write a draw for each entry of `rows` into the summed variables' columns of `states`."""
        for (part, _), plan in zip(self._parts, self._summation.parts, strict=True):
            original = [i for i, variable in enumerate(plan.variables) if variable in self._summation.problem.sizes]
            states[:, np.take(plan.variables, original)] = part.sample(rng, rows)[original].T
