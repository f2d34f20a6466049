"""lpsdsl score."""

from __future__ import annotations

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.cli.showing import show_notes


@shared.reads_data
def score(
    fit: shared.FitFile,
    data: shared.DataFiles,
    seed: shared.Seed = 0,
    missing: shared.Missing = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Print how likely some data is. Gives the mean log-likelihood and pseudo-log-likelihood."""
    from lpsdsl.fitting import scoring
    from lpsdsl.outputs.answers import score_document, score_text

    fitted = shared.open_fit(fit)
    dataset = fitted.compiled.read(shared.one_or_many(data), reading)
    show_notes(dataset)
    kept, likelihood = fitted.likelihood(dataset, missing, seed)
    kernels = fitted.compiled.kernels
    found = scoring.score(kernels, fitted.theta, kept.patterns, kept.rows_dropped, likelihood)
    if json:
        console.document(score_document(found))
    else:
        console.result(score_text(found, conditional=len(kernels.given) > 0))
    for warning in likelihood.warnings:
        console.warning(warning)
