"""A model with known weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lpsdsl.arrays import Floats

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
