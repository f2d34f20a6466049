"""Rows of states; and the distinct ones with their counts, and with a survey's design."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks, distinct_rows, sums_by
from lpsdsl.schema import MAX_LAG

MISSING = -1


def state_dtype(size: int) -> np.dtype[np.signedinteger]:
    """The smallest signed type that holds the states 0 … size - 1."""
    return np.dtype(np.int8 if size < 1 << 7 else np.int16 if size < 1 << 15 else np.int32)


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of states, with one column for every variable of the model, in declaration order.

    Hidden variables and missing cells hold MISSING. The state of a `real` variable is a
    position in `reals[variable]`, its sorted distinct values.
    """

    states: Ints
    reals: Mapping[int, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.states)

    def widened(self, sizes: Ints) -> Ints:
        """A copy of the states, in a type that can hold those of variables of these sizes."""
        return self.states.astype(np.promote_types(self.states.dtype, state_dtype(sizes.max())))

    def take(self, which: Ints | Flags | slice) -> Rows:
        return Rows(self.states[which], self.reals)

    def repeated(self, times: int) -> Rows:
        return Rows(np.repeat(self.states, times, axis=0), self.reals)

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        return cls(np.concatenate([part.states for part in parts]), parts[0].reals)

    def state_weights(self, weights: Floats, variables: Ints, sizes: Ints) -> Floats:
        """The weight of the rows in each state of each of the `variables` in turn. A missing cell is in none."""
        # Before each variable's states comes a place for MISSING.
        ends = np.cumsum(sizes[variables] + 1)
        firsts, totals = ends - sizes[variables], np.zeros(ends.max(initial=0))
        for part in chunks(len(variables), len(self), 1 << 14):
            places = self.states.T[variables[part]] + firsts[part, None]
            totals += np.bincount(places.ravel(), np.tile(weights, len(places)), len(totals))
        return np.delete(totals, firsts - 1)

    @property
    def open_variables(self) -> Ints:
        """The variables that are MISSING in some row."""
        return np.flatnonzero((self.states == MISSING).any(axis=0))


@dataclass(frozen=True, eq=False)
class Series:
    """Each row's `unit`, numbered from 0, and its `time` in steps of length `step`. Only differences of times count."""

    unit: Ints
    time: Ints
    step: float = 1.0

    @cached_property
    def _positions(self) -> Ints:
        return self.unit.astype(np.int64) * (int(self.time.max()) + MAX_LAG + 2) + self.time

    @cached_property
    def order(self) -> Ints:
        """The rows unit by unit, and in time within each."""
        return np.argsort(self._positions, kind="stable")

    def shifted(self, steps: int) -> Ints:
        """For each row, that of the same unit so many steps later, or -1."""
        ordered = self._positions[self.order]
        places = np.searchsorted(ordered, ordered + steps).clip(max=len(ordered) - 1)
        rows = np.empty_like(places)
        rows[self.order] = np.where(ordered[places] == ordered + steps, self.order[places], -1)
        return rows


@dataclass(frozen=True, eq=False)
class Replicates:
    """A variance is `scale` · Σ (θᵣ - θ)² over the replicates."""

    scale: float
    method: str


@dataclass(frozen=True, eq=False)
class Design:
    """How a survey drew its rows. Each entry is the rows of one `pattern` in one `cluster` of one `stratum`.

    An entry has `rows` rows, whose weights sum to `weight` (above 0) and their squares to `square`. Clusters are
    numbered across strata. Where `cluster` is None each row is its own, and an entry's rows have one weight.
    `sizes` is the number of clusters in each stratum, those without an entry included: a cluster whose rows have
    zero weights, or were dropped, was still drawn. `population` is the number that they were drawn from, if it is
    finite. `replicates` take the place of strata: number r multiplies an entry's weight by `factors[entry, r]`.
    """

    pattern: Ints
    stratum: Ints
    cluster: Ints | None
    rows: Floats
    weight: Floats
    square: Floats
    sizes: Ints
    population: Floats | None = None
    replicates: Replicates | None = None
    factors: Floats | None = None

    @property
    def unsampled(self) -> Floats:
        """The finite-population correction of each stratum."""
        return 1 - self.sizes / (np.inf if self.population is None else self.population)

    @cached_property
    def clustered(self) -> bool:
        return self.cluster is not None

    @cached_property
    def held(self) -> Floats:
        """In each stratum, the number of clusters that have entries."""
        if self.cluster is None:
            return sums_by(self.stratum, self.rows, len(self.sizes))
        stratum_of = np.full(self.cluster.max(initial=0) + 1, len(self.sizes))
        stratum_of[self.cluster] = self.stratum
        return np.bincount(stratum_of, minlength=len(self.sizes) + 1)[:-1].astype(float)

    @property
    def factor_products(self) -> Floats | None:
        """Σ over entries, as (replicates, replicates)."""
        return None if self.factors is None else self.factors.T @ self.factors

    @cached_property
    def df(self) -> int:
        """The clusters that have entries less the strata that do, or the replicates' rank less 1."""
        if (products := self.factor_products) is not None:
            return max(0, int(np.linalg.matrix_rank(products, hermitian=True, rtol=1e-10)) - 1)
        return round(float(self.held.sum())) - int(np.count_nonzero(self.held))

    @property
    def by_entry(self) -> dict[str, Any]:
        """The fields that have an item for each entry."""
        fields = ("pattern", "stratum", "cluster", "rows", "weight", "square", "factors")
        return {name: values for name in fields if (values := getattr(self, name)) is not None}

    def entries(self, which: Ints | Flags | slice) -> Design:
        return replace(self, **{name: values[which] for name, values in self.by_entry.items()})

    def scaled(self, factor: float) -> Design:
        return replace(self, weight=self.weight * factor, square=self.square * factor**2)

    def redrawn(self, rows: Floats | Ints) -> Design:
        """With so many rows in each entry, at their mean weight. Entries without any are left out."""
        times = rows / self.rows
        drawn = replace(self, rows=rows.astype(float), weight=self.weight * times, square=self.square * times)
        return drawn.entries(rows > 0)

    def take(self, which: Ints | Flags, patterns: int) -> Design:
        """The entries of some of the patterns, which are numbered anew."""
        kept, place = np.arange(patterns)[which], np.full(patterns, -1)
        place[kept] = np.arange(len(kept))
        return replace(self, pattern=place[self.pattern]).entries(place[self.pattern] >= 0)


