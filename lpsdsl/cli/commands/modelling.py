"""Write and fit a model: `init`, `check`, `show`, `fit` and `lsp`."""

from __future__ import annotations

from typing import Annotated

from typer import Exit, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.cli.sections import Section
from lpsdsl.errors import LpsdslError
from lpsdsl.fitting.options import FitOptions
from lpsdsl.read_options import ReadOptions

SECTION = Section("Write and fit a model")


@SECTION.command("data.csv")
def init(
    data: shared.DataFiles,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write the model here, not to standard output.")
    ] = None,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Write a starter model for a data file."""
    from lpsdsl.data import starter_model
    from lpsdsl.outputs.files import replacing
    from lpsdsl.outputs.result import Result
    from lpsdsl.outputs.text import Verbatim

    FitOptions.of(missing=missing)
    output = None if output == "-" else output
    shared.check_output(output, *data)
    starter = starter_model(data, reading, output)
    text = starter.text.rstrip("\n")
    if output is not None:
        with replacing(output) as stream:
            stream.write(starter.text)
        text = "".join(f"{line}\n" for line in [*starter.reading, ""] if starter.reading)
        text += f"Wrote {output}. Read it, and then fit it with\n  {starter.command}"
    console.show(Result([Verbatim(text)], {"model": starter.text, "command": starter.command}, starter.warnings), json)


@SECTION.command("model.bm data.csv")
def check(
    model: shared.ModelFile,
    data: shared.OptionalDataFiles = None,
    constants: shared.Constants = None,
    missing: shared.Missing = None,
    time: Annotated[bool, Option(help="Forecast the time of the fit, by a trial of a few seconds.")] = True,
    json: shared.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Find a model's mistakes. With data, show how it is read, what each method would cost, and the time."""
    from lpsdsl.api.core.compiled import compile_program
    from lpsdsl.fitting.diagnosis import diagnose
    from lpsdsl.language import check_without_data
    from lpsdsl.outputs.diagnosis import diagnosis_result
    from lpsdsl.outputs.facts import describe_model
    from lpsdsl.outputs.result import Result

    program = shared.open_program(model, constants)
    if program.needs_data and not data:
        check_without_data(program)
        text = "No mistakes so far. The model is completed from its data: give that to check the rest."
        return console.show(Result([text], {"ok": True, "weights": None}), json)
    compiled = compile_program(program, data, reading)
    if dataset := compiled.dataset:
        diagnosis = diagnose(compiled.kernels, dataset.patterns, FitOptions.of(missing=missing), time)
        return console.show(diagnosis_result(compiled.structure, dataset, diagnosis), json)
    text = f"No mistakes: {describe_model(compiled.structure)}."
    console.show(Result([text], {"ok": True, "weights": compiled.kernels.size}), json)


@SECTION.command("model.bm data.csv --latex")
def show(
    model: shared.ModelFile,
    data: shared.OptionalDataFiles = None,
    latex: Annotated[bool, Option("--latex", help="Write the formulas in LaTeX.")] = False,
    plan: Annotated[bool, Option("--plan", help="Describe the compiled kernels instead.")] = False,
    constants: shared.Constants = None,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Print a model as formulas."""
    from lpsdsl.api.core.compiled import compile_program
    from lpsdsl.compiler.plan import describe_plan
    from lpsdsl.outputs.result import Formulas
    from lpsdsl.outputs.text import Verbatim
    from lpsdsl.symbolic.display import show as formulas

    if latex and plan:
        raise LpsdslError("--plan has no LaTeX form; give one of --plan and --latex")
    FitOptions.of(missing=missing)
    compiled = compile_program(shared.open_program(model, constants), data, reading)
    text = describe_plan(compiled.kernels) if plan else formulas(compiled.structure, latex)
    values = {"plan" if plan else "latex" if latex else "text": text, "param_names": compiled.param_names}
    console.show(Formulas([Verbatim(text)], values), json)


@SECTION.command("model.bm data.csv -o fit.json")
def fit(
    model: shared.ModelFile,
    data: shared.DataFiles,
    output: Annotated[str | None, Option("-o", "--output", metavar="FILE", help="Save as JSON, or NAME.npz.")] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Spread replicates, folds, restarts and files over N processes.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread them, or long data, over this Dask cluster.")
    ] = None,
    start: Annotated[str | None, Option(metavar="FIT", help="Begin at this fit's weights.")] = None,
    constants: shared.Constants = None,
    json: shared.Json = False,
    *,
    options: FitOptions,
    reading: ReadOptions,
) -> None:
    """Fit a model to data, and print a summary."""
    with shared.loading():
        from lpsdsl.api.core.compiled import compile_program
        from lpsdsl.api.core.fitted import fit_compiled
        from lpsdsl.parallel.workers import Workers

    shared.check_output(output, model, *data)
    first = None if start is None else shared.open_fit(start)
    program = shared.open_program(model, constants)
    with Workers(jobs, scheduler) as workers:
        compiled = compile_program(program, data, reading, workers)
        fitted = fit_compiled(compiled, compiled.read(None, ReadOptions()), options, first, workers, len(data) > 1)
    # The file comes first, in case the pipe closes.
    try:
        if output not in (None, "-"):
            fitted.save(str(output))
    finally:
        console.show(fitted.result(), json or output == "-")
    if not fitted.record.converged:
        raise Exit(console.NOT_CONVERGED)


@SECTION.command("--stdio")
def lsp(
    stdio: Annotated[bool, Option("--stdio", help="Use standard input and output, as it does anyway.")] = False,
) -> None:
    """Serve an editor with mistakes, completions and formulas as you type."""
    try:
        from lpsdsl.editor.server import serve
    except ImportError as error:
        mend = 'In the lpsdsl folder, run: pip install ".[editor]"'
        raise LpsdslError(f"`lsp` needs the editor extra, and {error.name} cannot be imported. {mend}") from error
    serve()
