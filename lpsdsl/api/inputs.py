"""Checks on what callers pass in, and the way that warnings reach them."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.data import ReadOptions
from lpsdsl.errors import FitError, LpsdslWarning, did_you_mean, some_of
from lpsdsl.symbolic.structure import Structure

READING = tuple(field.name for field in fields(ReadOptions) if field.name != "counts")


def require_known(keywords: Iterable[str], known: Iterable[str]) -> None:
    choices = list(known)
    for keyword in keywords:
        if keyword not in choices:
            raise FitError(
                f"unknown option `{keyword}`; {did_you_mean(keyword, choices) or 'there are ' + ', '.join(choices)}"
            )


def read_options(counts: Any, reading: Mapping[str, Any]) -> ReadOptions:
    require_known(reading, READING)
    given = {name: value for name, value in reading.items() if value is not None}
    if isinstance(given.get("na"), str):
        given["na"] = (given["na"],)
    return ReadOptions(counts=counts, **given)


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


def issue(found: Iterable[LpsdslWarning]) -> None:
    """Raise Python warnings at the line that called the public function that calls this."""
    for warning in found:
        warnings.warn(warning, stacklevel=3)
