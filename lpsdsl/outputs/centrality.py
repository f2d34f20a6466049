"""Centralities, their intervals, difference tests and stability."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lpsdsl.errors import LpsdslWarning
from lpsdsl.networks.centrality import TITLES, Centralities
from lpsdsl.networks.figures import Figures
from lpsdsl.outputs.result import Columns, Result, plain
from lpsdsl.outputs.text import Listing, number

# The tests of every two edges grow with the square of their number.
_MOST_TESTED_EDGES = 300
_MOST_LISTED_EDGES = 20
# JSON has these keys for every network; the others only where there are groups or lags.
_ALWAYS = ("strength", "expected_influence", "closeness", "betweenness", "predictability")
_DIGITS = {"closeness": 4, "betweenness": 1}


def _tested(nodes: Centralities) -> dict[str, Figures]:
    return {name: figures for name, figures in nodes.measures.items() if figures.draws is not None}


def _interval(figures: Figures, item: int, digits: int) -> str:
    assert figures.low is not None and figures.high is not None
    ends = np.array([figures.low[item], figures.high[item]])
    # Beside a bound that the decimals can show, one near 0 needs no exponent.
    low, high = (number(end, digits) for end in (ends.round(digits) if (abs(ends) >= 10.0**-digits).any() else ends))
    return f"[{low or '-inf'}, {high or 'inf'}]" if (low or high) and math.isfinite(figures.values[item]) else ""


def centrality_listings(nodes: Centralities) -> list[Listing]:
    """The strongest nodes first."""
    labels, ranked = nodes.leading.labels, np.argsort(-np.abs(nodes.leading.values), kind="stable").tolist()

    def by_node(title: str, columns: dict[str, list[str]], note: str) -> Listing:
        rows = [[labels[node], *(column[node] for column in columns.values())] for node in ranked]
        header = ["node", *map(TITLES.__getitem__, columns)]
        return Listing(title, header, rows, "<" + ">" * len(columns), note, titled=False)

    values = {
        name: [number(v, _DIGITS.get(name, 2)) for v in figures.values] for name, figures in nodes.measures.items()
    }
    listings = [by_node("Centrality", values, " ".join(nodes.notes))]
    if tested := _tested(nodes):
        bounds = {
            name: [_interval(figures, i, _DIGITS.get(name, 2)) for i in range(len(labels))]
            for name, figures in tested.items()
        }
        note = "95% bootstrap intervals."
        note += " Those of closeness and betweenness only show how far the replicates range." * ("closeness" in tested)
        listings.append(by_node("Intervals of the centralities", bounds, note))
        counts = {name: [str(count) for count in figures.exceeds().sum(axis=1)] for name, figures in tested.items()}
        note = (
            "Difference tests: the number of other nodes that each exceeds, in that the 95% bootstrap interval of "
            "their difference lies above 0. They are not corrected for their number."
        )
        listings.append(by_node("Differences between nodes", counts, note))
    if nodes.stability:
        rows = [
            [TITLES[name], number(figures.cs, 2), _verdict(figures.cs)] for name, figures in nodes.stability.items()
        ]
        note = (
            "The CS coefficient is the largest share of the rows that can be dropped while 95% of the refits still "
            "correlate above 0.7 with the full result. It should be 0.25 or more, best above 0.5; 0.75 is the most."
        )
        listings.append(Listing("Stability", ["measure", "CS", "order of the nodes"], rows, "<><", note, titled=False))
    return listings


def _verdict(cs: float) -> str:
    if math.isnan(cs):
        return "none: the nodes do not differ, or lack a value"
    return "stable" if cs >= 0.5 else "read with care" if cs >= 0.25 else "NOT stable"


def _tested_edges(edges: Figures) -> Figures:
    return edges.largest(np.abs(edges.values) > 0, _MOST_TESTED_EDGES)


def edge_listings(edges: Figures) -> Iterator[Listing]:
    tested = _tested_edges(edges)
    if edges.draws is None or (count := len(tested.labels)) < 2:
        return
    above = tested.exceeds()
    rows = [
        [label, number(tested.values[k], 2), _interval(tested, k, 2), str(above[k].sum()), str(above[:, k].sum())]
        for k, label in enumerate(tested.labels[:_MOST_LISTED_EDGES])
    ]
    note = f"The same test among the {count:,} strongest edges: how many each lies above, and below."
    note += f" The first {len(rows)} are listed." * (len(rows) < count) + " --json names every pair that differs."
    header = ["edge", "weight", "95% interval", "above", "below"]
    yield Listing("Differences between edges", header, rows, "<>>>>", note, titled=False)


def centrality_result(nodes: Centralities, edges: Figures, warnings: Sequence[LpsdslWarning]) -> Result:
    """Its `differences` are every two nodes or edges that differ."""
    labels, measures = nodes.leading.labels, nodes.measures
    coefficients = {name: plain(correlations.cs) for name, correlations in (nodes.stability or {}).items()}
    keys = [name for name in TITLES if name in measures or name in _ALWAYS]
    columns: dict[str, Any] = {
        name: measures[name].values if name in measures else [None] * len(labels) for name in keys
    }
    for name, figures in _tested(nodes).items():
        columns |= {f"{name}_ci_low": figures.low, f"{name}_ci_high": figures.high}
    tests = {} if edges.draws is None else {**_tested(nodes), "edges": _tested_edges(edges)}
    differences = [
        (name, figures.labels[higher], figures.labels[lower])
        for name, figures in tests.items()
        for higher, lower in np.argwhere(figures.exceeds()).tolist()
    ]
    values = {
        "nodes": Columns(variable=labels, **plain(columns)),
        "stability": {name: coefficients.get(name) for name in keys} if coefficients else None,
        "differences": Columns.of(["measure", "higher", "lower"], differences) if tests else None,
        "notes": list(nodes.notes),
    }
    return Result([*centrality_listings(nodes), *edge_listings(edges)], values, warnings)
