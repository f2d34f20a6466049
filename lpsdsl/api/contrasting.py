"""Whether groups share their edges."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from lpsdsl.api.core.compiled import parsed
from lpsdsl.api.core.contrasting import contrast_groups, fit_groups, fit_warnings, read_groups
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.inputs import READING, issue, read_options, require_known
from lpsdsl.api.model import Fit
from lpsdsl.api.tables import Tables
from lpsdsl.fitting.options import DECLARED, FitOptions
from lpsdsl.outputs.contrast import ContrastReport, contrast_result
from lpsdsl.parallel.workers import Workers


class ContrastTables(Tables):
    """Each test has a `value` and a `p`."""

    def __init__(
        self, report: ContrastReport, fit: Callable[[Workers], dict[str, Fitted]], workers: Callable[[], Workers]
    ) -> None:
        super().__init__(contrast_result(report))
        self._fit, self._workers = fit, workers

    @cached_property
    def fits(self) -> dict[str, Fit]:
        """Each group's fit, made on first use."""
        with self._workers() as workers:
            fits = self._fit(workers)
        issue(fit_warnings(self.by, fits))
        return {name: Fit(fitted) for name, fitted in fits.items()}


def contrast(
    source: str | os.PathLike[str],
    data: Any,
    by: str,
    permutations: int = 1000,
    *,
    constants: Mapping[str, float] | None = None,
    counts: Any = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> ContrastTables:
    """Test whether the groups of the column `by` share their edges. Keywords mirror `lpsdsl contrast`.

    `source` is the model's text or path, as for `compile_model`.
    """
    require_known(options, (*DECLARED, *READING))
    reading = read_options(counts, {name: options.pop(name) for name in READING if name in options})
    settings, program = FitOptions.of(**options), parsed(source, constants)
    with Workers(jobs, scheduler) as workers:
        groups = read_groups(program, data, by, reading, workers)
        report = contrast_groups(groups, settings, permutations, workers)
    return ContrastTables(report, partial(fit_groups, groups, report, settings), partial(Workers, jobs, scheduler))
