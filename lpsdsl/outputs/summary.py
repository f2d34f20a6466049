"""A fit as a result: its summary, whose tables also serve the report, and the saved fit as its JSON."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import counted, some_of
from lpsdsl.fitting.record import ESTIMATED, STATUSES, ZEROED, Bootstrap, FitRecord
from lpsdsl.inference.contacts import APART, contacts, has_contacts
from lpsdsl.inference.tails import two_sided_tail
from lpsdsl.networks.centrality import centralities
from lpsdsl.networks.graph import Graph
from lpsdsl.outputs.centrality import centrality_listings
from lpsdsl.outputs.classes import ClassReport
from lpsdsl.outputs.facts import summary_facts
from lpsdsl.outputs.parameters import ParameterTable, in_listed_order
from lpsdsl.outputs.result import Result
from lpsdsl.outputs.saved.layout import ModelEntry
from lpsdsl.outputs.saved.writing import to_document
from lpsdsl.outputs.text import Facts, Listing, Part, bounds, number, p_value, wrapped
from lpsdsl.symbolic.network import Network
from lpsdsl.symbolic.structure import Structure

# A zeroed weight that this share of the replicates keep is listed all the same.
_OFTEN = 0.25
_MOST_CONTACTS = 20
_MOST_NODES, _OF_MANY = 100, 20


class _Printed(str):
    """A notebook or a prompt shows the repr, which for a plain string is one line full of escapes."""

    def __repr__(self) -> str:
        return str(self)


class FitResult(Result):
    def __init__(self, model: ModelEntry, structure: Structure, record: FitRecord, most: int) -> None:
        super().__init__(_summary_parts(structure, record, most), warnings=record.warnings)
        self._model, self._structure, self._record = model, structure, record

    def document(self) -> dict[str, Any]:
        return to_document(self._model, self._structure, self._record)

    def text(self) -> str:
        """The warnings go to another stream, so a summary that is redirected keeps their codes."""
        codes = ", ".join(warning.code for warning in self.warnings)
        return super().text() + f"\n\nWarnings: {codes}" * bool(codes)

    def text_with_warnings(self) -> str:
        warnings = (wrapped(f"Warning {warning}", rest="  ") for warning in self.warnings)
        return _Printed("\n\n".join([super().text(), *warnings]))


def _summary_parts(structure: Structure, record: FitRecord, most: int) -> Iterator[Part]:
    """Of more than `most` weights, only the largest are listed, or else the contacts. A lone table needs no title."""
    listings = list(contact_listings(structure, record))
    if not listings or len(record.theta) <= most:
        listings.append(weights_listing(ParameterTable.of(structure, record), record, most))
    of_classes = ClassReport(structure, record, record.classes).listings() if record.classes else ()
    listings = [*of_classes, *listings, *_node_listings(structure, record)]
    yield Facts(list(summary_facts(structure, record)))
    yield from (replace(listing, titled=len(listings) > 1) for listing in listings)


def weights_listing(parameters: ParameterTable, record: FitRecord, most: int, of_each_term: int = 20) -> Listing:
    """Of more than `most` weights, the largest of each term."""
    weights, notes = _shown(parameters, most, of_each_term)
    ratio = "t" if record.survey else "z"
    header = ["weight", "estimate", "std err", ratio, f"P>|{ratio}|", "[2.5%", "97.5%]", "chosen", "status"]
    rows = [_row(parameters, weight, record) for weight in weights]
    return Listing("Weights", header, rows, "<>>>>>>><", " ".join(notes), titled=False)


def _shown(parameters: ParameterTable, most: int, of_each_term: int) -> tuple[Ints, list[str]]:
    """The weights to list, and a note on each kind that is left out."""
    listed, notes = parameters.status != ZEROED, []
    rarely = ""
    if parameters.inclusion is not None:
        listed |= parameters.inclusion >= _OFTEN
        if not np.isnan(parameters.inclusion[~listed]).any():
            rarely = f", each chosen in under {_OFTEN:.0%} of the replicates"
    if zeroed := int((~listed).sum()):
        notes.append(f"{counted(zeroed, 'zeroed weight')} not listed{rarely}.")
    if listed.sum() > most:
        for family in parameters.structure.families:
            members = family.start + np.flatnonzero(listed[family.start : family.stop])
            if len(members) > of_each_term:
                listed[members[np.argsort(-np.abs(parameters.estimate[members]), kind="stable")[of_each_term:]]] = False
                notes.append(f"Of {len(members):,} weights of {family.name}, the {of_each_term} largest are listed.")
        notes.append("--json and `lpsdsl export --to csv` give them all.")
    return in_listed_order(parameters.structure, np.flatnonzero(listed)), notes


def _share(value: float) -> str:
    """100% only if always, and 0% only if never."""
    return "" if math.isnan(value) else f"{min(max(value, 0.01), 0.99) if 0 < value < 1 else value:.0%}"


def _row(parameters: ParameterTable, weight: int, record: FitRecord) -> list[str]:
    estimate, se, status = parameters.estimate[weight], parameters.se[weight], parameters.status[weight]
    # A bootstrap's draws need not be normal, so their standard error gives no test.
    tested = record.bootstrap is None and se > 0
    return [
        parameters.structure.weight_name(weight),
        number(estimate),
        number(se),
        f"{estimate / se:.2f}" if tested else "",
        p_value(two_sided_tail(estimate / se, record.design_df)) if tested else "",
        *bounds(parameters.ci_low[weight], parameters.ci_high[weight]),
        "" if parameters.inclusion is None else _share(parameters.inclusion[weight]),
        "" if status == ESTIMATED else STATUSES[status],
    ]


def contact_listings(structure: Structure, record: FitRecord) -> Iterator[Listing]:
    if not (structure.variables[0].site and has_contacts(structure)):
        return
    contact_map = contacts(structure, record.theta)
    # A very short alignment has no distant pairs.
    apart = APART if len(contact_map.strongest(1)[0]) else 1
    sites = [
        f"{letter}{place}" for letter, place in zip(contact_map.letters, contact_map.numbers.tolist(), strict=True)
    ]
    pairs = zip(*contact_map.strongest(_MOST_CONTACTS, apart), strict=True)
    rows = [[sites[i], sites[j], number(contact_map.scores[i, j])] for i, j in pairs]
    note = (
        f"These are the strongest couplings{f' of sites {apart} or more apart' * (apart > 1)}. A score is the norm of "
        "a pair's weights, less its average product. `lpsdsl export FIT --to contacts` gives every pair, and "
        "`--to csv` every weight."
    )
    yield Listing("Contacts", ["site", "site", "score"], rows, "<<>", note)


def _node_listings(structure: Structure, record: FitRecord) -> Iterator[Listing]:
    """For a fit with replicates or subsamples: its centralities if it is one network, and otherwise its strengths."""
    if not (record.bootstrap or record.stability):
        return
    if not Graph(structure).obstacle and (record.stability or len(structure.variables) <= _MOST_NODES):
        yield from centrality_listings(centralities(Kernels(structure), record))
    else:
        yield from _strengths(structure, record.bootstrap)


def _strengths(structure: Structure, bootstrap: Bootstrap | None) -> Iterator[Listing]:
    """The strongest nodes first."""
    if bootstrap is None or np.isnan(bootstrap.strength).all():
        return
    known = np.flatnonzero(~np.isnan(bootstrap.strength))
    ranked = known[np.argsort(-bootstrap.strength[known], kind="stable")]
    shown = ranked if len(ranked) <= _MOST_NODES else ranked[:_OF_MANY]
    rows = [
        [
            structure.variables[v].label,
            number(bootstrap.strength[v]),
            *bounds(bootstrap.strength_low[v], bootstrap.strength_high[v]),
        ]
        for v in shown
    ]
    note = "A node's strength is the sum of the absolute weights of its edges."
    if len(shown) < len(ranked):
        note += f" Of {len(ranked):,} nodes, the {len(shown)} strongest are listed."
    roles = {variable.role for variable in structure.variables}
    if "given" in roles:
        note += " Edges to given variables are left out."
    if lacking := [structure.variables[v].label for v in np.setdiff1d(Network(structure).coupled, known)]:
        cause = ", or depends on hidden labels," if "hidden" in roles else ""
        note += f" It has no finite value{cause} for {some_of(lacking)}."
    yield Listing("Node strength", ["node", "strength", "[2.5%", "97.5%]"], rows, "<>>>", note)
