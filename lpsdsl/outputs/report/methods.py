"""A paragraph of methods for a paper. Each sentence states something that the fit's record holds."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from lpsdsl.errors import counted
from lpsdsl.fitting.methods import method_class, method_named
from lpsdsl.fitting.missing import rows_counted
from lpsdsl.fitting.record import ALIASED, INFINITE, FitRecord
from lpsdsl.fitting.selection.rules import rule_class
from lpsdsl.fitting.simulation import TRUTH
from lpsdsl.inference.contacts import has_contacts
from lpsdsl.networks.centrality import TITLES
from lpsdsl.outputs.pictures.subject import Subject
from lpsdsl.version import __version__

_PAIRWISE = {"binary": "an Ising model, coded 0/1,", "spin": "an Ising model, coded −1/+1,"}


def methods_paragraph(subject: Subject) -> str:
    """Empty for weights that were not estimated."""
    record = subject.record
    if record.method == TRUTH:
        return ""
    parts = (_model(subject), _rows(subject), _estimation(subject), _selection(record), _uncertainty(record))
    later = (_network_study(subject), _outcomes(subject), _caveats(record))
    return " ".join(sentence for part in (*parts, *later) for sentence in part)


def _joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _model(subject: Subject) -> Iterator[str]:
    structure = subject.kernels.structure
    visible, hidden, given = (
        [variable for variable in structure.variables if variable.role == role]
        for role in ("visible", "hidden", "given")
    )
    kinds = Counter("ordinal" if v.domain.kind == "integer" else v.domain.kind for v in visible)
    lags = [variable.lag for variable in given if variable.lag]
    given = [variable for variable in given if not variable.lag]
    if hidden:
        name = f"a log-linear model with {counted(len(hidden), 'latent variable')}"
        if len(hidden) == 1:
            name = f"a {hidden[0].domain.size}-class latent class model"
        if any(lag.of == hidden[0].label for lag in lags):
            name = f"a {hidden[0].domain.size}-state latent transition (hidden Markov) model"
    elif has_contacts(structure):
        name = "a Potts model"
    elif len((network := subject.links.network).edges) and network.order.max() == 2 and not structure.tables:
        name = _PAIRWISE.get(next(iter(kinds)) if len(kinds) == 1 else "", "a pairwise Markov random field")
    else:
        name = "a log-linear model"
    variables = _joined([f"{count:,} {'two-state' if kind in _PAIRWISE else kind}" for kind, count in kinds.items()])
    conditions = f", conditional on {_joined([variable.label for variable in given])}" if given else ""
    yield f"We fitted {name} to {variables} variable{'s' * (len(visible) > 1)}{conditions}, with lpsdsl {__version__}."
    if steps := sorted({lag.steps for lag in lags if not hidden or lag.of != hidden[0].label}):
        earlier = "previous occasion" if steps == [1] else f"{_joined(list(map(str, steps)))} occasions earlier"
        yield f"Each occasion was modelled given the same unit's values {'at the ' * (steps == [1])}{earlier}."
    if structure.rules:
        yield "Combinations of values that cannot occur were excluded from the model as structural zeros."


def _rows(subject: Subject) -> Iterator[str]:
    record = subject.record
    yield f"The data were {rows_counted(record.n)}."
    in_time = subject.kernels.variables[0].time or any(warning.code == "rows-in-time" for warning in record.warnings)
    if (survey := record.survey) and in_time:
        yield (
            "Standard errors allow for dependence in time, by taking whole series or long blocks of them as clusters "
            f"({survey.df:,} degrees of freedom)."
        )
    elif survey and survey.replicate_method:
        yield (
            f"We used the survey's sampling weights, and took errors from its replicate weights "
            f"({survey.replicate_method}) about the full estimate (effective sample size {survey.effective_n:,.0f}; "
            f"{survey.df:,} degrees of freedom)."
        )
    elif survey:
        yield (
            "Sampling weights and the survey's clusters and strata were used as far as given "
            f"(effective sample size {survey.effective_n:,.0f}; {survey.df:,} design degrees of freedom)."
        ) + " Errors were corrected for the finite population." * survey.finite_population
    if record.rows_incomplete:
        how = (
            "summed out of the likelihood"
            if method_class(record.method).maximises_likelihood
            else "imputed from the model"
        )
        yield (
            f"Missing values in {rows_counted(record.rows_incomplete)} were {how}, "
            "which assumes that they are missing at random."
        )
    if record.rows_dropped:
        yield f"We left out {rows_counted(record.rows_dropped)} with missing values."


def _estimation(subject: Subject) -> Iterator[str]:
    record = subject.record
    method = method_named(record.method, record.options)
    settings = f" ({method.settings})" if method.settings else ""
    starts = f", as the best of {record.starts} starts" if record.starts > 1 else ""
    if starts and record.reached:
        starts += f", of which {record.reached} reached that value"
    yield f"The weights were estimated by {method.title}{settings}{starts}."
    chosen = record.selection is not None and record.selection.kind == "ridge"
    priors = [
        f"{family.name} ~ {family.prior.kind}({family.prior.centre:g}, {family.prior.scale:g})"
        for family in subject.kernels.structure.families
        if family.prior
    ]
    if priors and not chosen:
        yield f"They were penalised by the prior{'s' * (len(priors) > 1)} {_joined(priors)}."


def _selection(record: FitRecord) -> Iterator[str]:
    if (selection := record.selection) is None:
        return
    if selection.gamma is None:
        rule = f"{selection.folds}-fold cross-validation of the {selection.loss}"
    else:
        rule = f"the extended Bayesian information criterion (EBIC, γ = {selection.gamma:g})"
    if selection.kind == "ridge":
        width = selection.penalties[selection.chosen]
        yield f"Interactions had a normal prior, whose standard deviation ({width:.3g}) was chosen by {rule}."
        return
    if rule_class(selection.rule).shrinks:
        grounds = rule_class(selection.rule).grounds(selection, record.options)
        yield (
            f"Edges were chosen by {grounds} (van Borkulo et al., 2014). "
            "An edge's weight is the mean of its two shrunken coefficients."
        )
    else:
        yield f"Interactions were selected along one lasso path by {rule}, and then refitted without the lasso."
    yield f"This kept {selection.groups_kept:,} of {selection.groups:,} candidates."


def _uncertainty(record: FitRecord) -> Iterator[str]:
    if (bootstrap := record.bootstrap) and bootstrap.with_interval.any():
        again = ", each with its own selection" * (record.selection is not None)
        failed = f"; {bootstrap.failed:,} of them failed" * (bootstrap.failed > 0)
        yield f"Intervals come from {bootstrap.requested:,} nonparametric bootstrap replicates{again}{failed}."
    elif record.has_errors:
        yield f"Intervals are 95% Wald intervals (standard errors: {record.se_note})."


def _network_study(subject: Subject) -> Iterator[str]:
    record = subject.record
    if not (record.bootstrap or record.stability or subject.groups) or not subject.is_studied:
        return
    centrality = subject.centralities
    yield f"For each node we computed {_joined([TITLES[name] for name in centrality.measures])}."
    if subject.groups:
        yield f"Bridges were between the groups {_joined(list(subject.groups))} (Jones, Ma and McNally, 2021)."
    if centrality.leading.draws is not None:
        yield (
            "Two edges or nodes were taken to differ if the 95% bootstrap interval of their difference excluded 0, "
            "without correction for multiple testing."
        )
    if record.stability and centrality.stability:
        known = [
            f"{cs_of.cs:.2f} for {TITLES[name]}"
            for name, cs_of in centrality.stability.items()
            if math.isfinite(cs_of.cs)
        ]
        yield (
            f"Stability was assessed with {len(record.stability.refits):,} case-dropping subsamples (Epskamp, Borsboom "
            "and Fried, 2018)" + (f"; the correlation-stability coefficient was {_joined(known)}." if known else ".")
        )


def _outcomes(subject: Subject) -> Iterator[str]:
    if subject.outcomes:
        yield (
            f"The classes were compared on {_joined([each.variable for each in subject.outcomes])} by Wald tests, "
            "with the correction for misclassification of Bolck, Croon and Hagenaars (2004; Vermunt, 2010)."
        )


def _caveats(record: FitRecord) -> Iterator[str]:
    if not record.converged:
        yield "The optimisation did not converge."
    for status, trouble in ((INFINITE, "No finite estimate existed for"), (ALIASED, "The data did not identify")):
        if count := int((record.status == status).sum()):
            yield f"{trouble} {counted(count, 'weight')}."
