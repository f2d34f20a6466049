"""lpsdsl init, check and show."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console


@shared.reads_data
def init(
    data: shared.DataFiles,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Print a starter model for a data file."""
    from lpsdsl.data import starter_model
    from lpsdsl.fitting.options import FitOptions

    FitOptions(missing=missing).checked()
    text = starter_model(shared.one_or_many(data), reading)
    if json:
        console.document({"model": text})
    else:
        console.result(text.rstrip("\n"))


@shared.reads_data
def check(
    model: shared.ModelFile,
    data: shared.OptionalDataFiles = None,
    constants: shared.Constants = None,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Find a model's mistakes. With data, show how it is read and what each method would cost."""
    from lpsdsl.api.compiling import compile_program
    from lpsdsl.fitting.diagnosis import diagnose
    from lpsdsl.fitting.options import FitOptions
    from lpsdsl.language import check_without_data
    from lpsdsl.outputs.diagnosis import diagnosis_document, diagnosis_text
    from lpsdsl.outputs.saved import warning_entries
    from lpsdsl.outputs.summary import describe_model

    program = shared.open_program(model, constants)
    content: dict[str, Any] = {"ok": True, "weights": None, "warnings": []}
    if program.needs_data and not data:
        check_without_data(program)
        text = "No mistakes so far. The model is completed from its data: give that to check the rest."
    else:
        compiled = compile_program(program, shared.one_or_many(data), reading)
        content["weights"], text = (
            compiled._kernels.size,
            f"No mistakes: {describe_model(compiled._structure)}.",
        )
        if dataset := compiled._dataset:
            diagnosis = diagnose(compiled._kernels, dataset.patterns, FitOptions(missing=missing))
            text = diagnosis_text(compiled._structure, dataset.notes, diagnosis)
            content |= diagnosis_document(dataset.notes, diagnosis)
            found = dataset.warnings + diagnosis.warnings
            content["warnings"] = warning_entries(found)
            for warning in found:
                console.warning(warning)
    if json:
        console.document(content)
    else:
        console.result(text)


@shared.reads_data
def show(
    model: shared.ModelFile,
    data: shared.OptionalDataFiles = None,
    latex: Annotated[bool, Option("--latex", help="Write the formulas in LaTeX.")] = False,
    plan: Annotated[bool, Option("--plan", help="Describe the compiled kernels instead.")] = False,
    constants: shared.Constants = None,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Print a model as formulas."""
    from lpsdsl.api.compiling import compile_program
    from lpsdsl.compiler.plan import describe_plan
    from lpsdsl.errors import LpsdslError
    from lpsdsl.fitting.options import FitOptions
    from lpsdsl.symbolic.display import show as formulas

    if latex and plan:
        raise LpsdslError("--plan has no LaTeX form; give one of --plan and --latex")
    FitOptions(missing=missing).checked()
    compiled = compile_program(shared.open_program(model, constants), shared.one_or_many(data), reading)
    text = describe_plan(compiled._kernels) if plan else formulas(compiled._structure, latex)
    if json:
        console.document({"plan" if plan else "latex" if latex else "text": text, "param_names": compiled.param_names})
    else:
        console.result(text)
