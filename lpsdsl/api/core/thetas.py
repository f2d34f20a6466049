"""θ from what callers give: numbers, a mapping of names, or another fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from lpsdsl.api.core.compiled import Compiled
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.arrays import Floats
from lpsdsl.errors import FitError, some_of
from lpsdsl.symbolic.structure import Structure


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


def starting_theta(compiled: Compiled, start: Any) -> Floats | None:
    """Weights are matched by name, so a smaller model's fit can start a larger one."""
    if isinstance(start, Fitted):
        known = start.params
        start = {name: known[name] for name in compiled.param_names if name in known}
        if not start:
            raise FitError(f"the starting fit has none of this model's weights ({some_of(compiled.param_names, 3)})")
    if isinstance(start, Mapping):
        # Hidden units that all began at zero would sit on a saddle point.
        rest = np.random.default_rng(0).normal(0, 0 if compiled.kernels.linear else 0.1, compiled.kernels.size)
        start = dict(zip(compiled.param_names, rest, strict=True)) | dict(start)
    return None if start is None else as_theta(compiled.structure, start)
