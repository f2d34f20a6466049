"""lpsdsl query."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.errors import LpsdslError


@shared.reads_data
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
    reading: shared.Reading,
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
