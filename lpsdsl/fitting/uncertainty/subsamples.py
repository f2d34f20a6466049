"""--stability: the whole fit again on fewer and fewer of the rows."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning
from lpsdsl.fitting.record import FitRecord, Stability
from lpsdsl.fitting.refitting import Refitter, listed_causes, require_room, run_jobs
from lpsdsl.fitting.resampling import require_rows, split, subsampled
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.patterns import Patterns

DROPPED = np.linspace(0.05, 0.75, 10)
# With fewer than 20 at each share, "95% of the refits" means all of them.
FEWEST_FOR_95 = 200
# The last share leaves 10 of these, the fewest that cross-validation takes.
_FEWEST_ROWS = 40


def require_stability(kernels: Kernels, patterns: Patterns, refits: int) -> None:
    require_rows(patterns, "--stability", _FEWEST_ROWS)
    require_room(kernels, "--stability", refits)


def _subsample(refitter: Refitter, number: int, rng: np.random.Generator) -> Floats | None:
    patterns = refitter.sample.patterns
    counts = subsampled(patterns, 1 - DROPPED[number % len(DROPPED)], rng)
    refit = refitter(counts, split(patterns, rng, counts) if refitter.folded else None, rng)
    return None if refit is None else refit.marked


def with_stability(record: FitRecord, refitter: Refitter, mapper: Mapper) -> FitRecord:
    count, size, seeds = record.options.stability or 0, len(record.theta), (record.options.seed, 3)
    results = run_jobs("Dropping rows", partial(_subsample, refitter), count, (size,), seeds, mapper)
    refits, warnings = np.full((count, size), np.nan, np.float32), list(record.warnings)
    refits[~np.isin(np.arange(count), list(results.failed))] = results.figures
    if results.failed:
        message = f"{len(results.failed):,} of {count:,} refits of --stability failed, and count as unstable: "
        warnings.append(LpsdslWarning("subsamples-failed", message + listed_causes(results.causes)))
    if count < FEWEST_FOR_95:
        message = f"{count} refits over ten shares are too few for a CS coefficient. Use --stability 1000."
        warnings.append(LpsdslWarning("few-subsamples", message))
    stability = Stability(np.resize(DROPPED, count), refits, results.causes)
    return replace(record, stability=stability, warnings=tuple(warnings))
