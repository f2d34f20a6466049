"""lpsdsl entropy."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console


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
