"""The printed summary of a fit. Each of its parts has a file here, which also serves the report."""

from __future__ import annotations

from lpsdsl.fitting.record import FitRecord
from lpsdsl.outputs.classes import ClassReport
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.result import Result
from lpsdsl.outputs.summary.contacts import contact_listings
from lpsdsl.outputs.summary.facts import describe_model, summary_facts
from lpsdsl.outputs.summary.nodes import node_listings
from lpsdsl.outputs.summary.weights import weights_listing
from lpsdsl.outputs.text import Facts, wrapped
from lpsdsl.symbolic.structure import Structure

__all__ = ["describe_model", "fit_result", "summary", "summary_facts"]


class _Printed(str):
    """A notebook or a prompt shows the repr, which for a plain string is one line full of escapes."""

    def __repr__(self) -> str:
        return str(self)


def fit_result(structure: Structure, record: FitRecord, most: int = 300) -> Result:
    """Of more than `most` weights, only the largest are listed, or else the contacts. Its JSON is the saved fit."""
    listings = list(contact_listings(structure, record))
    if not listings or len(record.theta) <= most:
        listings.append(weights_listing(ParameterTable.of(structure, record), record, most))
    of_classes = ClassReport(structure, record, record.classes).listings() if record.classes else ()
    listings = [*of_classes, *listings, *node_listings(structure, record)]
    return Result([Facts(list(summary_facts(structure, record))), *listings], {}, record.warnings, len(listings) > 1)


def summary(structure: Structure, record: FitRecord, with_warnings: bool = True) -> str:
    sections = [fit_result(structure, record).text()]
    if with_warnings:
        sections += [wrapped(f"Warning {warning}", rest="  ") for warning in record.warnings]
    elif record.warnings:
        sections.append("Warnings: " + ", ".join(warning.code for warning in record.warnings))
    return _Printed("\n\n".join(sections))
