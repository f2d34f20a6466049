"""A model with known weights."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.data import Dataset
from lpsdsl.fitting.missing import keep_rows
from lpsdsl.inference.residuals import Residuals, residuals

if TYPE_CHECKING:
    from lpsdsl.api.model import Model


class Distribution:
    """Made by `Model.with_params`; a Fit is one too."""

    def __init__(self, model: Model, theta: Floats) -> None:
        self.model, self._theta = model, theta

    @property
    def theta(self) -> Floats:
        """The free weights, in the order of `model.param_names`."""
        return self._theta.copy()

    @property
    def params(self) -> dict[str, float]:
        """Every weight by name, fixed ones included."""
        structure = self.model._structure
        return dict(zip(structure.weight_names, structure.all_weights(self._theta).tolist(), strict=True))

    def _residuals(self, dataset: Dataset, missing: str | None = None, seed: int = 0) -> Residuals:
        kernels = self.model._kernels
        kept = keep_rows(kernels, dataset.patterns, missing or "marginalize")
        found = residuals(kernels, self._theta, kept.patterns, np.random.default_rng(seed))
        return replace(found, warnings=dataset.warnings + kept.warnings + found.warnings)
