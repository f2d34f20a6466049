"""The printed summary of a fit."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.estimators.ps import DEFAULT_GAMMA
from lpsdsl.fitting.missing import amount
from lpsdsl.fitting.options import METHOD_NAMES
from lpsdsl.fitting.record import ESTIMATED, STATUSES, ZEROED, FitRecord
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.text import counted, facts, number, table, wrapped
from lpsdsl.symbolic.structure import Structure

MOST_ROWS = 300
_ROWS_PER_LARGE_FAMILY = 20


def describe_model(structure: Structure) -> str:
    kinds = Counter((variable.role, variable.domain.kind) for variable in structure.variables)
    variables = ", ".join(f"{count:,} {role} {kind}" for (role, kind), count in kinds.items())
    fixed = len(structure.fixed) - len(structure.free)
    return f"{variables}; {counted(len(structure.free), 'weight')}" + (
        f" and {fixed:,} fixed" if fixed else ""
    )


def chi_squared_tail(statistic: float, df: int) -> float:
    # mpmath comes with sympy and is loaded already; scipy.special would add a fifth to a small fit's time.
    if df > 2_000:
        from scipy.special import chdtrc

        return float(chdtrc(df, statistic))
    import mpmath

    return float(mpmath.gammainc(df / 2, statistic / 2, regularized=True))


def _p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _method(record: FitRecord) -> str:
    options, settings = record.options, ""
    if record.method == "lps":
        exponents = options.exponents
        settings = f" (α = {exponents.alpha:g}, α′ = {exponents.alpha_prime:g}, γ = {exponents.gamma:.4g})"
    elif record.method == "ps":
        settings = f" (γ = {options.gamma or DEFAULT_GAMMA:g})"
    elif record.method == "cd":
        settings = f" ({counted(options.sweeps or 1, 'sweep')}{', persistent' * bool(options.persistent)})"
    return f"{record.method}: {METHOD_NAMES[record.method]}{settings}"


def _solver(record: FitRecord) -> str:
    if record.method in ("pmm", "mf"):
        return "closed form"
    outcome = "converged in" if record.converged else "NOT CONVERGED after"
    starts = f", the best of {record.starts} starts" if record.starts > 1 else ""
    return f"{outcome} {counted(record.iterations, 'iteration')}{starts}"


def _likelihood(structure: Structure, record: FitRecord) -> Iterator[tuple[str, str]]:
    goodness = record.goodness
    if goodness.log_likelihood is None:
        yield "Log-likelihood", "not computed, since the exact log Z is costly; `lpsdsl score` gives it"
    else:
        yield (
            "Log-likelihood",
            f"{goodness.log_likelihood:.3f} ({goodness.log_likelihood / record.n:.4f} per row)",
        )
    if goodness.deviance is not None and goodness.df_resid is not None:
        text = f"{goodness.deviance:.3f} on {goodness.df_resid:,} df"
        # The χ² law needs a few rows in each cell, and an unpenalised estimate inside the parameter space.
        regular = (record.status == ESTIMATED).all() and not any(
            family.prior for family in structure.families
        )
        if regular and goodness.df_resid > 0 and record.n >= 5 * (goodness.df_resid + goodness.df_model + 1):
            p = _p_value(chi_squared_tail(goodness.deviance, goodness.df_resid))
            text += ", p " + (p.replace("<", "< ") if p.startswith("<") else f"= {p}")
        yield "Deviance", text
    if goodness.aic is not None:
        yield "AIC, BIC", f"{goodness.aic:.2f}, {goodness.bic:.2f} ({counted(goodness.df_model, 'weight')})"
    if record.localized_log_z is not None:
        exact = "" if goodness.log_z is None else f"; the exact log Z is {goodness.log_z:.4f}"
        yield "Localized log Z", f"{record.localized_log_z:.4f}, from the observed patterns alone{exact}"


def summary_facts(structure: Structure, record: FitRecord) -> Iterator[tuple[str, str]]:
    yield "Method", _method(record)
    if record.reason:
        yield "Chosen because", record.reason
    yield "Model", describe_model(structure)
    priors = [f"{f.name} ~ {p.kind}({p.centre:g}, {p.scale:g})" for f in structure.families if (p := f.prior)]
    if priors:
        yield "Priors", "; ".join(priors)
    data = f"{amount(record.n)} rows in {counted(record.patterns, 'pattern')}"
    if record.rows_incomplete:
        data += f"; {amount(record.rows_incomplete)} rows have missing cells, which are summed out"
    if record.rows_dropped:
        data += f"; {amount(record.rows_dropped)} incomplete rows were dropped"
    yield "Data", data
    yield from (("", note) for note in record.notes)
    yield "Solver", _solver(record)
    yield from _likelihood(structure, record)
    yield "Standard errors", record.se_note


def _shown(parameters: ParameterTable) -> tuple[Ints, list[str]]:
    """The weights to list, and a note on each kind that is left out."""
    listed, notes = parameters.status != ZEROED, []
    if zeroed := int((~listed).sum()):
        notes.append(f"{counted(zeroed, 'zeroed weight')} not listed.")
    if listed.sum() > MOST_ROWS:
        for family in parameters.structure.families:
            own = family.start + np.flatnonzero(listed[family.start : family.stop])
            if len(own) > _ROWS_PER_LARGE_FAMILY:
                listed[
                    own[np.argsort(-np.abs(parameters.estimate[own]), kind="stable")[_ROWS_PER_LARGE_FAMILY:]]
                ] = False
                notes.append(
                    f"Of {len(own):,} weights of {family.name}, the {_ROWS_PER_LARGE_FAMILY} largest are listed."
                )
        notes.append("--json and `lpsdsl export --to csv` give them all.")
    return np.flatnonzero(listed), notes


def _row(parameters: ParameterTable, weight: int) -> list[str]:
    estimate, se, status = parameters.estimate[weight], parameters.se[weight], parameters.status[weight]
    tested = se > 0
    return [
        parameters.structure.weight_name(weight),
        number(estimate),
        number(se),
        f"{estimate / se:.2f}" if tested else "",
        _p_value(math.erfc(abs(estimate / se) / math.sqrt(2))) if tested else "",
        number(parameters.ci_low[weight]),
        number(parameters.ci_high[weight]),
        "" if status == ESTIMATED else STATUSES[status],
    ]


def summary(structure: Structure, record: FitRecord, with_warnings: bool = True) -> str:
    parameters = ParameterTable.of(structure, record)
    weights, notes = _shown(parameters)
    header = ["weight", "estimate", "std err", "z", "P>|z|", "[2.5%", "97.5%]", "status"]
    sections = [
        facts(summary_facts(structure, record)),
        table(header, (_row(parameters, weight) for weight in weights), "<>>>>>><"),
        wrapped(" ".join(notes)),
    ]
    if with_warnings:
        sections += [wrapped(f"Warning {warning}", rest="  ") for warning in record.warnings]
    elif record.warnings:
        sections.append("Warnings: " + ", ".join(warning.code for warning in record.warnings))
    return "\n\n".join(section for section in sections if section)
