"""What callers give, checked: numbers, θ, and the labels and values that make rows of evidence."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lpsdsl.api.core.compiled import Compiled
from lpsdsl.arrays import Floats
from lpsdsl.data.cells import TWO_STATE_SPELLINGS, cell_of, key, shown
from lpsdsl.data.values import numbers_are_clear
from lpsdsl.errors import FitError, did_you_mean, some_of
from lpsdsl.inference.evidence import blank
from lpsdsl.networks.graph import given_flags
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.schema import Variable
from lpsdsl.symbolic.structure import Structure

_MOST_TEMPERATURES, _COLDEST = 100, 0.01


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise FitError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def generator(seed: Any) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(None if seed is None else whole_number("the seed", seed, 0))


def temperature(value: Any) -> float:
    """That of `sample`."""
    if not _COLDEST <= (number := as_number(value)) <= 1 / _COLDEST:
        raise FitError(f"--temperature is a number from {_COLDEST:g} to {1 / _COLDEST:g}, not {shown(str(value))}")
    return number


def temperatures(values: Any) -> Floats:
    """From one number or several, or their texts."""
    chosen = [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
    if not 1 <= len(chosen) <= _MOST_TEMPERATURES:
        raise FitError(f"--temperatures takes 1 to {_MOST_TEMPERATURES} numbers, not {len(chosen):,}")
    for value in chosen:
        if not _COLDEST <= as_number(value) <= 1 / _COLDEST:
            raise FitError(
                f"a temperature is a number from {_COLDEST:g} to {1 / _COLDEST:g}, as in --temperatures 0.5,1,2, "
                f"not {shown(str(value))}"
            )
    return np.array(chosen, float)


def as_number(value: Any) -> float:
    """NaN for what is none."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def listed(given: Any) -> list[Any]:
    """From one value or several, or None."""
    if given is None:
        return []
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def as_theta(structure: Structure, theta: Any) -> Floats:
    """A copy of θ, from numbers in the order of `param_names` or from a mapping of those names."""
    if isinstance(theta, Mapping):
        names = [structure.weight_names[weight] for weight in structure.free]
        if unknown := theta.keys() - structure.weight_names:
            raise FitError(f"the model has no weight {some_of(sorted(map(str, unknown)))}")
        if lacking := [name for name in names if name not in theta]:
            raise FitError(f"no value is given for {some_of(lacking)}")
        theta = [theta[name] for name in names]
    try:
        values = np.array(theta, float)
    except (TypeError, ValueError):
        raise FitError("theta must be numbers, in the order of `param_names`") from None
    if values.shape != structure.free.shape:
        raise FitError(f"theta must have the shape {structure.free.shape}, one per free weight, not {values.shape}")
    if not np.isfinite(values).all():
        raise FitError(
            f"theta must be finite, and {structure.weight_name(structure.free[np.argmin(np.isfinite(values))])} is not"
        )
    return values


def variable_named(variables: Sequence[Variable], name: Any) -> int:
    """By label, or else by column."""
    labels = [variable.label for variable in variables]
    if not isinstance(name, str):
        raise FitError(f"a variable is named by its label, such as {labels[0]!r}, not by {name!r}")
    for names in (labels, [variable.column for variable in variables]):
        if name in names:
            return names.index(name)
    members = [variable.label for variable in variables if variable.group == name]
    if members:
        raise FitError(f"{shown(name)} is an array; name its members: {some_of(members)}")
    hint = did_you_mean(name, labels) or f"it has {some_of(labels)}"
    raise FitError(f"the model has no variable {shown(name)}; {hint}")


def _state(variable: Variable, value: Any) -> int:
    """The data's spelling wins, then the model's, then the number that a state stands for."""
    text, domain = cell_of(value) or "", variable.domain
    if text in variable.state_names:
        return variable.state_names.index(text)
    others = domain.levels, tuple(map(str, domain.values))
    spellings = [variable.state_names, *(names for names in others if numbers_are_clear(variable.state_names, names))]
    if domain.is_two_state and not domain.levels:
        spellings += TWO_STATE_SPELLINGS
    for names in spellings:
        if (keys := [key(name) for name in names]).count(key(text)) == 1:
            return keys.index(key(text))
    raise FitError(f"{shown(variable.label)} takes {some_of(map(shown, variable.state_names))}, not {shown(text)}")


def _real(variable: Variable, value: Any) -> float:
    if not math.isfinite(number := as_number(value)):
        raise FitError(f"{shown(variable.label)} takes a finite number, not {shown(str(value))}")
    return number


def is_table(given: Any) -> bool:
    if isinstance(given, Mapping):
        return any(map(_is_column, given.values()))
    return given is not None


def _is_column(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def values_and_table(given: Any) -> tuple[Any, Any]:
    """The single values and the table that `given` holds; either may be None."""
    if not is_table(given):
        return given, None
    if not isinstance(given, Mapping):
        return None, given
    columns = {name: value for name, value in given.items() if _is_column(value)}
    return {name: value for name, value in given.items() if name not in columns}, columns


def held(model: Compiled, given: Any) -> Rows:
    """One row that holds these values of any variables, and leaves the others open."""
    if is_table(given):
        raise FitError('`given` maps each label to one value here, as in {"age": 40}')
    states, reals = blank(model.kernels).states, {}
    for name, value in (given or {}).items():
        v = variable_named(model.variables, name)
        if model.variables[v].domain.kind == "real":
            states[0, v], reals[v] = 0, np.array([_real(model.variables[v], value)])
        else:
            states[0, v] = _state(model.variables[v], value)
    return Rows(states, reals)


def lacking_given(model: Compiled, row: Rows) -> list[int]:
    return [v for v in model.kernels.given.tolist() if row.states[0, v] == MISSING]


def one_row(model: Compiled, given: Any, other_way: str = "") -> Rows:
    """Like `held`, but every given variable must have a value."""
    row = held(model, given)
    if lacking := [model.variables[v] for v in lacking_given(model, row)]:
        raise FitError(
            f"the model is conditional on {some_of(shown(v.label) for v in lacking)}, so it needs "
            f"{'their values' if len(lacking) > 1 else 'its value'}: pass `given` ({given_flags(lacking)}){other_way}"
        )
    with np.errstate(over="ignore", invalid="ignore"):
        if row.reals and not (np.abs(model.kernels.columns.evaluate(row)) < 1e100).all():
            raise FitError("a given value is so large that the model's statistics overflow")
    return row


def only_given(model: Compiled, given: Any, purpose: str) -> Rows:
    """Like `one_row`, but no other variable may have a value."""
    row = one_row(model, given)
    if len(others := np.setdiff1d(np.flatnonzero(row.states[0] != MISSING), model.kernels.given)):
        label = shown(model.variables[others[0]].label)
        raise FitError(f"{purpose} takes values of `given` variables only, and {label} is not declared as one")
    return row
