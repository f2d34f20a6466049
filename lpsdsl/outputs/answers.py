"""Scores, queries and samples as results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.errors import LpsdslWarning, counted, some_of
from lpsdsl.fitting.derived import Probabilities
from lpsdsl.fitting.missing import amount
from lpsdsl.fitting.scoring import Score
from lpsdsl.inference.family import FamilyMatch
from lpsdsl.inference.likeliest import Likeliest
from lpsdsl.inference.queries import ProbabilityTable
from lpsdsl.inference.sampler import Sampler
from lpsdsl.outputs.result import Columns, Result, whole_if_possible
from lpsdsl.outputs.text import Facts, Listing, monte_carlo_error, number, with_error
from lpsdsl.schema import Variable

_MOST_COLUMNS = 12


def score_result(score: Score, conditional: bool) -> Result:
    likelihood, rows, bounds = score.likelihood, amount(score.n), {}
    if score.bounds:
        (low, high), (low_se, high_se) = score.bounds.values, score.bounds.se
        bounds = {"log_z_bounds": {"low": low, "low_se": low_se, "high": high, "high_se": high_se}}
    values = {
        "n": whole_if_possible(score.n),
        "mean_log_likelihood": likelihood.mean,
        "mean_log_likelihood_se": likelihood.se,
        "mean_pseudo_log_likelihood": score.pseudo,
        "log_z": likelihood.log_z,
        "log_z_se": likelihood.log_z_se,
        **bounds,
        "exact": likelihood.se == 0,
        "rows_incomplete": whole_if_possible(score.n - score.complete),
        "rows_dropped": whole_if_possible(score.rows_dropped),
    }
    pseudo = "none: no row is complete" if score.pseudo is None else f"{number(score.pseudo)} per row"
    if score.complete < score.n:
        rows += f"; {amount(score.n - score.complete)} have missing cells, which are summed out"
        pseudo += "" if score.pseudo is None else f", on the {amount(score.complete)} complete rows"
    total = with_error(score.n * likelihood.mean, score.n * likelihood.se, 1 if likelihood.se else 3)
    how = "by annealed importance sampling" if likelihood.log_z_se else "exact"
    noise = "; each ± is a Monte Carlo error" if likelihood.se else ""
    facts = [
        ("Rows", rows),
        ("Log-likelihood", f"{with_error(likelihood.mean, likelihood.se)} per row, {total} in all{noise}"),
        ("Pseudo-log-likelihood", pseudo),
        ("Mean log Z" if conditional else "log Z", f"{with_error(likelihood.log_z, likelihood.log_z_se)}, {how}"),
    ]
    facts = facts[:2] if np.isnan(likelihood.log_z) else facts
    return Result([Facts(facts + _bound_facts(score))], values, likelihood.warnings)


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


def _cells(variables: Sequence[Variable], table: ProbabilityTable) -> list[list[str]]:
    names = [variables[v].state_names for v in table.variables]
    states = table.rows.states[:, table.variables].tolist()
    return [[levels[state] for levels, state in zip(names, row, strict=True)] for row in states]


def query_columns(table: ProbabilityTable, errors: Probabilities | None) -> dict[str, Any]:
    """`se` is the Monte Carlo error, and `std_err` the sampling error."""
    sampling = {"std_err": errors.se, "ci_low": errors.low, "ci_high": errors.high} if errors else {}
    return {"probability": table.probability, "se": table.se, **sampling}


def query_result(
    variables: Sequence[Variable], table: ProbabilityTable, given: Mapping[str, str], errors: Probabilities | None
) -> Result:
    labels = [variables[v].label for v in table.variables]
    condition = " | " + ", ".join(f"{label}={value}" for label, value in given.items()) if given else ""
    digits = 6 if table.exact else 4
    columns = {
        "probability": [number(chance, digits) for chance in table.probability],
        "Monte Carlo error": [monte_carlo_error(se) for se in table.se],
    }
    note = ""
    if errors:
        figures = {"std err": errors.se, "[2.5%": errors.low, "97.5%]": errors.high}
        columns |= {name: [number(value, digits) for value in values] for name, values in figures.items()}
        if np.isnan(errors.se).any():
            lack = "is on the boundary, at 0 or 1, or is not identified" + ", or was never drawn" * (not table.exact)
            note = f"A probability without a standard error {lack}."
    cells = _cells(variables, table)
    rows = [(*cell, *figures) for cell, *figures in zip(cells, *columns.values(), strict=True)]
    title = f"P({', '.join(labels)}{condition}), {'exact' if table.exact else 'from samples'}"
    listing = Listing(title, (*labels, *columns), rows, "<" * len(labels) + ">" * len(columns), note)
    by_cell = Columns(cell=[dict(zip(labels, cell, strict=True)) for cell in cells], **query_columns(table, errors))
    values = {"variables": labels, "given": given, "exact": table.exact, "table": by_cell}
    return Result([listing], values, table.warnings, titled=True)


def likeliest_result(
    variables: Sequence[Variable],
    best: Likeliest,
    asked: Ints,
    columns: dict[str, Any],
    warnings: Sequence[LpsdslWarning],
) -> Result:
    """`columns` hold the rows' values, then their log weights and whether those are exact."""
    labels = [variables[v].label for v in best.maximised]
    cells = [[variables[v].state_names[row[v]] for v in best.maximised] for row in best.rows.states]
    if len(labels) > _MOST_COLUMNS:
        gap = " " * any(len(cell) > 1 for row in cells for cell in row)
        labels, cells = [f"{labels[0]} … {labels[-1]}"], [[gap.join(row)] for row in cells]
    how = "exact" if best.exact else "found by annealing, so better ones may exist"
    note = "A row's probability is exp(log weight) / Z."
    if len(best.summed):
        note += f" What is maximised has {some_of((variables[v].label for v in best.summed), 4)} summed out."
    elif len(best.maximised) > len(asked):
        note += " The other variables cannot be summed out here, so they are maximised too."
    rows = [[*row, number(value)] for row, value in zip(cells, best.log_weight, strict=True)]
    listing = Listing(f"The likeliest rows, {how}", [*labels, "log weight"], rows, "<" * len(labels) + ">", note)
    return Result([listing], {"rows": Columns(list(columns.items())[:-1]), "exact": best.exact}, warnings, titled=True)


