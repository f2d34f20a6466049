"""lpsdsl classes."""

from __future__ import annotations

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console


@shared.reads_data
def classes(
    fit: shared.FitFile, data: shared.OptionalDataFiles = None, json: shared.Json = False, *, reading: shared.Reading
) -> None:
    """Print the latent classes of a fit. Gives shares, profiles and covariate effects with errors, and entropy."""
    from lpsdsl.api.core.derived import classes_of
    from lpsdsl.outputs.answers import records
    from lpsdsl.outputs.saved import warning_entries

    report, warnings = classes_of(shared.open_fit(fit), shared.one_or_many(data), reading)
    if json:
        console.document(
            {
                "shares": records(report.shares()),
                "profiles": records(report.profiles()),
                "effects": records(report.effects()),
                "entropy": report.entropy,
                "classification": records(report.classification()),
                "warnings": warning_entries(warnings),
            }
        )
    else:
        console.result(report.text())
    for warning in warnings:
        console.warning(warning)
