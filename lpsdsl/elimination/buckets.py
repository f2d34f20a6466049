"""Bucket elimination in log space, with its first and second derivatives (Dechter 1999).

A bucket's message is log Σ exp(its terms + its children's messages), summed over its own variable.
Every table has one axis per variable, in elimination order, and then the rows. So a
bucket sums over its first axis, and its message broadcasts into its parent as it is.
"""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.elimination.lookups import PlacedLookup
from lpsdsl.elimination.problem import Posterior, Problem

_LARGEST_FACTOR = 1 << 12
_LOWEST = np.finfo(float).min


@dataclass
class _Factor:
    """Some monomials of a bucket, and their values in each state of the variables that they use."""

    monomials: list[int]
    design: Floats
    shape: tuple[int, ...]


@dataclass
class _Bucket:
    scope: list[int]
    shape: tuple[int, ...]
    factors: list[_Factor]
    lookups: list[PlacedLookup]
    children: list[tuple[int, tuple[int, ...]]] = field(default_factory=list)


class BucketTree:
    """One bucket per variable. Variables are named by their place in the elimination order."""

    def __init__(self, problem: Problem, order: list[int]) -> None:
        place = {variable: i for i, variable in enumerate(order)}
        self.places = [place[variable] for variable in problem.sizes]
        self.count = problem.field_starts[-1]
        self._sizes = [problem.sizes[variable] for variable in order]
        self._designs: dict[tuple[object, ...], Floats] = {}
        by_bucket: list[dict[int, dict[int, Floats]]] = [{} for _ in order]
        for monomial, columns in enumerate(problem.monomials.tolist()):
            tables = {place[problem.owners[c]]: problem.tables[c] for c in columns if c >= 0}
            by_bucket[min(tables)][monomial] = tables
        members: list[dict[int, list[int]]] = [{} for _ in order]
        for number, lookup in enumerate(problem.lookups):
            used = [place[variable] for variable in lookup.steps]
            members[min(used)][number] = used
        waiting: list[list[int]] = [[] for _ in order]
        self.buckets: list[_Bucket] = []
        for variable, monomials in enumerate(by_bucket):
            messages = {child: self.buckets[child].scope[1:] for child in waiting[variable]}
            scope = sorted({variable}.union(*monomials.values(), *members[variable].values(), *messages.values()))
            lookups = [problem.placed(number, [order[v] for v in scope]) for number in members[variable]]
            bucket = _Bucket(scope, self._shape(scope, set(scope)), self._factors(scope, monomials), lookups)
            bucket.children = [(child, self._shape(scope, set(used))) for child, used in messages.items()]
            self.buckets.append(bucket)
            if len(scope) > 1:
                waiting[scope[1]].append(variable)

    def _shape(self, scope: list[int], used: set[int]) -> tuple[int, ...]:
        return tuple(self._sizes[variable] if variable in used else 1 for variable in scope)

    def _factors(self, scope: list[int], monomials: dict[int, dict[int, Floats]]) -> list[_Factor]:
        """Pack monomials into few small tables, so that each costs one matrix product."""
        packs: list[tuple[list[int], set[int]]] = []
        for monomial, tables in monomials.items():
            wider = packs[-1][1].union(tables) if packs else set()
            if packs and (wider == packs[-1][1] or math.prod(self._shape(scope, wider)) <= _LARGEST_FACTOR):
                packs[-1][0].append(monomial)
                packs[-1][1].update(tables)
            else:
                packs.append(([monomial], set(tables)))
        return [
            _Factor(members, self._design(sorted(used), [monomials[m] for m in members]), self._shape(scope, used))
            for members, used in packs
        ]

    def _design(self, used: list[int], monomials: list[dict[int, Floats]]) -> Floats:
        """Buckets of a chain, a grid or a layer are alike, and share one design."""
        key = tuple(tuple(tables[v].tobytes() if v in tables else self._sizes[v] for v in used) for tables in monomials)
        if key not in self._designs:
            design = np.ones((len(monomials), *(self._sizes[variable] for variable in used)))
            for values, tables in zip(design, monomials, strict=True):
                for variable, table in tables.items():
                    values *= table.reshape(self._shape(used, {variable}))
            self._designs[key] = design.reshape(len(monomials), -1)
        return self._designs[key]

    def solve(self, fields: Floats, offsets: Ints) -> Posterior:
        return _BucketPosterior(self, fields, offsets)

    def likeliest(self, fields: Floats, offsets: Ints, count: int) -> Ints:
        """The `count` best states for one row of fields, as (up to `count`, variables in the order of elimination).

        With max in place of the sum, each bucket knows what a state loses against the best. The next best row then
        leaves an earlier one at a single bucket, and takes the best states from there on (Lawler 1972; Nilsson 1998).
        """
        messages: list[Floats] = []
        losses = []
        for bucket in self.buckets:
            table = _masked(bucket, fields, offsets, messages)
            messages.append(table.max(axis=0))
            losses.append(np.subtract(np.maximum(messages[-1], _LOWEST), table, out=table)[..., 0])
        rows: list[list[int]] = []
        # A row's loss, and the row that it leaves, the bucket where it does, and its state there.
        waiting = [(0.0, -1, len(losses), 0)]
        while waiting and len(rows) < count:
            loss, parent, place, state = heapq.heappop(waiting)
            row = [*rows[parent][:place], state, *rows[parent][place + 1 :]] if rows else [0] * place
            for i in reversed(range(place)):
                options = losses[i].T[tuple(row[v] for v in self.buckets[i].scope[:0:-1])].tolist()
                row[i] = options.index(min(options))
                for other, more in enumerate(options):
                    if other != row[i] and more < math.inf:
                        heapq.heappush(waiting, (loss + more, len(rows), i, other))
            rows.append(row)
        return np.array(rows)


