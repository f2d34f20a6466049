"""A comparison of fits as a result."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from lpsdsl.comparison.entries import Entry, FitComparison
from lpsdsl.errors import LpsdslWarning
from lpsdsl.fitting.classes import class_table
from lpsdsl.fitting.missing import amount
from lpsdsl.outputs.result import Columns, Result, whole_if_possible
from lpsdsl.outputs.text import Listing, number, with_error
from lpsdsl.symbolic.structure import Structure


def _row(entry: Entry) -> dict[str, Any]:
    record, goodness, test = entry.record, entry.record.goodness, entry.test
    classes = class_table(entry.kernels, record)
    return {
        "name": entry.name,
        "method": record.method,
        "df_model": goodness.df_model,
        "log_likelihood": entry.log_likelihood,
        "log_likelihood_se": None if entry.log_likelihood is None else float(entry.se),
        "aic": goodness.aic,
        "bic": goodness.bic,
        "against": test and test.against,
        "lr": test and test.statistic,
        "lr_df": test and test.df,
        "p_value": test and test.p_value,
        "replicates": test and test.replicates,
        "df_resid": goodness.df_resid,
        "deviance": goodness.deviance,
        "entropy": classes and classes.separation and classes.separation.entropy,
        "smallest_share": classes and float(classes.shares.estimate.min()),
        "starts": record.starts,
        "reached": record.reached,
    }


def _cells(row: dict[str, Any]) -> dict[str, str]:
    total, se = row["log_likelihood"], row["log_likelihood_se"]
    return {
        "fit": row["name"],
        "method": row["method"],
        "weights": f"{row['df_model']:,}",
        "log-likelihood": "unknown" if total is None else with_error(total, se, 1 if se else 3),
        "df": "" if row["df_resid"] is None else f"{row['df_resid']:,}",
        "deviance": number(row["deviance"] and round(row["deviance"], 3), 3),
        "AIC": number(row["aic"], 2),
        "BIC": number(row["bic"], 2),
        "entropy": number(row["entropy"], 3),
        "smallest": number(row["smallest_share"], 3),
        "best": f"{row['reached']}/{row['starts']}" if row["reached"] and row["starts"] > 1 else "",
    }


def _is_tabular(structure: Structure) -> bool:
    return structure.hidden_lag is None and all(variable.domain.kind != "real" for variable in structure.variables)


def _legend(entries: Sequence[Entry], rows: list[dict[str, Any]], cells: list[dict[str, str]]) -> Iterable[str]:
    if all(row["bic"] is not None for row in rows):
        aic, bic = (min(rows, key=lambda row: row[key])["name"] for key in ("aic", "bic"))
        yield f"AIC is lowest for {aic}, and BIC for {bic}."
    if any(entry.walked for entry in entries):
        yield "Each ± is the Monte Carlo error that matters for a difference; the fits share a further one."
    elif any(row["log_likelihood_se"] for row in rows):
        yield "Each ± is a Monte Carlo error."
    if entries[0].record.rows_incomplete and any(_is_tabular(entry.kernels.structure) for entry in entries):
        yield "Incomplete rows form no table, so there is no deviance; a fit with `--missing drop` has one."
    if any(row["smallest"] for row in cells):
        yield "`smallest` is the share of the smallest class."
    if any(row["best"] for row in cells):
        yield "`best` counts the starts that reached the best value."


def comparison_result(comparison: FitComparison, warnings: Sequence[LpsdslWarning]) -> Result:
    entries = comparison.entries
    rows = [_row(entry) for entry in entries]
    cells = [_cells(row) for row in rows]
    n, legend, align = entries[0].record.n, " ".join(_legend(entries, rows, cells)), "<<" + ">" * (len(cells[0]) - 2)
    title = f"{len(entries)} fits of the same {amount(n)} rows"
    listings = [Listing(title, list(cells[0]), [list(row.values()) for row in cells], align, legend)]
    tests = [
        (test.against, entry.name, number(round(test.statistic, 3), 3), f"{test.df:,}", _p_value(test.p_value))
        for entry in entries
        if (test := entry.test)
    ]
    if tests:
        title = "Bootstrap likelihood-ratio tests" if comparison.replicates else "Likelihood-ratio tests"
        header = ("smaller", "larger", "2 × gain" if comparison.replicates else "χ²", "df", "p")
        listings.append(Listing(title, header, tests, "<<>>>"))
    fits = Columns({key: [row[key] for row in rows] for key in rows[0]})
    values = {"n": whole_if_possible(n), "fits": fits, "bootstrap": comparison.replicates, "notes": comparison.notes}
    return Result([*listings, "\n".join(comparison.notes)], values, warnings)


def _p_value(p: float | None) -> str:
    if p is None:
        return "none"
    return "<1e-300" if p < 1e-300 else f"{p:.4f}" if p >= 1e-4 else f"{p:.1e}"
