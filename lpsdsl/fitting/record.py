"""The plain result of a fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.errors import LpsdslWarning
from lpsdsl.fitting.derived import ClassTable, Undetermined
from lpsdsl.fitting.goodness import Goodness
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.survey.record import Survey
from lpsdsl.inference.family import FamilySketch

STATUSES = ("estimated", "fixed", "zeroed", "infinite", "aliased")
ESTIMATED, FIXED, ZEROED, INFINITE, ALIASED = range(len(STATUSES))


def statuses(aliased: Flags, infinite: Flags, zeroed: Flags | bool = False) -> Ints:
    return np.select([aliased, infinite, zeroed], [ALIASED, INFINITE, ZEROED], ESTIMATED).astype(np.int8)


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection:
    """The path of a selection, from the strongest penalty to the weakest, and the point chosen on it.

    `rule` is `ebic`, with its `gamma`, or `cv`, with its `folds`. `kind` is `lasso`, where `penalties`
    are the λs, or `ridge`, where they are the widths of a normal prior. The lowest `criterion` is the
    best: EBIC, or a held-out loss per row, which alone has a `criterion_se`. `loss` names its likelihood.

    `candidates` marks the entries of θ that were penalised. They form `groups` sets that enter and leave
    together (edges, in a pairwise model), of which the fit keeps `groups_kept`. `sizes` counts the
    candidate weights in play at each point, and `weights` is the penalised θ there, as (points, θ), or
    None if that would be too large. `ebic` ends with single additions and removals, so its fit can
    differ from the chosen point; `final_criterion` is the fit's own.

    The rule `nodewise` has a path for each variable, and records none. Its estimates are shrunken, so for a
    bootstrap's intervals it also keeps the `unshrunken` θ of the chosen model.
    """

    rule: str
    kind: str
    loss: str
    gamma: float | None = None
    folds: int | None = None
    penalties: Floats
    sizes: Ints
    criterion: Floats
    criterion_se: Floats | None = None
    chosen: int
    final_criterion: float
    candidates: Flags
    groups: int
    groups_kept: int
    weights: Floats | None = None
    unshrunken: Floats | None = None


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """The fits of `requested` resamples. `failures` counts, by cause, those that gave none.

    `replicates` is (successes, θ) in single precision, with ±inf for a weight without a finite estimate
    and NaN for one that is not identified. `with_interval` marks the entries of θ that have
    intervals. ParameterTable holds the intervals.

    `inclusion` is the share of replicates that keep each entry of θ: None where nothing selects, and NaN
    for a weight that is no candidate or depends on hidden labels. `strength` and the bounds of its 95%
    interval have an entry for every variable of the model, NaN where it is not known or not finite.
    """

    requested: int
    failures: Mapping[str, int]
    replicates: Floats
    with_interval: Flags
    inclusion: Floats | None
    strength: Floats
    strength_low: Floats
    strength_high: Floats
    # Where the solver left each replicate's weights that are not finite, row by row. None if there are no intervals.
    stopped_at: Sequence[float] | None = None

    @property
    def failed(self) -> int:
        return self.requested - len(self.replicates)


@dataclass(frozen=True, eq=False)
class Stability:
    """The fits of subsamples. Refit i left out the share `dropped[i]` of the rows.

    `refits` is (refits, θ), marked like a bootstrap's replicates. One that failed is NaN throughout, and `failures`
    counts those by cause.
    """

    dropped: Floats
    refits: Floats
    failures: Mapping[str, int]


@dataclass(frozen=True, eq=False)
class FitRecord:
    """Arrays follow θ, and hold NaN where a figure is not known. `status` indexes STATUSES.

    `reason` says why `auto` chose the method. `risk` is the method's own formula at the
    estimate, without the prior. `notes` tell how the data was read. `near_maximum` says that a method
    with another risk was found to be as good as at the maximum of the likelihood.
    """

    method: str
    reason: str | None
    options: FitOptions
    converged: bool
    iterations: int
    starts: int
    n: float
    patterns: int
    rows_dropped: float
    rows_incomplete: float
    theta: Floats
    status: np.ndarray
    se: Floats
    covariance: Floats | None
    se_note: str
    goodness: Goodness
    risk: float | None
    localized_log_z: float | None
    warnings: tuple[LpsdslWarning, ...]
    near_maximum: bool = False
    data_digest: str = ""
    given_digests: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    survey: Survey | None = None
    # How many of the starts came to the best value.
    reached: int | None = None
    undetermined: Undetermined | None = None
    classes: ClassTable | None = None
    family: FamilySketch | None = None
    selection: Selection | None = None
    bootstrap: Bootstrap | None = None
    stability: Stability | None = None

    @property
    def design_df(self) -> int | None:
        """The degrees of freedom of Student's t, which takes the normal law's place under a survey's design."""
        return (self.survey.df or None) if self.survey else None

    @property
    def has_errors(self) -> bool:
        """If not, `se_note` says why."""
        return bool(np.isfinite(self.se).any())