def _gather(bucket: _Bucket, fields: Floats, offsets: Ints, messages: list[Floats]) -> Floats:
    rows = fields.shape[1]
    table = np.zeros((*bucket.shape, rows))
    for factor in bucket.factors:
        table += (factor.design.T @ fields[factor.monomials]).reshape(*factor.shape, rows)
    for lookup in bucket.lookups:
        if lookup.weighs:
            table += np.moveaxis(lookup.energies(fields, offsets), 0, -1)
    for child, shape in bucket.children:
        table += messages[child].reshape(*shape, rows)
    return table


def _masked(bucket: _Bucket, fields: Floats, offsets: Ints, messages: list[Floats]) -> Floats:
    table = _gather(bucket, fields, offsets, messages)
    for lookup in bucket.lookups:
        if lookup.masks:
            np.copyto(table, -np.inf, where=np.moveaxis(lookup.forbidden(offsets), 0, -1))
    return table


def _scatter(bucket: _Bucket, table: Floats, offsets: Ints, means: Floats, separators: dict[int, Floats]) -> None:
    """The transpose of `_gather`."""
    rows = table.shape[-1]
    margins: dict[tuple[int, ...], Floats] = {bucket.shape: table}

    def margin(shape: tuple[int, ...]) -> Floats:
        if shape not in margins:
            margins[shape] = table.sum(axis=tuple(axis for axis, size in enumerate(shape) if size == 1))
        return margins[shape].reshape(-1, rows)

    for factor in bucket.factors:
        means[factor.monomials] = factor.design @ margin(factor.shape)
    for lookup in bucket.lookups:
        if lookup.weighs:
            means[lookup.fields] = lookup.moments(np.moveaxis(table, -1, 0), offsets)
    for child, shape in bucket.children:
        separators[child] = margin(shape)


class _BucketPosterior(Posterior):
    def __init__(self, tree: BucketTree, fields: Floats, offsets: Ints) -> None:
        self._tree, self._offsets = tree, offsets
        self._rows = fields.shape[1]
        self._conditionals: list[Floats] = []
        self.log_z = np.zeros(self._rows)
        messages: list[Floats] = []
        for bucket in tree.buckets:
            table = _masked(bucket, fields, offsets, messages)
            top = table.max(axis=0)
            # Where no state is allowed the top is -∞, which the message keeps; the conditional is then all 0.
            table -= np.maximum(top, _LOWEST)
            np.exp(table, out=table)
            total = np.maximum(table.sum(axis=0), 1.0)
            table /= total
            self._conditionals.append(table)
            messages.append(top + np.log(total))
            if len(bucket.scope) == 1:
                self.log_z += messages[-1]

    @cached_property
    def _downward(self) -> tuple[Floats, list[Floats]]:
        """The means, and the joint distribution of each bucket's variables."""
        means = np.empty((self._tree.count, self._rows))
        separators: dict[int, Floats] = {}
        joints = list(self._conditionals)
        for i, bucket in reversed(list(enumerate(self._tree.buckets))):
            if i in separators:
                joints[i] = joints[i] * separators.pop(i).reshape(*bucket.shape[1:], -1)
            _scatter(bucket, joints[i], self._offsets, means, separators)
        return means, joints

    @property
    def means(self) -> Floats:
        return self._downward[0]

    def marginals(self) -> list[Floats]:
        joints = (self._downward[1][place] for place in self._tree.places)
        return [joint.reshape(len(joint), -1, self._rows).sum(axis=1) for joint in joints]

    def covariance_product(self, directions: Floats) -> Floats:
        messages: list[Floats] = []
        centred = []
        for bucket, conditional in zip(self._tree.buckets, self._conditionals, strict=True):
            table = _gather(bucket, directions, self._offsets, messages)
            messages.append((conditional * table).sum(axis=0))
            centred.append(table - messages[-1])
        product = np.empty(directions.shape)
        separators: dict[int, Floats] = {}
        for i, bucket in reversed(list(enumerate(self._tree.buckets))):
            change = centred.pop() * self._downward[1][i]
            if i in separators:
                change += self._conditionals[i] * separators.pop(i).reshape(*bucket.shape[1:], -1)
            _scatter(bucket, change, self._offsets, product, separators)
        return product

    def sample(self, rng: np.random.Generator, rows: Ints) -> Ints:
        states = np.empty((len(self._conditionals), len(rows)), np.int16)
        for i, bucket in reversed(list(enumerate(self._tree.buckets))):
            chances = self._conditionals[i][(slice(None), *states[bucket.scope[1:]], rows)].cumsum(axis=0)
            states[i] = (chances[:-1] <= rng.random(len(rows)) * chances[-1]).sum(axis=0)
        return states[self._tree.places]
