"""The printed summary of a fit. Each of its parts has a file here, which also serves the report."""

from __future__ import annotations

from lpsdsl.fitting.record import FitRecord
from lpsdsl.outputs.classes import class_listings
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.summary.contacts import contact_listings
from lpsdsl.outputs.summary.facts import describe_model, summary_facts
from lpsdsl.outputs.summary.nodes import node_listings
from lpsdsl.outputs.summary.weights import weights_listing
from lpsdsl.outputs.text import Listing, wrapped
from lpsdsl.outputs.text import facts as labelled
from lpsdsl.symbolic.structure import Structure

__all__ = ["describe_model", "summary", "summary_facts", "summary_listings"]


class _Printed(str):
    """A notebook or a prompt shows the repr, which for a plain string is one line full of escapes."""

    def __repr__(self) -> str:
        return str(self)


def summary_listings(structure: Structure, record: FitRecord, most: int = 300) -> list[Listing]:
    """The tables, in their order. Of more than `most` weights, only the largest are listed, or else the contacts."""
    listings = list(contact_listings(structure, record))
    if not listings or len(record.theta) <= most:
        listings.append(weights_listing(ParameterTable.of(structure, record), record, most))
    return [*class_listings(structure, record), *listings, *node_listings(structure, record)]


def summary(structure: Structure, record: FitRecord, with_warnings: bool = True) -> str:
    listings = summary_listings(structure, record)
    titled = (f"{one.title}\n\n{one}" if len(listings) > 1 else str(one) for one in listings)
    sections = [labelled(summary_facts(structure, record)), *titled]
    if with_warnings:
        sections += [wrapped(f"Warning {warning}", rest="  ") for warning in record.warnings]
    elif record.warnings:
        sections.append("Warnings: " + ", ".join(warning.code for warning in record.warnings))
    return _Printed("\n\n".join(sections))
