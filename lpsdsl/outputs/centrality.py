"""Centralities, their intervals, difference tests and stability, as tables and as a document."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.networks.centrality import TITLES, Centralities
from lpsdsl.networks.figures import Figures
from lpsdsl.outputs.saved.writing import plain
from lpsdsl.outputs.text import Listing, number

# The tests of every two edges grow with the square of their number.
MOST_TESTED_EDGES = 300
_MOST_LISTED_EDGES = 20
_DIGITS = {"strength": 2, "expected_influence": 2, "closeness": 4, "betweenness": 1, "predictability": 2}


def _tested(found: Centralities) -> dict[str, Figures]:
    return {name: figures for name, figures in found.measures.items() if figures.draws is not None}


def _interval(figures: Figures, item: int, digits: int) -> str:
    assert figures.low is not None and figures.high is not None
    ends = np.array([figures.low[item], figures.high[item]])
    # Beside a bound that the decimals can show, one near 0 needs no exponent.
    low, high = (number(end, digits) for end in (ends.round(digits) if (abs(ends) >= 10.0**-digits).any() else ends))
    return f"[{low or '-inf'}, {high or 'inf'}]" if (low or high) and math.isfinite(figures.values[item]) else ""


def _strongest(figures: Figures) -> Ints:
    return np.argsort(-np.abs(figures.values), kind="stable")


def centrality_listings(found: Centralities) -> list[Listing]:
    """The strongest nodes first."""
    labels, ranked = found.measures["strength"].labels, _strongest(found.measures["strength"]).tolist()

    def by_node(title: str, columns: dict[str, list[str]], note: str) -> Listing:
        rows = [[labels[node], *(column[node] for column in columns.values())] for node in ranked]
        return Listing(title, ["node", *map(TITLES.__getitem__, columns)], rows, "<" + ">" * len(columns), note)

    values = {name: [number(v, _DIGITS[name]) for v in own.values] for name, own in found.measures.items()}
    listings = [by_node("Centrality", values, " ".join(found.notes))]
    if tested := _tested(found):
        bounds = {name: [_interval(own, i, _DIGITS[name]) for i in range(len(labels))] for name, own in tested.items()}
        note = "95% bootstrap intervals. Those of closeness and betweenness only show how far the replicates range."
        listings.append(by_node("Intervals of the centralities", bounds, note))
        counts = {name: [str(count) for count in own.exceeds().sum(axis=1)] for name, own in tested.items()}
        note = (
            "Difference tests: the number of other nodes that each exceeds, in that the 95% bootstrap interval of "
            "their difference lies above 0. They are not corrected for their number."
        )
        listings.append(by_node("Differences between nodes", counts, note))
    if found.stability:
        rows = [[TITLES[name], number(own.cs, 2), _verdict(own.cs)] for name, own in found.stability.items()]
        note = (
            "The CS coefficient is the largest share of the rows that can be dropped while 95% of the refits still "
            "correlate above 0.7 with the full result. It should be at least 0.25, and better 0.5; 0.75 is the most."
        )
        listings.append(Listing("Stability", ["measure", "CS", "order of the nodes"], rows, "<><", note))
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
    note += f" The first {len(rows)} are listed." * (len(rows) < len(tested))
    header = ["edge", "weight", "95% interval", "above", "below"]
    yield Listing("Differences between edges", header, rows, "<>>>>", f"{note} --json names every pair that differs.")


def node_columns(found: Centralities) -> dict[str, list[Any]]:
    labels = found.measures["strength"].labels
    unknown = [None] * len(labels)
    columns: dict[str, Any] = {
        name: found.measures[name].values if name in found.measures else unknown for name in TITLES
    }
    for name, figures in _tested(found).items():
        columns |= {f"{name}_ci_low": figures.low, f"{name}_ci_high": figures.high}
    return plain({"variable": labels, **columns})


def difference_columns(found: Centralities, edges: Figures) -> dict[str, list[str]] | None:
    """Every two nodes or edges that differ; None without a bootstrap."""
    if edges.draws is None:
        return None
    columns: dict[str, list[str]] = {"measure": [], "higher": [], "lower": []}
    tests = [(name, own, np.arange(len(own.labels))) for name, own in _tested(found).items()]
    for name, figures, items in [*tests, ("edges", edges, _tested_edges(edges))]:
        higher, lower = np.nonzero(figures.exceeds(items))
        columns["measure"] += [name] * len(higher)
        columns["higher"] += [figures.labels[item] for item in items[higher]]
        columns["lower"] += [figures.labels[item] for item in items[lower]]
    return columns


def coefficients(found: Centralities) -> dict[str, float | None] | None:
    if (stability := found.stability) is None:
        return None
    return {name: plain(stability[name].cs) if name in stability else None for name in TITLES}


def centrality_document(found: Centralities, edges: Figures) -> dict[str, Any]:
    def records(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    differences = difference_columns(found, edges)
    return {
        "nodes": records(node_columns(found)),
        "stability": coefficients(found),
        "differences": differences and records(differences),
        "notes": list(found.notes),
    }


def centrality_text(found: Centralities, edges: Figures) -> str:
    return "\n\n".join(map(str, [*centrality_listings(found), *edge_listings(edges)]))
