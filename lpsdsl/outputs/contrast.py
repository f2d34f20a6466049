"""The contrast of groups as a result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from lpsdsl.errors import LpsdslWarning, counted
from lpsdsl.fitting.missing import rows_counted
from lpsdsl.networks.contrast import Contrast, Test
from lpsdsl.outputs.result import Columns, Result
from lpsdsl.outputs.text import Facts, Listing, number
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
    tests: Contrast
    warnings: tuple[LpsdslWarning, ...]


def _notes(report: ContrastReport) -> list[str]:
    drawn = (
        f"In {rows_counted(report.incomplete)}, missing cells were drawn from a fit in which the groups share their "
        "edges. That keeps the p-values valid, and makes the differences shown somewhat too small."
    )
    several = "A difference is that between the two groups that are furthest apart."
    return [drawn] * bool(report.incomplete) + [several] * (len(report.sizes) > 2)


def _methods(report: ContrastReport) -> str:
    """A draft for a paper."""
    tests, (*sizes, last) = report.tests, (f"{rows:,}" for rows in report.sizes.values())
    how = (
        f"The rows were dealt out to the groups at random {tests.permutations:,} times, in such a way that each "
        "group kept how common each answer is, and the networks were estimated again each time."
    )
    if tests.df is not None:
        how = (
            f"The p-values are from {tests.permutations:,} bootstrap replicates of the survey's design (Rao and Wu, "
            f"1988; {tests.df:,} degrees of freedom), centred on the hypothesis."
        )
    how += " Missing answers were imputed once under the hypothesis." * bool(report.incomplete)
    return (
        f"We tested whether the groups ({', '.join(sizes)} and {last} rows) share their edges, whatever their "
        f"thresholds, with lpsdsl {__version__}. {how} The statistics were those of van Borkulo et al. (2023): the "
        "largest absolute difference of an edge, and the difference in global strength, which is the sum of the "
        "absolute edge weights."
    ) + f" The {len(tests.failed):,} permutations whose fits failed were counted as extreme." * bool(tests.failed)


def _values(report: ContrastReport) -> dict[str, Any]:
    tests, (first, second) = report.tests, zip(*report.edges, strict=True)
    edges = Columns({"from": first, "to": second} | {f"weight_{k}": w for k, w in enumerate(tests.weights, 1)})
    edges.update(difference=tests.differences, p=tests.p, p_holm=tests.p_holm, p_max=tests.p_max)
    return {
        "by": report.by,
        "groups": list(report.sizes),
        "rows": list(report.sizes.values()),
        "fits": report.fits,
        "strengths": tests.strengths.tolist(),
        "max_difference": tests.max_difference,
        "strength_difference": tests.strength_difference,
        "edges": edges,
        "permutations": tests.permutations,
        "failed": len(tests.failed),
        "failures": [{"seed": tests.seed_of(i), "cause": cause} for i, cause in tests.failed.items()],
        "notes": _notes(report),
        "methods": _methods(report),
    }


def _p(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else f"{p:.1e}"


def _test(test: Test, where: str = "") -> str:
    return f"{number(test.value)}{where}, p = {_p(test.p)}"


def contrast_result(report: ContrastReport) -> Result:
    tests, names = report.tests, [f"{report.by} = {name}" for name in report.sizes]
    sizes, largest = np.abs(tests.differences), " – ".join(report.edges[int(np.abs(tests.differences).argmax())])
    failed = f"{len(tests.failed):,} FAILED" if tests.failed else "none failed"
    groups = zip(names, report.sizes.values(), tests.strengths, strict=True)
    listed = [(name, f"{rows_counted(rows)}, global strength {number(strength)}") for name, rows, strength in groups]
    listed += [
        ("Networks", report.fits),
        ("Permutations" if tests.df is None else "Replicates of the design", f"{tests.permutations:,}; {failed}"),
        ("Largest edge difference", _test(tests.max_difference, f" ({largest})" if sizes.any() else "")),
        ("Strength difference", _test(tests.strength_difference)),
    ]
    ranked = [edge for edge in np.lexsort((-sizes, tests.p)).tolist() if sizes[edge] > 0]
    shown = ranked[: max(_MOST_EDGES, int((np.minimum(tests.p_holm, tests.p_max) <= 0.05).sum()))]
    rows = [
        [
            " – ".join(report.edges[edge]),
            *(number(value) for value in (*tests.weights[:, edge], tests.differences[edge])),
            *(_p(p[edge]) for p in (tests.p, tests.p_holm, tests.p_max)),
        ]
        for edge in shown
    ]
    note = (
        f"Of {counted(len(sizes), 'edge')}, the {len(shown)} with the lowest p are listed; --json gives all. `p` is "
        "not corrected for their number. `Holm` is, and so is `max`, which sets a difference against the largest of "
        "each permutation."
    )
    if (needed := 20 * len(sizes)) > tests.permutations + 1:
        note += f" `Holm` can reach 0.05 only with {needed:,} permutations or more."
    header = ["edge", *names, "difference", "p", "Holm", "max"]
    listing = Listing("Edges", header, rows, "<" + ">" * (len(header) - 1), note, titled=False)
    parts = Facts(listed), listing if rows else "No edge differs at all.", *_notes(report)
    return Result([*parts, f"For a paper: {_methods(report)}"], _values(report), report.warnings)
