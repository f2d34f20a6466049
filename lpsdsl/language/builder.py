"""A Program and its variables → Structure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.errors import Mistake, ModelError
from lpsdsl.language import checks, syntax
from lpsdsl.language.declarations import repeated_labels
from lpsdsl.language.edges import readable_edges
from lpsdsl.language.mistakes import MistakeLog, rejection
from lpsdsl.language.notation import TermNotation
from lpsdsl.language.priors_and_fixes import PriorsAndFixes
from lpsdsl.language.program import Program, awaits_levels, needs_data
from lpsdsl.language.scope import Scope
from lpsdsl.language.terms import ExpandedTerm, expand_term
from lpsdsl.schema import Domain, Variable
from lpsdsl.symbolic import limits
from lpsdsl.symbolic.assembly import assemble
from lpsdsl.symbolic.limits import TooLarge, check_at_most
from lpsdsl.symbolic.structure import Family, Structure

# Without data, a `[*]` group is given this many members, and a bare `categorical` two levels that no model would name.
_STAND_IN_MEMBERS = 4
_STAND_IN_LEVELS = Domain("categorical", ("\0a", "\0b"))


def build(program: Program, variables: Sequence[Variable], edges: Mapping[str, Sequence[Sequence[str]]]) -> Structure:
    """Expand and check the terms.

    `variables` are all of the model's, in declaration order, with `[*]` groups filled and every level known.
    `edges` holds the pairs of labels in each edge file, as `read_edges` gives them.
    """
    log = MistakeLog(program.source)
    variables = _with_spans(program, variables)
    _check_size(variables)
    _check_agreement(program, variables)
    log.include(*repeated_labels(variables))
    log.raise_if_any()
    structure = _expand(program, Scope(program, variables, edges), log)
    log.raise_if_any()
    assert structure is not None, "a statement was given up without a mistake"
    return structure


def check_without_data(program: Program) -> None:
    """Raise the mistakes that no data could mend."""
    log = MistakeLog(program.source)
    report_without_data(program, log)
    log.raise_if_any()


def report_without_data(program: Program, log: MistakeLog) -> None:
    """Build on stand-ins for what the data would give, and keep the mistakes that do not rest on them."""
    variables: list[Variable] = []
    guessed: set[str] = set()
    for declaration in program.declarations:
        members = declaration.members
        if group := declaration.open_group:
            labels = (f"{group}[{place + 1}]" for place in range(_STAND_IN_MEMBERS))
            members = tuple(Variable(x, group, declaration.role, declaration.domain) for x in labels)
        if awaits_levels(declaration):
            members = tuple(replace(member, domain=_STAND_IN_LEVELS) for member in members)
        if needs_data(declaration):
            guessed.update(member.group for member in members)
        variables += members
    _expand(program, Scope(program, variables, readable_edges(program, log), guessed), log)


def _with_spans(program: Program, variables: Sequence[Variable]) -> list[Variable]:
    """Variables from a saved fit have lost their places in the text."""
    spans = {member.group: member.span for declared in program.declarations for member in declared.members}
    spans.update({d.open_group: d.span for d in program.declarations if d.open_group})
    return [v if v.span else replace(v, span=spans.get(v.group)) for v in variables]


def _check_agreement(program: Program, variables: Sequence[Variable]) -> None:
    """Refuse variables that are not the declared ones, as those of an edited fit may be."""
    sizes = Counter(variable.group for variable in variables)
    expected = []
    for declared in program.declarations:
        group = declared.open_group
        groups = [group] * max(1, sizes[group]) if group else [member.group for member in declared.members]
        expected += [(name, declared) for name in groups]
    if len(expected) != len(variables) or not all(
        (variable.group, variable.role, variable.domain.kind) == (name, declared.role, declared.domain.kind)
        and (variable.domain.size > 0 if awaits_levels(declared) else variable.domain.size == declared.domain.size)
        for variable, (name, declared) in zip(variables, expected, strict=True)
    ):
        raise ModelError(f"these variables are not the ones that {program.file} declares")


def _check_size(variables: Sequence[Variable]) -> None:
    try:
        check_at_most(limits.MAX_VARIABLES, len(variables), "variables")
        check_at_most(limits.MAX_STATES, sum(v.domain.size for v in variables), "levels over all variables")
    except TooLarge as error:
        raise ModelError(Mistake(f"this model is too large to build: it has {error}")) from None


def _expand(program: Program, scope: Scope, log: MistakeLog) -> Structure | None:
    """The Structure; None if there are mistakes, which are then in the log, or if the variables are stand-ins."""
    statements: dict[str, syntax.Term] = {}
    for statement in program.statements:
        if isinstance(statement, syntax.Term):
            statements.setdefault(statement.name.text, statement)
    terms = _expand_terms(program, statements, scope, log)
    priors_and_fixes = PriorsAndFixes(scope, statements, log)
    for statement in program.statements:
        if isinstance(statement, syntax.Term) or log.is_full:
            continue
        with log.attempt(statement):
            if isinstance(statement, syntax.PriorOn):
                priors_and_fixes.add_prior(statement)
            else:
                priors_and_fixes.add_fix(statement)
    fixed = [priors_and_fixes.fixed(term) for term in terms]

    if log.is_clean and not statements:
        end = len(program.source.text.rstrip())
        group = next(variable.group for variable in scope.variables if variable.role == "visible")
        log.add("the model has no term", syntax.Node(end, end + 1), f"add one, as in: term b = each({group})")
    certain = [term for term in terms if not term.is_guess]
    if not certain:
        return None
    basis, expansion = assemble(scope.algebra, [term.statistics for term in certain])
    if log.is_clean and len(certain) == len(terms):
        checks.report_loose_hidden(basis, expansion, log)
    checks.report_repeats(certain, expansion, log)
    if not log.is_clean or scope.is_trial:
        return None

    hidden = frozenset(variable.group for variable in scope.variables if variable.role == "hidden")
    families, start = [], 0
    for term in terms:
        name, stop = term.names.family, start + len(term.names)
        notation = TermNotation(term.statement, program.names, hidden)
        families.append(Family(name, start, stop, term.names, priors_and_fixes.priors.get(name), notation))
        start = stop
    return Structure(basis, tuple(families), expansion, np.concatenate(fixed))


def _expand_terms(
    program: Program, firsts: Mapping[str, syntax.Term], scope: Scope, log: MistakeLog
) -> list[ExpandedTerm]:
    terms = []
    modelled = checks.modelled_variables(scope)
    weights = products = width = 0
    for statement in program.statements:
        if not isinstance(statement, syntax.Term) or log.is_full:
            continue
        scope.met_guess = False
        with log.attempt(statement, lambda: scope.met_guess):
            name = statement.name
            if firsts[name.text] is not statement:
                line = scope.source.span(firsts[name.text]).line
                mend = "give this one another name, or join the two lists with a comma"
                raise rejection(f"there is already a term `{name.text}`, on line {line}", name, mend)
            term = expand_term(statement, scope)
            checks.check_statistics(term, scope, modelled)
            statistics = term.statistics
            check_at_most(limits.MAX_WEIGHTS, weights + statistics.count, "weights with those before it")
            limits.check_products(products + len(statistics.row), max(width, statistics.width))
            weights, products = weights + statistics.count, products + len(statistics.row)
            width = max(width, statistics.width)
            terms.append(term)
    return terms