@dataclass(frozen=True, eq=False)
class Patterns:
    """Distinct rows in lexicographic order, each with a positive count. With a `design` that is a sum of weights.

    Long data has a subclass, for which `rows` and `counts` are costly, and `summed` is the way to ask about them.
    """

    rows: Rows
    counts: Floats
    design: Design | None = None
    is_long: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.counts)

    def summed(self, function: Callable[..., Any], *arguments: Any, width: int = 0) -> Any:
        """Σ function(block, *arguments) over blocks of the patterns: a number, an array or a tuple of those.

        `width` is how many numbers the function holds for each pattern. On long data all must be picklable.
        """
        return function(self, *arguments)

    def where(self, keep: Callable[[Rows], Flags]) -> Patterns:
        """Sampling weights are scaled anew, so that n stays the number of rows."""
        kept = self.take(keep(self.rows))
        return Patterns.surveyed(kept.rows, kept.design) if kept.design else kept

    def generator(self, seed: int) -> np.random.Generator:
        """Random numbers for one block of long data. Its first row, which no other block has, sets it apart."""
        return np.random.default_rng([seed, *(self.rows.states[0].astype(int) + 1)])

    def may_lack(self, variables: Ints) -> bool:
        """False only if none of these variables is MISSING in any row."""
        return bool((self.rows.states.min(axis=0, initial=0)[variables] == MISSING).any())

    def margin(self, variables: Ints, most: float = np.inf) -> Patterns | None:
        """The patterns of these variables, with all others MISSING; None if there are over `most`."""
        states = np.full_like(self.rows.states, MISSING)
        states[:, variables] = self.rows.states[:, variables]
        margin = Patterns.of(Rows(states, self.rows.reals), self.counts)
        return margin if len(margin) <= most else None

    @property
    def pilot(self) -> Patterns:
        """Enough of the patterns for a start or a rough check: all of them, unless they are long."""
        return self

    @property
    def smallest_count(self) -> float:
        return float(self.counts.min())

    @property
    def whole_counts(self) -> bool:
        """Whether the numbers of rows are whole."""
        return bool(((self.design.rows if self.design else self.counts) % 1 == 0).all())

    @property
    def total(self) -> float:
        total = float(self.counts.sum())
        # Weights that were scaled to sum to the number of rows miss it by rounding.
        return float(round(total)) if self.design and abs(total - round(total)) < 1e-9 * total else total

    @property
    def effective_total(self) -> float:
        """Kish's: as many rows of equal weight would give a mean the same variance."""
        return self.total**2 / float(self.design.square.sum()) if self.design else self.total

    @property
    def repeats(self) -> Floats:
        """The number of rows of each pattern, whatever their weights."""
        return sums_by(self.design.pattern, self.design.rows, len(self)) if self.design else self.counts

    @classmethod
    def of(cls, rows: Rows, counts: Floats | None = None) -> Patterns:
        """Merge equal rows, and leave out those with a count of zero."""
        first, rank = distinct_rows(rows.states)
        merged = np.bincount(rank, counts, len(first)).astype(float)
        return cls(rows.take(first), merged).take(merged > 0)

    @classmethod
    def surveyed(cls, rows: Rows, design: Design) -> Patterns:
        """`rows` are the distinct ones that the design numbers. The weights are scaled to a mean of 1."""
        return cls.weighted(rows, design.scaled(design.rows.sum() / design.weight.sum()))

    @classmethod
    def weighted(cls, rows: Rows, design: Design) -> Patterns:
        """Those of the rows that have entries in the design, each with the sum of their weights."""
        patterns = cls(rows, sums_by(design.pattern, design.weight, len(rows)), design)
        return patterns if patterns.counts.all() else patterns.take(patterns.counts > 0)

    def take(self, which: Ints | Flags) -> Patterns:
        return Patterns(self.rows.take(which), self.counts[which], self.design and self.design.take(which, len(self)))


@dataclass(frozen=True, eq=False)
class Subsample(Patterns):
    """Pattern i was drawn with the chance 1 / multiplicity[i], and its count is in proportion to all it stands for."""

    multiplicity: Floats | float = 1.0
    whole_counts = True
