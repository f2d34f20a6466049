"""lpsdsl check."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console


@shared.reads_data
def check(
    model: shared.ModelFile,
    data: shared.OptionalDataFiles = None,
    constants: shared.Constants = None,
    missing: shared.Missing = None,
    time: Annotated[bool, Option(help="Forecast the time of the fit, by a trial of a few seconds.")] = True,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Find a model's mistakes. With data, show how it is read, what each method would cost, and the time."""
    from lpsdsl.api.core.compiled import compile_program
    from lpsdsl.fitting.diagnosis import diagnose
    from lpsdsl.fitting.options import FitOptions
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
