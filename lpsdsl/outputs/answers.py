"""Scores, queries and samples as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lpsdsl.errors import LpsdslWarning, counted
from lpsdsl.fitting.derived import Probabilities
from lpsdsl.fitting.missing import amount
from lpsdsl.fitting.scoring import Score
from lpsdsl.inference.queries import ProbabilityTable
from lpsdsl.inference.sampling import Sampler
from lpsdsl.outputs.saved import plain, warning_entries
from lpsdsl.outputs.text import facts, number, table, wrapped
from lpsdsl.schema import Variable


def records(columns: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, map(plain, row), strict=True)) for row in zip(*columns.values(), strict=True)]


def with_error(value: float, se: float, digits: int = 4) -> str:
    return number(value, digits) + (f" ± {number(se, digits)}" if se else "")


def _count(rows: float) -> float:
    return int(rows) if rows % 1 == 0 else rows


def score_document(score: Score) -> dict[str, Any]:
    found, bounds = score.likelihood, {}
    if score.bounds:
        (low, high), (low_se, high_se) = score.bounds.values.tolist(), score.bounds.se.tolist()
        bounds = {"log_z_bounds": {"low": low, "low_se": low_se, "high": high, "high_se": high_se}}
    return {
        "n": _count(score.n),
        "mean_log_likelihood": plain(found.mean),
        "mean_log_likelihood_se": plain(found.se),
        "mean_pseudo_log_likelihood": plain(score.pseudo),
        "log_z": plain(found.log_z),
        "log_z_se": plain(found.log_z_se),
        **bounds,
        "exact": found.se == 0,
        "rows_incomplete": _count(score.n - score.complete),
        "rows_dropped": _count(score.rows_dropped),
        "warnings": warning_entries(found.warnings),
    }


def score_text(score: Score, conditional: bool) -> str:
    found, rows = score.likelihood, amount(score.n)
    pseudo = "none: no row is complete" if score.pseudo is None else f"{number(score.pseudo)} per row"
    if score.complete < score.n:
        rows += f"; {amount(score.n - score.complete)} have missing cells, which are summed out"
        pseudo += "" if score.pseudo is None else f", on the {amount(score.complete)} complete rows"
    total = with_error(score.n * found.mean, score.n * found.se, 1 if found.se else 3)
    how = "by annealed importance sampling" if found.log_z_se else "exact"
    noise = "; each ± is a Monte Carlo error" if found.se else ""
    return facts(
        [
            ("Rows", rows),
            ("Log-likelihood", f"{with_error(found.mean, found.se)} per row, {total} in all{noise}"),
            ("Pseudo-log-likelihood", pseudo),
            ("Mean log Z" if conditional else "log Z", f"{with_error(found.log_z, found.log_z_se)}, {how}"),
            *_bound_facts(score),
        ]
    )


def _bound_facts(score: Score) -> list[tuple[str, str]]:
    if score.bounds is None:
        return []
    if score.bounds.exact:
        return [("Bounds on log Z", "not needed: it is exact")]
    low, high = map(with_error, score.bounds.values, score.bounds.se)
    best, worst = map(number, score.likelihood.mean + score.likelihood.log_z - score.bounds.values)
    return [
        ("Bounds on log Z", f"{low} by annealing forward, and {high} in reverse"),
        ("Log-likelihood by them", f"{best} and {worst} per row"),
    ]


def _cells(variables: Sequence[Variable], found: ProbabilityTable) -> list[list[str]]:
    names = [variables[v].state_names for v in found.variables]
    states = found.rows.states[:, found.variables].tolist()
    return [[own[state] for own, state in zip(names, row, strict=True)] for row in states]


def query_columns(found: ProbabilityTable, errors: Probabilities | None) -> dict[str, Any]:
    """`se` is the Monte Carlo error, and `std_err` the sampling error."""
    sampling = {"std_err": errors.se, "ci_low": errors.low, "ci_high": errors.high} if errors else {}
    return {"probability": found.probability, "se": found.se, **sampling}


def query_document(
    variables: Sequence[Variable], found: ProbabilityTable, given: Mapping[str, str], errors: Probabilities | None
) -> dict[str, Any]:
    labels = [variables[v].label for v in found.variables]
    cells = [dict(zip(labels, cell, strict=True)) for cell in _cells(variables, found)]
    return {
        "variables": labels,
        "given": dict(given),
        "exact": found.exact,
        "table": records({"cell": cells, **query_columns(found, errors)}),
        "warnings": warning_entries(found.warnings),
    }


def query_text(
    variables: Sequence[Variable], found: ProbabilityTable, given: Mapping[str, str], errors: Probabilities | None
) -> str:
    labels = [variables[v].label for v in found.variables]
    condition = " | " + ", ".join(f"{label}={value}" for label, value in given.items()) if given else ""
    digits = 6 if found.exact else 4
    columns = {
        "probability": [number(chance, digits) for chance in found.probability],
        "Monte Carlo error": [number(max(se, 1e-4)) if se else "" for se in found.se],
    }
    notes = []
    if errors:
        figures = {"std err": errors.se, "[2.5%": errors.low, "97.5%]": errors.high}
        columns |= {name: [number(value, digits) for value in values] for name, values in figures.items()}
        if np.isnan(errors.se).any():
            lack = "is on the boundary, at 0 or 1, or is not identified" + ", or was never drawn" * (not found.exact)
            notes.append(wrapped(f"A probability without a standard error {lack}."))
    rows = [(*cell, *own) for cell, *own in zip(_cells(variables, found), *columns.values(), strict=True)]
    title = f"P({', '.join(labels)}{condition}), {'exact' if found.exact else 'from samples'}"
    return "\n\n".join([title, table((*labels, *columns), rows, "<" * len(labels) + ">" * len(columns)), *notes])


def sampler_document(sampler: Sampler, warnings: Iterable[LpsdslWarning]) -> dict[str, Any]:
    mixing = sampler.mixing
    return {
        "exact": mixing is None,
        "chains": mixing and sampler.chains,
        "temperatures": mixing and len(mixing.betas),
        "burn_in": mixing and sampler.burn_in,
        "thin": mixing and sampler.thin,
        "r_hat": mixing and mixing.r_hat,
        "autocorrelation_time": mixing.time if mixing and mixing.mixed else None,
        "warnings": warning_entries(warnings),
    }


def sampler_text(sampler: Sampler) -> str:
    mixing = sampler.mixing
    if mixing is None:
        return "exact and independent"
    return (
        f"Gibbs sampling at {counted(len(mixing.betas), 'temperature')}, burn-in {sampler.burn_in:,}, "
        f"thin {sampler.thin:,}; R-hat {mixing.r_hat:.3f}"
        + (f", autocorrelation time at most about {counted(max(1, round(mixing.time)), 'sweep')}" * mixing.mixed)
    )
