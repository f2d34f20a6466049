"""The table of all weights, fixed ones included."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.errors import FitError
from lpsdsl.fitting.record import FIXED, STATUSES, Bootstrap, FitRecord
from lpsdsl.fitting.uncertainty.intervals import normal_alpha_of, normal_reach, weight_intervals
from lpsdsl.outputs.result import Columns, plain
from lpsdsl.symbolic.ragged import PAD
from lpsdsl.symbolic.structure import Family, Structure

_FEW_THRESHOLDS = 10


@dataclass(frozen=True, eq=False)
class ParameterTable:
    """One entry per weight of the Structure; NaN where a figure is not known. `status` indexes STATUSES.

    The intervals are the bootstrap's where there is one. `inclusion` is how often its replicates keep
    each weight, and None unless they select.
    """

    structure: Structure
    estimate: Floats
    se: Floats
    ci_low: Floats
    ci_high: Floats
    status: Ints
    inclusion: Floats | None = None

    @classmethod
    def of(cls, structure: Structure, record: FitRecord, alpha: float = 0.05) -> ParameterTable:
        if not 0 < alpha < 1:
            raise FitError(f"alpha must lie between 0 and 1, not {alpha}")
        estimate = structure.all_weights(record.theta)
        se, status = np.full(len(estimate), np.nan), np.full(len(estimate), FIXED)
        se[structure.free], status[structure.free] = record.se, record.status
        reach = normal_reach(record, alpha) * se
        low, high, inclusion = estimate - reach, estimate + reach, None
        if bootstrap := record.bootstrap:
            level = normal_alpha_of(record, alpha)
            low[structure.free], high[structure.free] = weight_intervals(bootstrap, record.theta, level)
            if bootstrap.inclusion is not None:
                inclusion = np.full(len(estimate), np.nan)
                inclusion[structure.free] = bootstrap.inclusion
        return cls(structure, estimate, se, low, high, status, inclusion)

    def columns(self) -> Columns:
        """Plain lists, with None for NaN."""
        figures = {"estimate": self.estimate, "se": self.se, "ci_low": self.ci_low, "ci_high": self.ci_high}
        if self.inclusion is not None:
            figures["inclusion"] = self.inclusion
        statuses = [STATUSES[status] for status in self.status.tolist()]
        return Columns(name=list(self.structure.weight_names), **plain(figures), status=statuses)


def listed_families(structure: Structure) -> list[Family]:
    """In the model's order, except that a long run of thresholds goes last, where it does not bury the edges."""
    expansion = structure.expansion
    is_product = (expansion.monomials[:, 1:] != PAD).any(axis=1)
    linking = structure.families_of(expansion.weight[is_product[expansion.monomial]]) + structure.tabled_families
    thresholds = sum(family.stop - family.start for family in structure.families if family.name not in linking)
    return sorted(structure.families, key=lambda family: thresholds > _FEW_THRESHOLDS and family.name not in linking)


def in_listed_order(structure: Structure, weights: Ints) -> Ints:
    return np.concatenate([weights[(f.start <= weights) & (weights < f.stop)] for f in listed_families(structure)])


def strength_columns(structure: Structure, bootstrap: Bootstrap) -> Columns:
    """One entry per variable, with None for NaN."""
    figures = {"estimate": bootstrap.strength, "ci_low": bootstrap.strength_low, "ci_high": bootstrap.strength_high}
    return Columns(variable=[variable.label for variable in structure.variables], **plain(figures))
