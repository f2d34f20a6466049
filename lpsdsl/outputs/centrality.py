"""Centralities, their intervals, difference tests and stability."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.errors import LpsdslWarning
from lpsdsl.networks.centrality import BRIDGES, DIRECTED, TITLES, Centralities
from lpsdsl.networks.figures import Figures
from lpsdsl.outputs.result import Columns, Result, plain
from lpsdsl.outputs.text import Listing, number

# The tests of every two edges grow with the square of their number.
MOST_TESTED_EDGES = 300
_MOST_LISTED_EDGES = 20
_DIGITS = {"closeness": 4, "betweenness": 1}


def _tested(nodes: Centralities) -> dict[str, Figures]:
    return {name: figures for name, figures in nodes.measures.items() if figures.draws is not None}


def _interval(figures: Figures, item: int, digits: int) -> str:
    assert figures.low is not None and figures.high is not None
    ends = np.array([figures.low[item], figures.high[item]])
    # Beside a bound that the decimals can show, one near 0 needs no exponent.
    low, high = (number(end, digits) for end in (ends.round(digits) if (abs(ends) >= 10.0**-digits).any() else ends))
    return f"[{low or '-inf'}, {high or 'inf'}]" if (low or high) and math.isfinite(figures.values[item]) else ""


def _strongest(figures: Figures) -> Ints:
    return np.argsort(-np.abs(figures.values), kind="stable")


def centrality_listings(nodes: Centralities) -> list[Listing]:
    """The strongest nodes first."""
    labels, ranked = nodes.leading.labels, _strongest(nodes.leading).tolist()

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


def _tested_edges(edges: Figures) -> Ints:
    """The strongest of those that are present."""
    ranked = _strongest(edges)
    return ranked[np.abs(edges.values[ranked]) > 0][:MOST_TESTED_EDGES]


def edge_listings(edges: Figures) -> Iterator[Listing]:
    if edges.draws is None or len(tested := _tested_edges(edges)) < 2:
        return
    above = edges.exceeds(tested)
    rows = [
        [edges.labels[edge], number(edges.values[edge], 2), _interval(edges, edge, 2), str(over), str(under)]
        for edge, over, under in zip(tested[:_MOST_LISTED_EDGES], above.sum(axis=1), above.sum(axis=0), strict=False)
    ]
    note = f"The same test among the {len(tested):,} strongest edges: how many each lies above, and below."
    note += f" The first {len(rows)} are listed." * (len(rows) < len(tested)) + " --json names every pair that differs."
    header = ["edge", "weight", "95% interval", "above", "below"]
    yield Listing("Differences between edges", header, rows, "<>>>>", note, titled=False)


def _keys(nodes: Centralities) -> list[str]:
    return [name for name in TITLES if name in nodes.measures or name not in (*DIRECTED, *BRIDGES)]


def _node_columns(nodes: Centralities) -> Columns:
    labels = nodes.leading.labels
    unknown = [None] * len(labels)
    columns: dict[str, Any] = {
        name: nodes.measures[name].values if name in nodes.measures else unknown for name in _keys(nodes)
    }
    for name, figures in _tested(nodes).items():
        columns |= {f"{name}_ci_low": figures.low, f"{name}_ci_high": figures.high}
    return Columns(plain({"variable": labels, **columns}))


def _difference_columns(nodes: Centralities, edges: Figures) -> Columns | None:
    """Every two nodes or edges that differ; None without a bootstrap."""
    if edges.draws is None:
        return None
    columns: dict[str, list[str]] = {"measure": [], "higher": [], "lower": []}
    tests = [(name, figures, np.arange(len(figures.labels))) for name, figures in _tested(nodes).items()]
    for name, figures, items in [*tests, ("edges", edges, _tested_edges(edges))]:
        higher, lower = np.nonzero(figures.exceeds(items))
        columns["measure"] += [name] * len(higher)
        columns["higher"] += [figures.labels[item] for item in items[higher]]
        columns["lower"] += [figures.labels[item] for item in items[lower]]
    return Columns(columns)


def _coefficients(nodes: Centralities) -> dict[str, float | None] | None:
    if (stability := nodes.stability) is None:
        return None
    return {name: plain(stability[name].cs) if name in stability else None for name in _keys(nodes)}


def centrality_result(nodes: Centralities, edges: Figures, warnings: Sequence[LpsdslWarning]) -> Result:
    values = {
        "nodes": _node_columns(nodes),
        "stability": _coefficients(nodes),
        "differences": _difference_columns(nodes, edges),
        "notes": list(nodes.notes),
    }
    return Result([*centrality_listings(nodes), *edge_listings(edges)], values, warnings)
