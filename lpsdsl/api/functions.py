"""The public functions. With the three classes that they hand out, this is all that `lpsdsl` loads on first use."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from lpsdsl.api.core.comparing import FITTING, compare_named
from lpsdsl.api.core.compiled import compile_program, is_in_parts, parsed
from lpsdsl.api.core.contrasting import contrast_groups, fit_groups, fit_warnings, read_groups
from lpsdsl.api.core.fitted import Fitted, open_fitted
from lpsdsl.api.inputs import issue, read_options, split_options
from lpsdsl.api.model import Distribution as Distribution
from lpsdsl.api.model import Fit, Model
from lpsdsl.api.results import figure_of
from lpsdsl.api.values import Tables, frame_of
from lpsdsl.data import starter_model as proposed_model
from lpsdsl.errors import FitError, LpsdslError
from lpsdsl.fitting.options import DECLARED, FitOptions
from lpsdsl.language import Program
from lpsdsl.outputs.contrast import ContrastReport, contrast_result
from lpsdsl.parallel.workers import Workers

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def compile_model(
    source: str | os.PathLike[str],
    data: Any = None,
    constants: Mapping[str, float] | None = None,
    counts: Any = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Model:
    """Compile model text, a path, or a one-line string that ends in `.bm`.

    `data` completes `[*]` groups and bare `categorical` domains, and is what `model.fit()`
    fits by default. `reading` takes the options for reading data, such as `where` and `na`.
    `jobs` or `scheduler` counts several files, or a Dask frame, on workers.
    """
    program, options = parsed(source, constants), read_options(counts=counts, **reading)
    workers = Workers(jobs, scheduler)
    if workers.option and not is_in_parts(data, workers):
        raise FitError(
            f"here `{workers.option[2:]}` only counts data that comes in parts, so leave it out. "
            "fit() takes it for replicates, folds and restarts"
        )
    with workers:
        model = Model(compile_program(program, data, options, workers))
    issue(workers.warnings)
    return model


def starter_model(data: Any, counts: Any = None, **reading: Any) -> str:
    """The text of a first model, as `lpsdsl init` writes it. Its comments name the options to read the data with."""
    starter = proposed_model(data, read_options(counts=counts, **reading))
    issue(starter.warnings)
    return starter.text


def load_fit(path: str | os.PathLike[str]) -> Fit:
    """Open a fit that `Fit.save` or `lpsdsl fit -o` wrote."""
    return Fit(open_fitted(path))


def compare(
    *fits: Fit | str | os.PathLike[str],
    data: Any = None,
    counts: Any = None,
    seed: int = 0,
    constants: Mapping[str, Any] | None = None,
    bootstrap: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Any:
    """A polars frame with one row per fit: log-likelihood, AIC, BIC, and its test against a smaller fit.

    A `.bm` path or a model's text is fitted to `data` first, once for each value in `constants`, such as
    `{"K": range(1, 7)}`. `data` also lets a log-likelihood that a fit lacks be estimated. `bootstrap` is the number of
    replicates of a parametric bootstrap test. `options` are `method`, `restarts`, `missing`, `max_iter`, and those for
    reading data.
    """
    fitting, reading = split_options(FITTING, counts=counts, **options)
    settings = FitOptions.of(seed=seed, bootstrap=bootstrap, **fitting)
    named = [_named(place, fit) for place, fit in enumerate(fits, 1)]
    with Workers(jobs, scheduler) as workers:
        result = compare_named(named, data, reading, settings, constants, workers)
    return frame_of(result)


def _named(place: int, fit: Any) -> tuple[str, Fitted | Program]:
    if isinstance(fit, Fit):
        return f"fit {place}", fit._core
    if not isinstance(fit, str | os.PathLike):
        raise FitError(f"compare takes fits, saved fits' paths, or models' paths or text, not {type(fit).__name__}")
    name = os.fspath(fit)
    if "\n" in name:
        return f"model {place}", parsed(name, None)
    return name, parsed(fit, None) if name.endswith(".bm") else open_fitted(fit)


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
    options, reading = split_options(DECLARED, counts=counts, **options)
    settings, program = FitOptions.of(**options), parsed(source, constants)
    with Workers(jobs, scheduler) as workers:
        groups = read_groups(program, data, by, reading, workers)
        report = contrast_groups(groups, settings, permutations, workers)
    return ContrastTables(report, partial(fit_groups, groups, report, settings), partial(Workers, jobs, scheduler))


def plot(
    fits: Sequence[Fit] | Mapping[str, Fit], kind: str | None = None, *, ax: Axes | None = None, **options: Any
) -> Figure:
    """Draw several fits on one layout and one scale. A mapping gives their titles; the rest is as in `Fit.plot`."""
    if not isinstance(fits, Mapping):
        listed: Any = fits if isinstance(fits, list | tuple) else [fits]
        fits = {f"fit {place + 1}": fit for place, fit in enumerate(listed)}
    for fit in fits.values():
        if not isinstance(fit, Fit):
            raise LpsdslError(f"plot takes fits, not {type(fit).__name__}; `load_fit` opens a saved one")
    return figure_of([(str(name), fit._core) for name, fit in fits.items()], kind, ax, options)
