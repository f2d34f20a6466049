"""The `time` statement, and the variables that `lag` stands for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lpsdsl.language import syntax
from lpsdsl.language.mistakes import MistakeLog, Source, rejection
from lpsdsl.schema import START, Domain, Lag, Time, Variable
from lpsdsl.symbolic.names import lag_label

_EXAMPLE = (
    'for example: time day by person; time by "trial no"; or `time` alone, for one series in the order of the file'
)


def read_time(statements: Sequence[syntax.Statement], source: Source, log: MistakeLog) -> Time | None:
    stated = [statement for statement in statements if isinstance(statement, syntax.TimeOn)]
    for again in stated[1:]:
        log.add(f"the model already has a `time`, on line {source.span(stated[0]).line}", again)
    for statement in stated[:1]:
        with log.attempt(statement):
            return Time(*_columns(statement), source.span(statement))
        # The lags are not at fault.
        return Time()
    return None


def _columns(statement: syntax.TimeOn) -> tuple[str | None, tuple[str, ...]]:
    words = statement.words
    by = next((i for i, word in enumerate(words) if isinstance(word, syntax.Name) and word.text == "by"), len(words))
    clock, units = [syntax.literal(word) for word in words[:by]], [syntax.literal(word) for word in words[by + 1 :]]
    if clock[1:] or None in clock:
        raise rejection(
            "`time` takes one column, and then `by` and the units' columns", words[len(clock) > 1], _EXAMPLE
        )
    if by < len(words) and (len(units) % 2 == 0 or None in units[::2] or any(units[1::2])):
        raise rejection("`by` takes the columns that name a unit, with commas between them", words[by], _EXAMPLE)
    if len(set(named := [*clock, *units[::2]])) < len(named):
        raise rejection("`time` names a column twice", statement)
    return next(iter(clock), None), tuple(filter(None, units))


def check_hidden_lag(variables: Sequence[Variable], variable: Variable, steps: int, node: syntax.Node) -> None:
    """Only a first-order chain of one variable has a likelihood that one pass through the occasions gives."""
    if sum(other.role == "hidden" for other in variables) > 1:
        mend = "declare one variable with a level for each combination: hidden state : categorical(4)"
        raise rejection("`lag` of a hidden variable needs it to be the model's only one", node, mend)
    if variable.domain.kind != "categorical" or not variable.domain.has_reference:
        mend = f"declare it as: hidden {variable.group} : categorical({variable.domain.size})"
        raise rejection(
            f"the lag of a hidden variable gains the level `{START}`, so it must be categorical", node, mend
        )
    if START in variable.domain.levels:
        raise rejection(f"`{START}` is the level of a lag at a unit's first occasion", node, "rename that level")
    if steps > 1:
        raise rejection("a hidden variable can be lagged by one occasion only", node, "give it more levels instead")


def lag_of(variable: Variable, steps: int) -> Variable:
    hidden, domain = variable.role == "hidden", variable.domain
    return replace(
        variable,
        label=lag_label(variable.label, steps),
        group=lag_label(variable.group, steps),
        role="given",
        domain=Domain("categorical", (*domain.levels, START)) if hidden else domain,
        column=None,
        lag=Lag(variable.label, steps),
    )


def with_lags(variables: Sequence[Variable], wanted: Iterable[tuple[int, int]]) -> list[Variable]:
    """The declared variables, and then the lags: those there are, and these pairs of steps and a position."""
    place = {variable.label: v for v, variable in enumerate(variables)}
    known = {(variable.lag.steps, place[variable.lag.of]) for variable in variables if variable.lag}
    lags = [lag_of(variables[v], steps) for steps, v in sorted(known.union(wanted))]
    return [*(variable for variable in variables if not variable.lag), *lags]
