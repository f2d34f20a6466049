"""Every warning's code. docs/commands.md has the same table, and a test holds the two together."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Flag, auto

from lpsdsl.errors import LpsdslWarning


class Affects(Flag):
    """What else a fit's warning casts doubt on. Those results repeat it for the users of a saved fit."""

    NOTHING = 0
    DISTRIBUTION = auto()
    INTERVALS = auto()
    EDGES = auto()


_NOTHING, _DISTRIBUTION, _INTERVALS, _EDGES = Affects.NOTHING, Affects.DISTRIBUTION, Affects.INTERVALS, Affects.EDGES

# The meaning is for the docs. Each message gives its own cause and cure.
WARNINGS: dict[str, tuple[Affects, str]] = {
    "header-guessed": (_NOTHING, "The first row could be names or data"),
    "unread-counts": (_NOTHING, "A column looks like counts, but is not read"),
    "counts-as-variable": (_NOTHING, "A column looks like counts or weights, but is a variable"),
    "unread-weights": (_NOTHING, "A column looks like sampling weights, but is not read"),
    "not-counts": (_NOTHING, "The column of `--counts` looks like weights, percentages or a measurement"),
    "guessed": (_NOTHING, "The meaning of a column or value was guessed"),
    "identifier-column": (_NOTHING, "A `[*]` group takes a column that looks like an identifier"),
    "unknown-column": (_NOTHING, "A name matches no column, but nearly does"),
    "similar-levels": (_NOTHING, "Levels differ only in case, spelling of a number or encoding"),
    "mixed-spellings": (_NOTHING, "A two-state column has several spellings, such as `yes` and `0`"),
    "scored-non-answer": (_NOTHING, "A label such as `Don't know` counts as a score"),
    "total-row": (_NOTHING, "A row looks like the sum of the others"),
    "repeated-header": (_NOTHING, "A row looks like the header"),
    "empty-column": (_NOTHING, "Every cell of a variable is missing"),
    "transposed": (_NOTHING, "An array has far more columns than rows"),
    "rows-in-time": (_NOTHING, "Rows depend on those before them, and the model has no `time`"),
    "unknown-letters": (_NOTHING, "Many sequences, or the focus, have letters outside the alphabet"),
    "low-identity": (_NOTHING, "`--reweight` is below 0.5, and may be meant as plmc's `-t`"),
    "other-focus": (_NOTHING, "The new data has another focus; columns are matched by order"),
    "rows-dropped": (_NOTHING, "Rows with missing cells were left out"),
    "sparse-patterns": (_DISTRIBUTION | _EDGES, "`lps` or `halo` needs denser data"),
    "misplaced-mass": (_DISTRIBUTION, "Rows drawn from the fit have other margins than the data"),
    "distribution-unchecked": (_DISTRIBUTION, "That check could not run: rely on the weights alone"),
    "poor-approximation": (_DISTRIBUTION | _EDGES, "The error of `mf` or `pmm` exceeds the sampling error"),
    "not-converged": (_DISTRIBUTION | _EDGES, "The solver stopped short"),
    "no-finite-estimate": (_EDGES, "Some weights run to infinity"),
    "not-identified": (_INTERVALS | _EDGES, "Some weights cannot be told apart"),
    "local-maximum": (_INTERVALS, "Only one start reached the best value"),
    "rare-state": (_NOTHING, "`nodewise` gives no edges to a variable with a state in one row"),
    "few-rows": (_INTERVALS, "There are too few rows for so many weights"),
    "few-clusters": (_NOTHING, "A survey has few clusters"),
    "few-replicates": (_INTERVALS | _EDGES, "The bootstrap is too short for 95% intervals"),
    "replicates-failed": (_INTERVALS | _EDGES, "Some bootstrap replicates could not be fitted"),
    "open-interval": (_NOTHING, "An interval lacks a bound"),
    "few-subsamples": (_EDGES, "There are too few refits for a CS coefficient"),
    "subsamples-failed": (_EDGES, "Some refits of `--stability` failed"),
    "few-permutations": (_NOTHING, "No p-value of `contrast` can reach 0.05"),
    "permutations-failed": (_NOTHING, "Some permutations failed, and count as extreme"),
    "workers-lost": (_NOTHING, "Workers were lost, and this process did their work"),
    "poor-log-z": (_NOTHING, "The estimate of log Z cannot be trusted"),
    "poor-mixing": (_NOTHING, "The sampler's chains do not agree"),
    "rows-unanswered": (_NOTHING, "Some rows lack cells that their answer needs"),
    "other-data": (_NOTHING, "`classes` was given other rows than the fitted ones"),
    "no-errors": (_NOTHING, "`classes` can give no standard errors"),
    "poor-agreement": (_NOTHING, "The report finds the fit far from the data"),
    "partial-export": (_NOTHING, "The format holds only a part of the model"),
    "extreme-potentials": (_NOTHING, "A UAI file has potentials that other programs may overflow on"),
    "missing-letters": (_NOTHING, "No font has some letters of a picture's labels"),
}


def affecting(what: Affects, warnings: Iterable[LpsdslWarning]) -> tuple[LpsdslWarning, ...]:
    """A code that a later release added affects nothing."""
    return tuple(warning for warning in warnings if what & WARNINGS.get(warning.code, (_NOTHING,))[0])
