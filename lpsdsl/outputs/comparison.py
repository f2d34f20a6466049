"""A comparison of fits as columns and as text."""

from __future__ import annotations

from typing import Any

from lpsdsl.fitting.comparison import Comparison
from lpsdsl.fitting.missing import amount
from lpsdsl.outputs.answers import with_error
from lpsdsl.outputs.text import number, table, wrapped


def comparison_columns(comparison: Comparison) -> dict[str, list[Any]]:
    entries = comparison.entries
    return {
        "name": [entry.name for entry in entries],
        "method": [entry.record.method for entry in entries],
        "df_model": [entry.record.goodness.df_model for entry in entries],
        "log_likelihood": [entry.log_likelihood for entry in entries],
        "log_likelihood_se": [None if entry.log_likelihood is None else entry.se for entry in entries],
        "aic": [entry.record.goodness.aic for entry in entries],
        "bic": [entry.record.goodness.bic for entry in entries],
        "against": [entry.test and entry.test.against for entry in entries],
        "lr": [entry.test and entry.test.statistic for entry in entries],
        "lr_df": [entry.test and entry.test.df for entry in entries],
        "p_value": [entry.test and entry.test.p_value for entry in entries],
    }


def comparison_text(comparison: Comparison) -> str:
    entries = comparison.entries
    fits = [
        (
            entry.name,
            entry.record.method,
            f"{entry.record.goodness.df_model:,}",
            "unknown"
            if entry.log_likelihood is None
            else with_error(entry.log_likelihood, entry.se, 1 if entry.se else 3),
            number(entry.record.goodness.aic, 2),
            number(entry.record.goodness.bic, 2),
        )
        for entry in entries
    ]
    sections = [
        f"{len(entries)} fits of the same {amount(entries[0].record.n)} rows",
        table(("fit", "method", "weights", "log-likelihood", "AIC", "BIC"), fits, "<<>>>>"),
    ]
    tests = [
        (test.against, entry.name, number(test.statistic, 3), f"{test.df:,}", _p_value(test.p_value))
        for entry in entries
        if (test := entry.test)
    ]
    if tests:
        sections += ["Likelihood-ratio tests", table(("smaller", "larger", "χ²", "df", "p"), tests, "<<>>>")]
    if comparison.notes:
        sections.append("\n".join(map(wrapped, comparison.notes)))
    return "\n\n".join(sections)


def _p_value(p: float) -> str:
    return "<1e-300" if p < 1e-300 else f"{p:.4f}" if p >= 1e-4 else f"{p:.1e}"
