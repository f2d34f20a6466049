"""Study a network: `centrality` and `contrast`."""

from __future__ import annotations

import os
import re
from typing import Annotated

from typer import Exit, Option

from lpsdsl.cli import arguments as shared
from lpsdsl.cli import console
from lpsdsl.cli.sections import Section
from lpsdsl.errors import FitError
from lpsdsl.fitting.options import FitOptions
from lpsdsl.read_options import ReadOptions

SECTION = Section("Study a network")


@SECTION.command("fit.json data.csv")
def centrality(
    fit: shared.FitFile,
    data: shared.OptionalDataFiles = None,
    given: shared.Given = None,
    groups: shared.Groups = None,
    json: shared.Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Measure how central each node of a network is.

    Predictability needs DATA. A fit made with --bootstrap adds intervals and difference tests, and one made with
    --stability adds CS coefficients. --groups adds the bridges between them.
    """
    from lpsdsl.api.core.derived import centralities_of

    console.show(centralities_of(shared.open_at(fit, given), data, reading, shared.groups(groups)), json)


@SECTION.command("model.bm data.csv --by group --permutations 1000")
def contrast(
    model: shared.ModelFile,
    data: shared.DataFiles,
    by: Annotated[str, Option(metavar="COLUMN", help="The column that holds the groups.", show_default=False)],
    permutations: Annotated[int, Option(metavar="N", help="How often to deal the rows out anew.")] = 1000,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="NAME.json", help="Save each group's fit, as NAME-GROUP.json.")
    ] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Spread the permutations over N processes.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Spread them over this Dask cluster.")] = None,
    constants: shared.Constants = None,
    json: shared.Json = False,
    *,
    options: FitOptions,
    reading: ReadOptions,
) -> None:
    """Test whether groups share their edges."""
    with shared.loading():
        from lpsdsl.api.core.contrasting import contrast_groups, fit_groups, fit_warnings, read_groups
        from lpsdsl.outputs.contrast import contrast_result
        from lpsdsl.parallel.workers import Workers

    if output == "-":
        raise FitError("-o saves a fit for each group, so it takes a file's name; --json prints the contrast")
    if output is None and (options.bootstrap or options.stability):
        raise FitError("--bootstrap and --stability go into each group's fit; add -o NAME.json to save those")
    program = shared.open_program(model, constants)
    with Workers(jobs, scheduler) as workers:
        groups = read_groups(program, data, by, reading, workers)
        files = [] if output is None else _files(output, list(groups.datasets))
        for file in files:
            shared.check_output(file, model, *data)
        report = contrast_groups(groups, options, permutations, workers)
        fitted = fit_groups(groups, report, options, workers) if files else {}
    try:
        for file, group in zip(files, fitted.values(), strict=True):
            group.save(file)
    finally:
        for note in groups.notes:
            console.notice(note)
        result = contrast_result(report)
        result.values["files"] = files
        result.warnings += fit_warnings(by, fitted)
        console.show(result, json)
    if files:
        how = f", made by --select {options.select}," if options.select else ""
        console.notice(f"The groups' fits{how} are in {' and '.join(files)}.")
    if not all(group.record.converged for group in fitted.values()):
        raise Exit(console.NOT_CONVERGED)


def _files(output: str, groups: list[str]) -> list[str]:
    """A group's name goes into its file's, unless little of it would be left; then the groups are numbered."""
    names = [re.sub(r"[^\w.-]+", "_", group)[:40] for group in groups]
    if len({name.casefold() for name in names}) < len(names):
        names = [str(k + 1) for k in range(len(names))]
    stem, suffix = os.path.splitext(output)
    return [f"{stem}-{name}{suffix or '.json'}" for name in names]
