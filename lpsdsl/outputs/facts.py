"""What a summary says above its tables: the method, the data and the likelihood."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import counted
from lpsdsl.fitting.methods import method_class, method_named
from lpsdsl.fitting.missing import rows_counted
from lpsdsl.fitting.record import ESTIMATED, Bootstrap, FitRecord, Selection
from lpsdsl.fitting.selection.rules import rule_class
from lpsdsl.fitting.simulation import TRUTH
from lpsdsl.inference.tails import chi_squared_tail
from lpsdsl.outputs.text import p_clause
from lpsdsl.symbolic.network import Network
from lpsdsl.symbolic.structure import Prior, Structure


def describe_model(structure: Structure) -> str:
    kinds = Counter((variable.role, variable.domain.kind) for variable in structure.variables)
    variables = ", ".join(f"{count:,} {role} {kind}" for (role, kind), count in kinds.items())
    fixed = len(structure.fixed) - len(structure.free)
    return f"{variables}; {counted(len(structure.free), 'weight')}" + (f" and {fixed:,} fixed" if fixed else "")


def _method(record: FitRecord) -> str:
    method = method_named(record.method, record.options)
    return f"{method.name}: {method.title}" + (f" ({method.settings})" if method.settings else "")


def _solver(record: FitRecord) -> str:
    if not method_class(record.method).iterates:
        return "closed form"
    outcome = "converged in" if record.converged else "NOT CONVERGED after"
    starts = f", the best of {record.starts} starts" if record.starts > 1 else ""
    if starts and record.reached:
        starts += f"; {record.reached} reached this value" if record.reached > 1 else "; no other reached this value"
    return f"{outcome} {counted(record.iterations, 'iteration')}{starts}"


def _likelihood(structure: Structure, record: FitRecord) -> Iterator[tuple[str, str]]:
    goodness, survey = record.goodness, record.survey
    if goodness.log_likelihood is None:
        instead = "score --rows` compares sequences without it" if structure.variables[0].site else "score` gives it"
        can_score = all(variable.role != "hidden" for variable in structure.variables) or Kernels(structure).has_psi
        mend = f"; `lpsdsl {instead}" * can_score
        yield "Log-likelihood", f"not computed, since the exact log Z is costly{mend}"
    else:
        text = f"{goodness.log_likelihood:.3f} ({goodness.log_likelihood / record.n:.4f} per row)"
        if goodness.log_likelihood_se:
            text += f", with a Monte Carlo error of {goodness.log_likelihood_se:.3f}"
        yield "Log-likelihood", text
    if goodness.deviance is not None and goodness.df_resid is not None and not goodness.log_likelihood_se:
        text = f"{goodness.deviance:.3f} on {goodness.df_resid:,} df"
        if goodness.df_resid_adjusted not in (None, goodness.df_resid):
            text += f", or {goodness.df_resid_adjusted:,} adjusted for the weights at infinity"
        # The χ² law needs a few rows in each cell, and an unpenalised estimate inside the parameter space.
        regular = (record.status == ESTIMATED).all() and not any(family.prior for family in structure.families)
        regular &= goodness.df_resid > 0 and record.n >= 5 * (goodness.df_resid + goodness.df_model + 1)
        if goodness.sparse and goodness.df_resid > 0:
            text += "; the cells hold too few rows for a p-value"
        elif regular and not survey:
            text += ", " + p_clause(chi_squared_tail(goodness.deviance, goodness.df_resid))
        least = method_class(record.method).maximises_likelihood
        yield "Deviance", text + "; `--method mle` gives the exact minimum" * (not least)
        if regular and not goodness.sparse and survey and survey.deviance_test and survey.pearson_test:
            yield (
                "Rao–Scott test",
                f"{survey.deviance_test}, {p_clause(survey.deviance_test.p_value)}, from the deviance",
            )
            yield "", f"{survey.pearson_test}, {p_clause(survey.pearson_test.p_value)}, from Pearson's X²"
    if goodness.aic is not None:
        weights = counted(goodness.df_model, "weight")
        if survey and survey.design_effect:
            weights += f", with a mean design effect of {survey.design_effect:.2f}"
        yield "AIC, BIC", f"{goodness.aic:.2f}, {goodness.bic:.2f} ({weights})"
    if record.localized_log_z is not None:
        exact = "" if goodness.log_z is None else f"; the exact log Z is {goodness.log_z:.4f}"
        yield "Localized log Z", f"{record.localized_log_z:.4f}, from the observed patterns alone{exact}"


def _shrunk_terms(structure: Structure, selection: Selection | None) -> list[str]:
    """The terms whose prior's width was chosen."""
    if selection is None or selection.kind != "ridge":
        return []
    return structure.families_of(structure.free[selection.candidates])


