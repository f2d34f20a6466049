"""lpsdsl classes."""

from __future__ import annotations

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console


@shared.reads_data
def classes(
    fit: shared.FitFile,
    data: shared.OptionalDataFiles = None,
    outcome: shared.Outcomes = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Print the latent classes of a fit. Gives shares, profiles and covariate effects with errors, and entropy."""
    from lpsdsl.api.core.derived import classes_of

    console.show(classes_of(shared.open_fit(fit), data, reading, outcome), json)
