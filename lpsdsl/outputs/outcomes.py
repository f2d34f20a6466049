"""The classes' outcomes, as values and as a table."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import NormalDist

from lpsdsl.fitting.missing import amount
from lpsdsl.fitting.outcomes import Outcome
from lpsdsl.inference.tails import normal_alpha
from lpsdsl.outputs.result import Columns
from lpsdsl.outputs.text import Listing, number, p_clause


def outcome_columns(outcomes: Sequence[Outcome], classes: Sequence[str]) -> Columns:
    keys = "variable", "level", "class", "estimate", "se", "ci_low", "ci_high"
    rows = [
        (each.variable, level, name, mean, se, mean - reach * se, mean + reach * se)
        for each in outcomes
        for reach in [-NormalDist().inv_cdf(normal_alpha(0.05, each.df or None) / 2)]
        for level, means, errors in zip(each.levels, each.estimate.tolist(), each.se.tolist(), strict=True)
        for name, mean, se in zip(classes, means, errors, strict=True)
    ]
    return Columns({key: [row[k] for row in rows] for k, key in enumerate(keys)})


def outcome_listings(outcomes: Sequence[Outcome], label: str, classes: Sequence[str]) -> list[Listing]:
    """`label` is the hidden variable's, and `classes` its states in their order."""
    listings = []
    for each in outcomes:
        _, *columns = outcome_columns([each], classes).values()
        rows = [[level or "", name, *map(number, figures)] for level, name, *figures in zip(*columns, strict=True)]
        kind = "mean" if each.levels == (None,) else "share"
        test = "cannot be tested" if each.p is None else f"has {p_clause(each.p)}"
        note = f"From {amount(each.rows)} rows, corrected for misclassification. That the classes agree {test}."
        if kind == "share" and not ((each.estimate >= 0) & (each.estimate <= 1)).all():
            note += " The correction can put a share that is near 0 or 1 beyond it."
        header = ["level", label, kind, "std err", "[2.5%", "97.5%]"]
        listings.append(Listing(f"Outcome: {each.variable}", header, rows, "<<>>>>", note))
    return listings