def sampler_values(sampler: Sampler) -> dict[str, Any]:
    mixing = sampler.pilot and sampler.pilot.mixing
    return {
        "exact": mixing is None,
        "chains": mixing and sampler.chains,
        "temperatures": sampler.pilot and len(sampler.pilot.schedule.betas),
        "burn_in": mixing and sampler.burn_in,
        "thin": mixing and sampler.thin,
        "r_hat": mixing and mixing.r_hat,
        "autocorrelation_time": mixing.time if mixing and mixing.mixed else None,
    }


def describe_match(match: FamilyMatch, method: str, temperature: float) -> str:
    text = f"Against the family, the pair correlations have r = {match.r:.2f} and a slope of {match.slope:.2f}."
    better = method not in ("mle", "mcmle") and temperature == 1
    return text + f" A `{method}` fit is for contacts and effects; for sequences, fit with `--method mcmle`." * better


def describe_sampler(sampler: Sampler, in_time: bool) -> str:
    if sampler.pilot is None:
        return f"exact and {'drawn forward in time' if in_time else 'independent'}"
    mixing, schedule = sampler.pilot.mixing, sampler.pilot.schedule
    moves = " with jumps" * bool(schedule.period) + " with cluster moves" * schedule.clusters
    moves = moves.replace("jumps with", "jumps and") + f" at {len(schedule.betas)} temperatures" * (
        len(schedule.betas) > 1
    )
    return f"Gibbs sampling{moves}, burn-in {sampler.burn_in:,}, thin {sampler.thin:,}; R-hat {mixing.r_hat:.3f}" + (
        f", autocorrelation time at most about {counted(max(1, round(mixing.time)), 'sweep')}" * mixing.mixed
    )
