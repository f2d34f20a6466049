"""The contrast of groups, as text and as a document."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from lpsdsl.errors import LpsdslWarning, counted
from lpsdsl.fitting.missing import rows_counted
from lpsdsl.networks.contrast import Contrast, Test
from lpsdsl.outputs.saved.writing import plain, warning_entries
from lpsdsl.outputs.text import Listing, facts, number, wrapped
from lpsdsl.version import __version__

_MOST_EDGES = 15


@dataclass(frozen=True, eq=False)
class ContrastReport:
    """`sizes` counts each group's rows, of which `incomplete` in all have missing cells.

    `fits` says how the networks were fitted, and `prior` what that added to the model.
    """

    by: str
    sizes: dict[str, int]
    incomplete: float
    edges: list[tuple[str, str]]
    fits: str
    prior: str
    found: Contrast
    warnings: tuple[LpsdslWarning, ...]


def edge_columns(report: ContrastReport) -> dict[str, list[Any]]:
    found, (first, second) = report.found, zip(*report.edges, strict=True)
    weights = {f"weight_{k}": edges for k, edges in enumerate(found.weights, 1)} | {"difference": found.differences}
    return plain({"from": first, "to": second, **weights, "p": found.p, "p_holm": found.p_holm, "p_max": found.p_max})


def notes(report: ContrastReport) -> list[str]:
    drawn = (
        f"In {rows_counted(report.incomplete)}, missing cells were drawn from a fit in which the groups share their "
        "edges. That keeps the p-values valid, and makes the differences shown somewhat too small."
    )
    several = "A difference is that between the two groups that are furthest apart."
    return [drawn] * bool(report.incomplete) + [several] * (len(report.sizes) > 2)


def methods_paragraph(report: ContrastReport) -> str:
    """A draft for a paper."""
    found, (*sizes, last) = report.found, (f"{rows:,}" for rows in report.sizes.values())
    how = (
        f"The rows were dealt out to the groups at random {found.permutations:,} times, in such a way that each "
        "group kept how common each answer is, and the networks were estimated again each time."
    )
    if found.df is not None:
        how = (
            f"The p-values are from {found.permutations:,} bootstrap replicates of the survey's design (Rao and Wu, "
            f"1988; {found.df:,} degrees of freedom), centred on the hypothesis."
        )
    how += " Missing answers were imputed once under the hypothesis." * bool(report.incomplete)
    return (
        f"We tested whether the groups ({', '.join(sizes)} and {last} rows) share their edges, whatever their "
        f"thresholds, with lpsdsl {__version__}. {how} The statistics were those of van Borkulo et al. (2023): the "
        "largest absolute difference of an edge, and the difference in global strength, which is the sum of the "
        "absolute edge weights."
    ) + f" The {len(found.failed):,} permutations whose fits failed were counted as extreme." * bool(found.failed)


def contrast_document(report: ContrastReport) -> dict[str, Any]:
    found, edges = report.found, edge_columns(report)
    return {
        "by": report.by,
        "groups": list(report.sizes),
        "rows": list(report.sizes.values()),
        "fits": report.fits,
        "strengths": plain(found.strengths),
        "max_difference": plain(found.max_difference),
        "strength_difference": plain(found.strength_difference),
        "edges": [dict(zip(edges, row, strict=True)) for row in zip(*edges.values(), strict=True)],
        "permutations": found.permutations,
        "failed": len(found.failed),
        "failures": [{"seed": found.seed_of(i), "cause": cause} for i, cause in found.failed.items()],
        "notes": notes(report),
        "methods": methods_paragraph(report),
        "warnings": warning_entries(report.warnings),
    }


def _p(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else f"{p:.1e}"


def _test(test: Test, where: str = "") -> str:
    return f"{number(test.value)}{where}, p = {_p(test.p)}"


def contrast_text(report: ContrastReport) -> str:
    found, names = report.found, [f"{report.by} = {name}" for name in report.sizes]
    sizes, largest = np.abs(found.differences), " – ".join(report.edges[int(np.abs(found.differences).argmax())])
    failed = f"{len(found.failed):,} FAILED" if found.failed else "none failed"
    groups = zip(names, report.sizes.values(), found.strengths, strict=True)
    listed = [(name, f"{rows_counted(rows)}, global strength {number(strength)}") for name, rows, strength in groups]
    listed += [
        ("Networks", report.fits),
        ("Permutations" if found.df is None else "Replicates of the design", f"{found.permutations:,}; {failed}"),
        ("Largest edge difference", _test(found.max_difference, f" ({largest})" if sizes.any() else "")),
        ("Strength difference", _test(found.strength_difference)),
    ]
    ranked = [edge for edge in np.lexsort((-sizes, found.p)).tolist() if sizes[edge] > 0]
    shown = ranked[: max(_MOST_EDGES, int((np.minimum(found.p_holm, found.p_max) <= 0.05).sum()))]
    rows = [
        [
            " – ".join(report.edges[edge]),
            *(number(value) for value in (*found.weights[:, edge], found.differences[edge])),
            *(_p(p[edge]) for p in (found.p, found.p_holm, found.p_max)),
        ]
        for edge in shown
    ]
    note = (
        f"Of {counted(len(sizes), 'edge')}, the {len(shown)} with the lowest p are listed; --json gives all. `p` is "
        "not corrected for their number. `Holm` is, and so is `max`, which sets a difference against the largest of "
        "each permutation."
    )
    if (needed := 20 * len(sizes)) > found.permutations + 1:
        note += f" `Holm` can reach 0.05 only with {needed:,} permutations or more."
    listing = Listing(
        "Edges", ["edge", *names, "difference", "p", "Holm", "max"], rows, "<" + ">" * (len(names) + 4), note
    )
    paragraphs = map(wrapped, [*notes(report), f"For a paper: {methods_paragraph(report)}"])
    return "\n\n".join([facts(listed), str(listing) if rows else "No edge differs at all.", *paragraphs])
