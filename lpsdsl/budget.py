"""What is affordable: the one place that decides between an exact sum and a sampled one, and how long to sample."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Budget:
    # The terms of any one exact sum. Sums in turn may take longer in all, since they take no more memory.
    most_terms: float = 2.0**26
    most_terms_in_all: float = 2.0**28
    # ψ is needed on every pattern and its neighbours, so its sum over the hidden variables must be smaller.
    hidden_terms: float = 2.0**22
    # Chains sum the hidden variables out, and do not draw them one by one, at up to so many terms for each.
    terms_per_hidden: float = 64.0
    # The terms of the sums behind one answer, which take about a second.
    terms: float = 2.0**26
    # Sampling one row costs about as much as a sum of this many terms, so a cheaper sum is always taken.
    terms_per_row: float = 2.0**16
    # The terms of a log Z that each step of a fit can afford, in all or for each value of the given variables.
    likelihood_terms: float = 2.0**22
    likelihood_terms_per_row: float = 2.0**11
    # The same where the steps are far more: with many hidden variables, and along the path of a selection.
    likelihood_terms_if_many_hidden: float = 2.0**18
    likelihood_terms_on_path: float = 2.0**16
    # The rows of a listed table, and the numbers that are computed on them.
    listed_rows: float = 2.0**20
    listed_entries: float = 2.0**28
    # The ways to fill one row's missing cells that are listed, for any number of rows; fewer if chains are at hand.
    completions: int = 1 << 8
    completions_beside_chains: int = 64
    # The processor time of one round of settling, or of annealing, as `sweep_seconds` counts it.
    seconds: float = 8.0
    # With more patterns than this, data is long: it is packed, and worked through in blocks.
    long_patterns: int = 1 << 16
    # The operations that the scores' covariance of long data may take before a subsample stands in.
    score_operations: float = 1e11
    # Scales how many numbers are kept, or worked on at once. At 0 even a small model takes the ways of a large one.
    memory: float = 1.0
    # Scales the sizes from which a way with more overhead pays. At 0 it is always taken, and at infinity never.
    overhead: float = 1.0
    # The nodes of a decision diagram, which counts the rows that some rules allow.
    diagram_nodes: int = 1 << 20
    # Scales the number of rows behind each sampled answer.
    draws: float = 1.0

    def can_sum(self, terms: float, rows: float) -> bool:
        return terms <= self.terms_per_row or terms * rows <= self.terms

    def can_keep(self, numbers: float, most: float) -> bool:
        return numbers <= most * self.memory

    def pays(self, size: float, least: float) -> bool:
        return size >= least * self.overhead

    def at_once(self, usual: int) -> int:
        return max(1, int(usual * self.memory))

    def can_list(self, rows: float, width: float) -> bool:
        return rows <= self.listed_rows and rows * width <= self.listed_entries


# Limits under which even a small model is sampled.
SAMPLED: dict[str, Any] = {"terms": -1, "terms_per_row": -1, "listed_rows": 0, "completions": 0}

_budgets = [Budget()]


def budget() -> Budget:
    return _budgets[-1]


@contextmanager
def limited(**limits: Any) -> Iterator[None]:
    """Other limits, for the whole process, inside this block. Tests reach the sampled ways with it."""
    _budgets.append(replace(budget(), **limits))
    try:
        yield
    finally:
        _budgets.pop()
