"""The strongest contacts of a model of an alignment, for the summary and the report."""

from __future__ import annotations

from collections.abc import Iterator

from lpsdsl.fitting.record import FitRecord
from lpsdsl.inference.contacts import APART, contacts, has_contacts
from lpsdsl.outputs.text import Listing, number
from lpsdsl.symbolic.structure import Structure

_LISTED = 20


def contact_listings(structure: Structure, record: FitRecord) -> Iterator[Listing]:
    if not (structure.variables[0].site and has_contacts(structure)):
        return
    contact_map = contacts(structure, record.theta)
    # A very short alignment has no distant pairs.
    apart = APART if len(contact_map.strongest(1)[0]) else 1
    sites = [
        f"{letter}{place}" for letter, place in zip(contact_map.letters, contact_map.numbers.tolist(), strict=True)
    ]
    pairs = zip(*contact_map.strongest(_LISTED, apart), strict=True)
    rows = [[sites[i], sites[j], number(contact_map.scores[i, j])] for i, j in pairs]
    note = (
        f"These are the strongest couplings{f' of sites {apart} or more apart' * (apart > 1)}. A score is the norm of "
        "a pair's weights, less its average product. `lpsdsl export FIT --to contacts` gives every pair, and "
        "`--to csv` every weight."
    )
    yield Listing("Contacts", ["site", "site", "score"], rows, "<<>", note)
