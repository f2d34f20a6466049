"""Ask it questions: `query`, `classes`, `predict`, `entropy` and `sample`."""

from __future__ import annotations

import os
import secrets
import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.cli.sections import Section
from lpsdsl.errors import LpsdslError, counted
from lpsdsl.read_options import ReadOptions

if TYPE_CHECKING:
    from lpsdsl.api.core.fitted import Fitted

SECTION = Section("Ask it questions")


@SECTION.command("fit.json sleep --given worry=1")
def query(
    fit: shared.FitFile,
    labels: Annotated[list[str] | None, Argument(metavar="[LABEL...]", help="Visible or hidden variables.")] = None,
    given: shared.Given = None,
    most_likely: Annotated[
        int | None, Option(metavar="K", help="Give the K likeliest rows instead: of these variables, or of all.")
    ] = None,
    intervals: Annotated[bool, Option("--intervals", help="Add each probability's sampling error.")] = False,
    data: Annotated[
        list[str] | None, Option(metavar="FILE", help="--intervals: the fitted data, if the fit holds no covariance.")
    ] = None,
    seed: shared.Seed = 0,
    json: shared.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Print the marginal or conditional table of some variables."""
    from lpsdsl.api.core.queries import query_fit

    fitted = shared.open_fit(fit)
    variables = fitted.compiled.variables
    values = shared.given_values(given, variables)
    labels = labels or []
    if stray := [label for label in labels if "=" in label and all(v.label != label for v in variables)]:
        raise LpsdslError(f"each condition takes its own option: --given {stray[0]}")
    if most_likely is not None and (intervals or data or reading.any_given):
        raise LpsdslError("--most-likely reads no data, and has no --intervals")
    console.show(query_fit(fitted, labels, values, seed, most_likely, intervals, data, reading), json)


@SECTION.command("fit.json")
def classes(
    fit: shared.FitFile,
    data: shared.OptionalDataFiles = None,
    outcome: shared.Outcomes = None,
    json: shared.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Print the latent classes of a fit. Gives shares, profiles and covariate effects with errors, and entropy."""
    from lpsdsl.api.core.derived import classes_of

    console.show(classes_of(shared.open_fit(fit), data, reading, outcome), json)


@SECTION.command("fit.json gaps.csv -o filled.csv")
def predict(
    fit: shared.FitFile,
    data: shared.DataFiles,
    output: shared.CsvFile = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy this column into the output; may be repeated.")
    ] = None,
    seed: shared.Seed = 0,
    missing: Annotated[str | None, Option(metavar="marginalize", help="Missing cells are always predicted.")] = None,
    json: shared.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Infer each row's hidden variables and missing cells. Writes their posterior as CSV."""
    from lpsdsl.api.core.row_answers import RowAnswers
    from lpsdsl.data import kept_columns

    shared.check_output(output, fit, *data)
    if missing not in (None, "marginalize"):
        raise LpsdslError(f"predict answers every row and fills in its missing cells, so it has no --missing {missing}")
    fitted = shared.open_fit(fit)
    dataset = fitted.compiled.rows_to_complete(data, reading, may_stream=True)
    console.show_notes(dataset)
    kept = kept_columns(data, fitted.compiled.variables, reading, keep or ())
    answers = RowAnswers(fitted, dataset)
    frames = map(kept.beside, answers.predictions(seed) if dataset.stream else list(answers.predictions(seed)))
    console.write_rows(frames, output, answers, json)


@SECTION.command("fit.json --temperatures 0.5,1,2")
def entropy(
    fit: shared.FitFile,
    temperatures: Annotated[str, Option(metavar="T,...", help="Where to give the heat capacity.")] = "1",
    given: shared.Given = None,
    seed: shared.Seed = 0,
    json: shared.Json = False,
) -> None:
    """Print a fit's entropy and heat capacity. Also gives the entropy that independent variables would have."""
    from lpsdsl.outputs.answers import entropy_result

    fitted = shared.open_fit(fit)
    figures = fitted.entropy(temperatures.split(","), shared.given_values(given, fitted.compiled.variables), seed)
    console.show(entropy_result(figures), json)


@SECTION.command("fit.json -n 1000 -o rows.csv")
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
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write the CSV here, or sequences to NAME.fasta.")
    ] = None,
    seed: Annotated[int | None, Option(help="Without one, a seed is drawn and reported.")] = None,
    given: shared.Given = None,
    temperature: Annotated[float, Option(metavar="T", help="Draw from p ∝ exp(ψ/T); below 1, likelier rows.")] = 1.0,
    with_hidden: Annotated[bool, Option("--with-hidden", help="Write the hidden variables too.")] = False,
    save_truth: Annotated[str | None, Option(metavar="FIT", help="Save a model's weights as a fit.")] = None,
    burn_in: Annotated[int | None, Option(metavar="SWEEPS", help="Gibbs: sweeps before the first row.")] = None,
    thin: Annotated[int | None, Option(metavar="SWEEPS", help="Gibbs: sweeps between a chain's rows.")] = None,
    chains: Annotated[int | None, Option(metavar="C", help="Gibbs: the number of independent chains.")] = None,
    constants: shared.Constants = None,
    missing: Annotated[str | None, Option(metavar="drop|error", help="For rows that lack a given value.")] = None,
    json: shared.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Draw rows from a fit or a model, as CSV or FASTA. --burn-in, --thin or --chains asks for Gibbs sampling."""
    from lpsdsl.api.core.conditions import whole_number
    from lpsdsl.api.core.samples import gibbs_options, samples
    from lpsdsl.inference.family import match_family
    from lpsdsl.outputs.answers import describe_match, describe_sampler, sampler_values
    from lpsdsl.outputs.fasta import is_fasta, require_sequences, write_fasta
    from lpsdsl.outputs.result import Result

    for file in (output, save_truth):
        shared.check_output(file, source, *(data or ()))
    if save_truth == "-" or (save_truth and output and os.path.realpath(save_truth) == os.path.realpath(output)):
        raise LpsdslError("--save-truth needs a file of its own, apart from the rows")
    if data is None and n is None:
        raise LpsdslError("say how many rows to draw, as in -n 1000")
    seed = secrets.randbelow(10**9) if seed is None else whole_number("the seed", seed, 0)

    if _is_model(source):
        fit = _truth(source, constants, data, reading, seed)
    elif constants or save_truth:
        raise LpsdslError(f"{'--set' if constants else '--save-truth'} goes with a model, and {source} is a fit")
    else:
        fit = shared.open_fit(source)
    if is_fasta(output):
        if fit.compiled.program.time:
            raise LpsdslError("FASTA holds sequences, and these rows are occasions in time; write them as CSV")
        require_sequences(fit.compiled.variables, with_hidden)
    values = shared.given_values(given, fit.compiled.variables)
    drawn = samples(
        fit,
        n,
        values,
        data,
        reading=reading,
        missing=missing,
        with_hidden=with_hidden,
        temperature=temperature,
        gibbs=gibbs_options(burn_in, thin, chains),
        seed=seed,
        dataset=fit.compiled.dataset,
    )
    if save_truth:
        fit.save(save_truth)
    # Before the rows, in case the pipe closes.
    console.notice(
        f"{counted(drawn.count, 'row')} with --seed {seed}: {describe_sampler(drawn.sampler, drawn.in_time)}"
    )
    match = None
    if fit.record.family and not values:
        match = match_family(fit.record.family, drawn.sampler)
        console.notice(describe_match(match, fit.record.method, temperature))
    figures = {"n": drawn.count, "seed": seed, "temperature": temperature, **sampler_values(drawn.sampler)}
    result = Result([], figures | {"family": match and {"r": match.r, "slope": match.slope}}, drawn.warnings)
    if not is_fasta(output):
        return console.write_rows(map(drawn.frame, drawn.blocks), output, result, json)
    write_fasta(str(output), fit.compiled.variables, drawn.blocks)
    console.show(result, json)


def _is_model(source: str) -> bool:
    """By its name if that tells, and otherwise by its first bytes: a fit opens with a brace, or as a zip file."""
    if source.endswith((".bm", ".json", ".npz")):
        return source.endswith(".bm")
    start = b"{"
    if source == "-" and hasattr(sys.stdin.buffer, "peek"):
        start = sys.stdin.buffer.peek(256)
    elif os.path.isfile(source) and os.access(source, os.R_OK):
        with open(source, "rb") as stream:
            start = stream.read(256)
    return not start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"{", b"PK\x03\x04"))


def _truth(source: str, constants: list[str] | None, data: Any, reading: ReadOptions, seed: int) -> Fitted:
    from lpsdsl.api.core.compiled import compile_program
    from lpsdsl.api.core.fitted import Fitted
    from lpsdsl.fitting.simulation import draw_truth

    program = shared.open_program(source, constants)
    has_given = any(declaration.role == "given" for declaration in program.declarations)
    # A table that only supplies given values need not have the visible columns.
    model = compile_program(program, data if program.needs_data or not has_given else None, reading)
    return Fitted.of(model, draw_truth(model.structure, seed))
