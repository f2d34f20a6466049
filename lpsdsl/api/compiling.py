"""From a model's text, or from a saved fit, to a Model."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from lpsdsl.api.core.compiled import compile_program, is_in_parts, parsed
from lpsdsl.api.core.fitted import open_fitted
from lpsdsl.api.inputs import issue, read_options
from lpsdsl.api.model import Fit, Model
from lpsdsl.data import starter_model as proposed_model
from lpsdsl.errors import FitError
from lpsdsl.parallel.workers import Workers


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
    program, options, workers = parsed(source, constants), read_options(counts, reading), Workers(jobs, scheduler)
    if workers.option and not is_in_parts(data, workers):
        raise FitError(f"here `{workers.option[2:]}` only counts data that comes in parts; pass it to fit() instead")
    with workers:
        model = Model(compile_program(program, data, options, workers))
    issue(workers.warnings)
    return model


def starter_model(data: Any, counts: Any = None, **reading: Any) -> str:
    """The text of a first model, as `lpsdsl init` writes it. Its comments name the options to read the data with."""
    starter = proposed_model(data, read_options(counts, reading))
    issue(starter.warnings)
    return starter.text


def load_fit(path: str | os.PathLike[str]) -> Fit:
    """Open a fit that `Fit.save` or `lpsdsl fit -o` wrote."""
    return Fit(open_fitted(path))
