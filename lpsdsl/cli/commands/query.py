"""lpsdsl query."""

from __future__ import annotations

from typing import Annotated

from typer import Argument

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.errors import LpsdslError


def query(
    fit: shared.FitFile,
    labels: Annotated[list[str], Argument(metavar="LABEL...", help="Visible or hidden variables.", show_default=False)],
    given: shared.Given = None,
    seed: shared.Seed = 0,
    json: shared.Json = False,
) -> None:
    """Print the marginal or conditional table of some variables."""
    from lpsdsl.outputs.answers import query_document, query_text

    fitted, values = shared.open_fit(fit), shared.given_values(given)
    variables = fitted.compiled.variables
    if stray := [label for label in labels if "=" in label and all(v.label != label for v in variables)]:
        raise LpsdslError(f"each condition takes its own option: --given {stray[0]}")
    found = fitted.query(labels, values, seed)
    if json:
        console.document(query_document(variables, found, values))
    else:
        console.result(query_text(variables, found, values))
    for warning in found.warnings:
        console.warning(warning)
