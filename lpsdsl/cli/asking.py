"""lpsdsl sample, query and predict."""

from __future__ import annotations

import os
import secrets
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.cli.judging import Seed, show_notes
from lpsdsl.errors import LpsdslError

if TYPE_CHECKING:
    from lpsdsl.api.fit import Fit
    from lpsdsl.data import ReadOptions

Given = Annotated[list[str] | None, Option(metavar="LABEL=VALUE", help="Hold a variable at a value; may be repeated.")]
CsvFile = Annotated[
    str | None, Option("-o", "--output", metavar="FILE", help="Write the CSV here, not to standard output.")
]
_ROWS_AT_ONCE = 1 << 14


@shared.reads_data
def sample(
    source: Annotated[
        str, Argument(metavar="FIT|MODEL", help="A saved fit, or a model whose weights have `fix` or priors.")
    ],
    data: Annotated[
        list[str] | None,
        Argument(metavar="DATA...", help="Rows of the given variables; also completes a model that needs data."),
    ] = None,
    n: Annotated[
        int | None, Option("-n", "--rows", metavar="N", help="The number of rows; with DATA, as many as it has.")
    ] = None,
    output: CsvFile = None,
    seed: Annotated[int | None, Option(help="Without one, a seed is drawn and reported.")] = None,
    given: Given = None,
    with_hidden: Annotated[bool, Option("--with-hidden", help="Write the hidden variables too.")] = False,
    save_truth: Annotated[str | None, Option(metavar="FIT", help="Save a model's weights as a fit.")] = None,
    burn_in: Annotated[int | None, Option(metavar="SWEEPS", help="Gibbs: sweeps before the first row.")] = None,
    thin: Annotated[int | None, Option(metavar="SWEEPS", help="Gibbs: sweeps between a chain's rows.")] = None,
    chains: Annotated[int | None, Option(metavar="C", help="Gibbs: the number of independent chains.")] = None,
    constants: shared.Constants = None,
    missing: Annotated[str | None, Option(metavar="drop|error", help="For rows that lack a given value.")] = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Draw rows from a fit or a model, as CSV. --burn-in, --thin or --chains asks for Gibbs sampling."""
    import numpy as np

    from lpsdsl.api import conditions
    from lpsdsl.api.distribution import gibbs_options
    from lpsdsl.errors import counted
    from lpsdsl.outputs.answers import sampler_document, sampler_text

    table, values = shared.one_or_many(data), _given(given)
    for file in (output, save_truth):
        shared.check_output(file, source, *(data or ()))
    if save_truth == "-" or (save_truth and output and os.path.realpath(save_truth) == os.path.realpath(output)):
        raise LpsdslError("--save-truth needs a file of its own, apart from the rows")
    if table is None and n is None:
        raise LpsdslError("say how many rows to draw, as in -n 1000")
    if table is None and (missing or reading.any_given):
        raise LpsdslError("options for reading go with DATA, and none is given")
    if missing not in (None, "drop", "error"):
        raise LpsdslError(f"--missing is drop or error here, not `{missing}`")
    seed = secrets.randbelow(10**9) if seed is None else seed
    rng, options = conditions.generator(seed), gibbs_options(burn_in, thin, chains)

    if _is_model(source):
        fit = _truth(source, constants, table, reading, seed)
    elif constants or save_truth:
        raise LpsdslError(f"{'--set' if constants else '--save-truth'} goes with a model, and {source} is a fit")
    else:
        fit = shared.open_fit(source)
    model, row, dataset = fit.model, conditions.held(fit.model, values), fit.model._dataset
    doubts = dataset.warnings if dataset else ()
    if dataset is not None and conditions.lacking_given(model, row):
        evidence, order = conditions.patterns_of_given(model, row, dataset.patterns, missing == "drop", rng)
    elif dataset is None and table is not None:
        evidence, order, doubts = conditions.table_of_given(model, row, table, reading, missing == "drop", rng)
    else:
        evidence, order = conditions.one_row(model, values, ", or a data file of them"), np.zeros(1, np.intp)
        n = round(dataset.patterns.total) if dataset and n is None else n
    n = len(order) if n is None else n

    sampler, blocks = fit._draw(n, evidence, order, with_hidden, options, rng)
    if save_truth:
        fit.save(save_truth)
    # Before the rows, in case the pipe closes.
    console.notice(f"{counted(n, 'row')} with --seed {seed}: {sampler_text(sampler)}")
    warnings = doubts + sampler.warnings + fit._doubts_given(evidence)
    for warning in warnings:
        console.warning(warning)
    frames = (fit._sample_frame(block, with_hidden) for block in blocks)
    _write(frames, output, {"n": n, "seed": seed, **sampler_document(sampler, warnings)} if json else None)


def query(
    fit: shared.FitFile,
    labels: Annotated[list[str], Argument(metavar="LABEL...", help="Visible or hidden variables.", show_default=False)],
    given: Given = None,
    seed: Seed = 0,
    json: shared.Json = False,
) -> None:
    """Print the marginal or conditional table of some variables."""
    from lpsdsl.outputs.answers import query_document, query_text

    fitted, values = shared.open_fit(fit), _given(given)
    variables = fitted.model._variables
    if stray := [label for label in labels if "=" in label and all(v.label != label for v in variables)]:
        raise LpsdslError(f"each condition takes its own option: --given {stray[0]}")
    found = fitted._query(labels, values, seed)
    if json:
        console.document(query_document(variables, found, values))
    else:
        console.result(query_text(variables, found, values))
    for warning in found.warnings:
        console.warning(warning)


@shared.reads_data
def predict(
    fit: shared.FitFile,
    data: shared.DataFiles,
    output: CsvFile = None,
    seed: Seed = 0,
    missing: Annotated[str | None, Option(metavar="marginalize", help="Missing cells are always predicted.")] = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Infer each row's hidden variables and missing cells. Writes their posterior as CSV."""
    from lpsdsl.outputs.saved import warning_entries

    shared.check_output(output, fit, *data)
    if missing not in (None, "marginalize"):
        raise LpsdslError(f"predict answers every row and fills in its missing cells, so it has no --missing {missing}")
    fitted = shared.open_fit(fit)
    dataset = fitted._rows_to_predict(shared.one_or_many(data), reading)
    show_notes(dataset)
    frame, exact, warnings = fitted._predict(dataset, seed)
    for warning in warnings:
        console.warning(warning)
    _write([frame], output, {"n": len(frame), "exact": exact, "warnings": warning_entries(warnings)} if json else None)


def _given(items: list[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for label, value in shared.assignments("--given", items):
        if values.setdefault(label, value) != value:
            raise LpsdslError(f"--given {label} has two values, `{values[label]}` and `{value}`")
    return values


def _is_model(source: str) -> bool:
    """By its name if that tells, and otherwise by its first character: a fit opens with a brace."""
    if source.endswith((".bm", ".json")):
        return source.endswith(".bm")
    start = b"{"
    if source == "-" and hasattr(sys.stdin.buffer, "peek"):
        start = sys.stdin.buffer.peek(256)
    elif os.path.isfile(source) and os.access(source, os.R_OK):
        with open(source, "rb") as stream:
            start = stream.read(256)
    return not start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")


def _truth(source: str, constants: list[str] | None, data: Any, reading: ReadOptions, seed: int) -> Fit:
    from lpsdsl.api.compiling import compile_program
    from lpsdsl.api.fit import Fit
    from lpsdsl.fitting.simulation import draw_truth

    program = shared.open_program(source, constants)
    has_given = any(declaration.role == "given" for declaration in program.declarations)
    # A table that only supplies given values need not have the visible columns.
    model = compile_program(program, data if program.needs_data or not has_given else None, reading)
    return Fit(model, draw_truth(model._structure, seed))


def _write(frames: Iterable[Any], output: str | None, document: dict[str, Any] | None) -> None:
    """The rows as CSV. With a `document`, print that instead; it holds the rows unless they go to a file."""
    from lpsdsl.outputs.files import replacing
    from lpsdsl.outputs.spreadsheet import append_columns, write_csv
    from lpsdsl.outputs.text import printable

    to_file = output not in (None, "-")
    if document is not None and not to_file:
        console.document(document | {"rows": [row for frame in frames for row in frame.to_dicts()]})
        return
    on_terminal = not to_file and sys.stdout.isatty()

    def safe(cells: list[Any]) -> list[Any]:
        return [printable(cell) if isinstance(cell, str) else cell for cell in cells] if on_terminal else cells

    with replacing(str(output)) if to_file else nullcontext(sys.stdout) as stream:
        for place, frame in enumerate(frames):
            if place == 0:
                write_csv(stream, safe(frame.columns), ())
            for piece in frame.iter_slices(_ROWS_AT_ONCE):
                append_columns(stream, (safe(column.to_list()) for column in piece))
        stream.flush()
    if document is not None:
        console.document(document)
