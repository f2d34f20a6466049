"""A Program and its variables → Structure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.errors import Mistake, ModelError, Span
from lpsdsl.language import checks, syntax
from lpsdsl.language.declarations import repeated_labels
from lpsdsl.language.edges import readable_edges
from lpsdsl.language.mistakes import MistakeLog, rejection
from lpsdsl.language.notation import TermNotation
from lpsdsl.language.priors_and_fixes import PriorsAndFixes
from lpsdsl.language.program import Program, awaits_levels, needs_data
from lpsdsl.language.rules import read_rules, report_empty_space
from lpsdsl.language.scope import Scope
from lpsdsl.language.terms import ExpandedTerm, expand_term
from lpsdsl.language.time import lag_of, with_lags
from lpsdsl.schema import MAX_LAG, Declaration, Domain, Variable
from lpsdsl.symbolic import limits
from lpsdsl.symbolic.assembly import finished, joined
from lpsdsl.symbolic.limits import TooLarge, TooSlow, check_at_most
from lpsdsl.symbolic.structure import Family, Structure
from lpsdsl.symbolic.totals import Rule

# Without data, a `[*]` group is given this many members, and a bare `categorical` two levels that no model would name.
_STAND_IN_MEMBERS = 4
_STAND_IN_LEVELS = ("\0a", "\0b")


def build(program: Program, variables: Sequence[Variable], edges: Mapping[str, Sequence[Sequence[str]]]) -> Structure:
    """Expand and check the terms.

    `variables` are all of the model's, in declaration order, with `[*]` groups filled and every level known.
    The lags that the terms need follow them, or are added.
    `edges` holds the pairs of labels in each edge file, as `read_edges` gives them.
    """
    log = MistakeLog(program.source)
    _check_size(variables)
    variables = _as_declared(program, variables)
    log.include(*repeated_labels(variables))
    log.raise_if_any()
    structure, _ = _expand_with_lags(program, variables, edges, None, log)
    log.raise_if_any()
    assert structure is not None, "a statement was given up without a mistake"
    return structure


def check_without_data(program: Program) -> None:
    """Raise the mistakes that no data could mend."""
    log = MistakeLog(program.source)
    report_without_data(program, log)
    log.raise_if_any()


def report_without_data(program: Program, log: MistakeLog) -> list[ExpandedTerm]:
    """Build on stand-ins for what the data would give, and keep the mistakes that do not rest on them."""
    variables: list[Variable] = []
    guessed: set[str] = set()
    for declaration in program.declarations:
        members = declaration.members
        if group := declaration.open_group:
            members = tuple(declaration.member(f"{group}[{i + 1}]", group, None) for i in range(_STAND_IN_MEMBERS))
        if awaits_levels(declaration):
            domain = replace(declaration.domain, levels=_STAND_IN_LEVELS)
            members = tuple(replace(member, domain=domain) for member in members)
        if needs_data(declaration):
            guessed.update(member.group for member in members)
        variables += members
    return _expand_with_lags(program, variables, readable_edges(program, log), guessed, log)[1]


def _expand_with_lags(
    program: Program,
    variables: Sequence[Variable],
    edges: Mapping[str, Sequence[Sequence[str]]],
    guessed: set[str] | None,
    log: MistakeLog,
) -> tuple[Structure | None, list[ExpandedTerm]]:
    """Only expanding the terms tells which lags they use, so it is done again until none is lacking."""
    while True:
        scope, attempt = Scope(program, variables, edges, guessed), log.copy()
        structure, terms = _expand(program, scope, attempt)
        if not scope.lags_wanted:
            log.take_over(attempt)
            return structure, terms
        variables = with_lags(variables, scope.lags_wanted)
        _check_size(variables)
        if clashes := repeated_labels(variables):
            log.include(*clashes)
            return None, terms


def _as_declared(program: Program, variables: Sequence[Variable]) -> list[Variable]:
    """Give back what only the text holds, and refuse variables that it does not declare, as an edited fit may have."""
    lags = [variable.lag for variable in variables if variable.lag]
    variables = [variable for variable in variables if not variable.lag]
    sizes = Counter(variable.group for variable in variables)
    expected: list[tuple[str, Span | None, Declaration]] = []
    for declared in program.declarations:
        expected += [(member.group, member.span, declared) for member in declared.members]
        if group := declared.open_group:
            expected += [(group, declared.span, declared)] * max(1, sizes[group])
    if len(expected) != len(variables) or not all(
        (variable.group, variable.role) == (group, declared.role) and _fits(variable.domain, declared)
        for variable, (group, _, declared) in zip(variables, expected, strict=True)
    ):
        raise ModelError(f"these variables are not the ones that {program.file} declares")
    result = []
    for variable, (_, span, declared) in zip(variables, expected, strict=True):
        domain, words, has_reference = variable.domain, declared.domain.words, declared.domain.has_reference
        if (domain.words, domain.has_reference) != (words, has_reference):
            variable = replace(variable, domain=replace(domain, words=words, has_reference=has_reference))
        if not variable.span or variable.time != declared.time:
            variable = replace(variable, span=variable.span or span, time=declared.time)
        result.append(variable)
    by_label = {variable.label: variable for variable in result}
    if not all(lag.of in by_label and 1 <= lag.steps <= MAX_LAG and (lag.step or 1) > 0 for lag in lags):
        raise ModelError(f"these lags are not the ones that {program.file} uses")
    return [*result, *(replace(lag_of(by_label[lag.of], lag.steps), lag=lag) for lag in lags)]


def _fits(domain: Domain, declared: Declaration) -> bool:
    wanted = declared.domain
    # An alignment that is read with its gaps ignored has no level for them.
    lacks_gap = not wanted.has_reference and domain.levels == tuple(level for level in wanted.levels if level != "-")
    right_size = domain.size > 0 if awaits_levels(declared) else domain.size == wanted.size or lacks_gap
    return domain.kind == wanted.kind and right_size


def _check_size(variables: Sequence[Variable]) -> None:
    try:
        check_at_most(limits.MAX_VARIABLES, len(variables), "variables")
        check_at_most(limits.MAX_STATES, sum(v.domain.size for v in variables), "levels over all variables")
    except TooSlow:
        raise
    except TooLarge as error:
        raise ModelError(_too_large(error)) from None


def _too_large(error: TooLarge) -> Mistake:
    return Mistake(f"this model is too large to build: it has {error}")


def _expand(program: Program, scope: Scope, log: MistakeLog) -> tuple[Structure | None, list[ExpandedTerm]]:
    """The Structure of the statements that rest on no stand-in. It is of no use if the log is not clean."""
    statements: dict[str, syntax.Term] = {}
    for statement in program.statements:
        if isinstance(statement, syntax.Term):
            statements.setdefault(statement.name.text, statement)
    terms = _expand_terms(program, statements, scope, log)
    priors_and_fixes = PriorsAndFixes(scope, statements, log)
    rules: list[Rule] = []
    for statement in program.statements:
        if isinstance(statement, syntax.Term) or log.is_full:
            continue
        scope.begin(statement)
        with log.attempt(statement, lambda: scope.met_guess):
            if isinstance(statement, syntax.Require):
                stated = read_rules(statement, scope)
                rules += [] if scope.met_guess else stated
                check_at_most(limits.MAX_TOTALS, len(rules), "rules with those before it")
            elif isinstance(statement, syntax.PriorOn):
                priors_and_fixes.add_prior(statement)
            else:
                priors_and_fixes.add_fix(statement)
    fixed = [priors_and_fixes.fixed(term) for term in terms]

    if log.is_clean and not statements:
        end = len(program.source.text.rstrip())
        group = next(variable.group for variable in scope.variables if variable.role == "visible")
        log.add("the model has no term", syntax.Node(end, end + 1), f"add one, as in: term b = each({group})")
    checks.report_missing_priors(terms, fixed, priors_and_fixes.prior_places, log)
    report_empty_space(rules, log)
    certain = [term for term in terms if not term.is_guess]
    if not certain:
        return None, terms
    whole = joined([term.statistics for term in certain])
    checks.report_repeats(certain, whole, log)
    try:
        basis, expansion, tables = finished(scope.algebra, whole)
    except TooSlow:
        return None, terms
    except TooLarge as error:
        log.include(_too_large(error))
        return None, terms
    if log.is_clean and len(certain) == len(terms):
        checks.report_loose_hidden(basis, expansion, tables, log)
    if not log.is_clean:
        return None, terms

    hidden = frozenset(variable.group for variable in scope.variables if variable.role == "hidden")
    families, start = [], 0
    for term in certain:
        name, stop = term.names.family, start + len(term.names)
        notation = TermNotation(term.statement, scope.names, hidden)
        families.append(Family(name, start, stop, term.names, priors_and_fixes.priors.get(name), notation))
        start = stop
    values = np.concatenate([stated for stated, term in zip(fixed, terms, strict=True) if not term.is_guess])
    structure = Structure(basis, tuple(families), expansion, values, tables, tuple(rules))
    checks.report_weights_without_effect(certain, structure, log)
    return structure, terms


def _expand_terms(
    program: Program, firsts: Mapping[str, syntax.Term], scope: Scope, log: MistakeLog
) -> list[ExpandedTerm]:
    terms = []
    weights = products = width = 0
    for statement in program.statements:
        if not isinstance(statement, syntax.Term) or log.is_full:
            continue
        scope.begin(statement)
        with log.attempt(statement, lambda: scope.met_guess):
            name = statement.name
            if firsts[name.text] is not statement:
                line = scope.source.span(firsts[name.text]).line
                mend = "give this one another name, or join the two lists with a comma"
                raise rejection(f"there is already a term `{name.text}`, on line {line}", name, mend)
            term = expand_term(statement, scope)
            checks.check_statistics(term, scope)
            statistics = term.statistics
            grown = weights + statistics.count, products + len(statistics.row), max(width, statistics.width)
            limits.check_weights(*grown, "weights with those before it")
            weights, products, width = grown
            terms.append(term)
    return terms
