"""The table of weights, for the summary, the report and notebooks."""

from __future__ import annotations

import math

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.errors import counted
from lpsdsl.fitting.record import ESTIMATED, STATUSES, ZEROED, FitRecord
from lpsdsl.inference.tails import two_sided_tail
from lpsdsl.outputs.parameters import ParameterTable, in_listed_order
from lpsdsl.outputs.text import Listing, bounds, number, p_value

# A zeroed weight that this share of the replicates keep is listed all the same.
_OFTEN = 0.25


def weights_listing(parameters: ParameterTable, record: FitRecord, most: int = 300, of_each_term: int = 20) -> Listing:
    """Of more than `most` weights, the largest of each term."""
    weights, notes = _shown(parameters, most, of_each_term)
    ratio = "t" if record.survey else "z"
    header = ["weight", "estimate", "std err", ratio, f"P>|{ratio}|", "[2.5%", "97.5%]", "chosen", "status"]
    rows = [_row(parameters, weight, record) for weight in weights]
    return Listing("Weights", header, rows, "<>>>>>>><", " ".join(notes))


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
