"""lpsdsl show."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.errors import LpsdslError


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
    from lpsdsl.api.core.compiled import compile_program
    from lpsdsl.compiler.plan import describe_plan
    from lpsdsl.fitting.options import FitOptions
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
