"""The protocol that every rule of --select follows. It chooses weights to keep, or a prior, and so a model to fit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.estimation import Estimate, Method
from lpsdsl.fitting.methods.minimising import Minimising
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.record import Selection
from lpsdsl.fitting.refitting import Refitted, refitted
from lpsdsl.fitting.selection.candidates import restricted
from lpsdsl.fitting.starts import independent_start
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.patterns import Patterns
from lpsdsl.symbolic.structure import Structure

MOST_PATH_WEIGHTS = 200_000


@dataclass(frozen=True, eq=False)
class Selected:
    """The chosen model is the entries `kept` of the θ of `whole`, and its estimate lies near `start`."""

    whole: Structure
    kept: Flags
    start: Floats
    selection: Selection
    # The rows that the choice was made on, with any imputations.
    patterns: Patterns
    converged: bool = True

    @cached_property
    def kernels(self) -> Kernels:
        return restricted(self.whole, self.kept)


class Selector(ABC):
    """What all selections on one sample and its resamples share. It is pickled for the workers."""

    # Whether `choose` needs the rows split into folds.
    folded: ClassVar[bool] = False
    # Whether its own shrunken weights are reported, rather than a new fit of the chosen model.
    shrinks: ClassVar[bool] = False
    method: Method

    @abstractmethod
    def __init__(self, sample: Sample, options: FitOptions, start: Floats | None, mapper: Mapper) -> None: ...

    @classmethod
    def of(cls, sample: Sample, options: FitOptions, start: Floats | None, mapper: Mapper) -> Selector:
        return cls(sample, options, start, mapper)

    @classmethod
    def method_for(cls, options: FitOptions) -> str:
        """The method that the selection follows, and that fits its replicates."""
        if options.method != "auto":
            return options.method
        return "mle" if options.missing == "marginalize" else "pl"

    @classmethod
    def grounds(cls, selection: Selection, options: FitOptions) -> str:
        """For the summary: what the choice was made by."""
        held_out = f"held-out log-{selection.loss} {-selection.final_criterion:.4f} per row"
        return f"{selection.folds}-fold cross-validation ({held_out})"

    @abstractmethod
    def choose(self, sample: Sample, folds: Ints | None, mapper: Mapper) -> Selected:
        """`folds` holds each fold's counts, if the rule is `folded` and the data does not deal them out itself."""

    def shrunken_estimate(self, chosen: Selected, sample: Sample) -> Estimate | None:
        """The fit of the chosen model, from a rule that `shrinks`."""
        return None

    def choose_again(self, sample: Sample, folds: Ints | None) -> Selected:
        """The choice on other rows. It may profit from what `choose` saw, and leaves the selector unchanged."""
        return self.choose(sample, folds, map)

    def refit(self, sample: Sample, folds: Ints | None, method: Method) -> Refitted | None:
        """The whole model's fit after a selection on other rows; None if a solver did not converge."""
        chosen = self.choose_again(sample, folds)
        return self.refit_chosen(chosen, Sample(sample.kernels, chosen.patterns), method) if chosen.converged else None

    def refit_chosen(self, chosen: Selected, sample: Sample, method: Method) -> Refitted | None:
        refit = refitted(method, Sample(chosen.kernels, sample.patterns), chosen.start)
        return refit and refit.among(chosen.kept)


def origin(sample: Sample, method: Minimising, start: Floats | None, mapper: Mapper) -> Floats:
    """Where a path begins. With hidden variables that is the whole model's fit, the best of its restarts."""
    if sample.kernels.linear:
        return independent_start(sample) if start is None else start
    return method.fit(sample, Penalty.of(sample).softened(sample), start, mapper).solution.theta


def kept_if_small(weights: list[Floats]) -> Floats | None:
    return np.array(weights, np.float32) if len(weights) * len(weights[0]) <= MOST_PATH_WEIGHTS else None


def lowest(criterion: Floats) -> int:
    """The first of the best points; a tie must not be left to rounding."""
    return int(np.argmax(criterion <= criterion.min() + 1e-9 * abs(criterion.min())))