def _priors(structure: Structure, selection: Selection | None) -> Iterator[str]:
    shrunk = _shrunk_terms(structure, selection)
    for family in structure.families:
        prior = family.prior
        if selection and family.name in shrunk:
            prior = Prior("normal", prior.centre if prior else 0.0, selection.penalties[selection.chosen])
        if prior:
            yield f"{family.name} ~ {prior.kind}({prior.centre:g}, {prior.scale:g})"


def _selection(structure: Structure, record: FitRecord, selection: Selection) -> str:
    chosen, points, selector = selection.chosen, len(selection.penalties), rule_class(selection.rule)
    rule = selector.grounds(selection, record.options)
    if selection.kind == "ridge":
        edge = {0: "; it is the narrowest tried", points - 1: "; it is the widest tried"}.get(chosen, "")
        terms = ", ".join(_shrunk_terms(structure, selection))
        return f"width {selection.penalties[chosen]:g} for the prior of {terms}, by {rule}{edge}"
    flags = np.zeros(len(structure.fixed), bool)
    flags[structure.free] = selection.candidates
    network = Network(structure)
    orders = network.order[network.touched_by(flags)]
    noun = "edge" if (orders == 2).all() and len(orders) == selection.groups else "candidate"
    kept = f"{selection.groups_kept:,} of {counted(selection.groups, noun)} kept"
    return f"{kept}, by {rule}; the estimates are {'shrunken by' if selector.shrinks else 'refitted without'} the lasso"


def _bootstrap(record: FitRecord, bootstrap: Bootstrap) -> str:
    text = counted(bootstrap.requested, "replicate") + (", each with its own selection" if record.selection else "")
    return text + (f"; {bootstrap.failed:,} FAILED" if bootstrap.failed else "; none failed")


def summary_facts(structure: Structure, record: FitRecord) -> Iterator[tuple[str, str]]:
    truth = record.method == TRUTH
    yield "Method", "truth: the weights that a sample was drawn with, not a fit" if truth else _method(record)
    if record.reason and not truth:
        yield "Chosen because", record.reason
    yield "Model", describe_model(structure)
    yield from (("" if at else "Possible rows", each.text) for at, each in enumerate(structure.requirements))
    if priors := "; ".join(_priors(structure, record.selection)):
        yield "Priors", priors
    if truth:
        return
    data = f"{rows_counted(record.n)} in {counted(record.patterns, 'pattern')}"
    if record.rows_incomplete:
        how = "summed out" if method_class(record.method).maximises_likelihood else "imputed"
        data += f"; missing cells are {how} in {rows_counted(record.rows_incomplete)}"
    if record.rows_dropped:
        data += f"; {rows_counted(record.rows_dropped)} dropped for missing cells"
    if record.survey and record.survey.effective_n < 0.9995 * record.n:
        data += f"; as good as {record.survey.effective_n:,.0f} of equal weight"
    yield "Data", data
    yield from (("", note) for note in record.notes)
    if record.selection:
        yield "Selection", _selection(structure, record, record.selection)
    if not (record.selection and rule_class(record.selection.rule).shrinks):
        yield "Solver", _solver(record)
    yield from _likelihood(structure, record)
    if record.bootstrap:
        yield "Bootstrap", _bootstrap(record, record.bootstrap)
    if stability := record.stability:
        failed = f"{sum(stability.failures.values()):,} FAILED" if stability.failures else "none failed"
        yield "Stability", f"{len(stability.refits):,} refits that drop 5% to 75% of the rows; {failed}"
    yield "Standard errors", record.se_note
