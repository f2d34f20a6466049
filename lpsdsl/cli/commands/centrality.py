"""lpsdsl centrality."""

from __future__ import annotations

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console


@shared.reads_data
def centrality(
    fit: shared.FitFile,
    data: shared.OptionalDataFiles = None,
    given: shared.Given = None,
    groups: shared.Groups = None,
    json: shared.Json = False,
    *,
    reading: shared.Reading,
) -> None:
    """Measure how central each node of a network is.

    Predictability needs DATA. A fit made with --bootstrap adds intervals and difference tests, and one made with
    --stability adds CS coefficients. --groups adds the bridges between them.
    """
    from lpsdsl.api.core.derived import centralities_of

    console.show(centralities_of(shared.open_at(fit, given), data, reading, shared.groups(groups)), json)
