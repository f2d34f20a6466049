"""From a model's text, or from a saved fit, to a Model."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from lpsdsl.api.fit import Fit
from lpsdsl.api.inputs import issue, read_options
from lpsdsl.api.model import Model, is_in_parts
from lpsdsl.data import ReadOptions, read_data
from lpsdsl.errors import FitError, ModelError
from lpsdsl.fitting.estimation import Mapper
from lpsdsl.language import Program, build, declared_variables, parse, parse_file, read_edges
from lpsdsl.outputs.saved import blueprint_of, damage_reported, read_document, record_of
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
    fits by default. `reading` takes `where`, `na`, `sep`, `encoding` and `header`.
    `jobs` or `scheduler` counts several files, or a Dask frame, on workers.
    """
    program, options, workers = _parsed(source, constants), read_options(counts, reading), Workers(jobs, scheduler)
    if workers.option and not is_in_parts(data, workers):
        raise FitError(f"here `{workers.option[2:]}` only counts data that comes in parts; pass it to fit() instead")
    with workers:
        model = compile_program(program, data, options, workers)
    issue(workers.warnings)
    return model


def compile_program(program: Program, data: Any, options: ReadOptions, mapper: Mapper = map) -> Model:
    dataset = None if data is None else read_data(data, program.declarations, options, mapper=mapper)
    variables = dataset.variables if dataset else declared_variables(program)
    edges = read_edges(program)
    structure = build(program, variables, edges)
    return Model(program, edges, structure, dataset)


def _parsed(source: str | os.PathLike[str], constants: Mapping[str, float] | None) -> Program:
    if isinstance(source, os.PathLike):
        return parse_file(source, constants)
    if not isinstance(source, str):
        raise ModelError(f"a model is text or a path, not {type(source).__name__}")
    if source.endswith(".bm") and "\n" not in source:
        return parse_file(source, constants)
    return parse(source, constants=constants)


def load_fit(path: str | os.PathLike[str]) -> Fit:
    """Open a fit that `Fit.save` or `lpsdsl fit -o` wrote."""
    return fit_from_document(read_document(path), path)


def fit_from_document(document: Mapping[str, Any], path: str | os.PathLike[str]) -> Fit:
    with damage_reported(path):
        blueprint = blueprint_of(document)
        program = parse(blueprint.source, blueprint.file, blueprint.constants)
        structure = build(program, blueprint.variables, blueprint.edges)
        return Fit(Model(program, blueprint.edges, structure), record_of(document, structure))
