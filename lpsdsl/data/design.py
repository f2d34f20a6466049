"""A survey's weights, strata and clusters: from a frequency table to a `Design`.

With a design, the table ends in the columns of the strata and the clusters, where there are any, and its counts
are rows × 3: how many rows each entry stands for, the sum of their weights, and the sum of the weights' squares.
The sums of any replicate weights follow.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.data.blocks import Block, lookup_table
from lpsdsl.data.cells import Cell, is_among, plain, shown, tidy
from lpsdsl.data.counting import FrequencyTable, count_rows, stacked
from lpsdsl.data.numbers import BadCell, read_numbers
from lpsdsl.data.packing import merge_weighted
from lpsdsl.data.replicates import factors_of, variance_scale
from lpsdsl.data.request import Request
from lpsdsl.data.row_filter import locating
from lpsdsl.data.table import Remarks
from lpsdsl.errors import DataError, counted, some_of
from lpsdsl.patterns import MISSING, Design, Patterns, Replicates, Rows


def surveyed(rows: Rows, frequencies: FrequencyTable, requests: Sequence[Request], remarks: Remarks) -> Patterns:
    """`rows` holds the states of the frequency table's rows. Those that are equal within a cluster become one entry."""
    design = design_by_row(frequencies, requests, remarks)
    assert frequencies.counts is not None
    first, pattern = distinct_rows(rows.states[design.pattern])
    keys = np.column_stack([pattern, design.stratum, *([] if design.cluster is None else [design.cluster])])
    entries, sums = merge_weighted(keys, frequencies.counts[design.pattern], design.clustered)
    count, weight, square = sums[:, :3].T.copy()
    merged = replace(design, pattern=entries[:, 0], stratum=entries[:, 1], rows=count, weight=weight, square=square)
    merged = replace(merged, cluster=entries[:, 2]) if design.clustered else merged
    merged = replace(merged, factors=sums[:, 3:] / weight[:, None]) if design.replicates else merged
    return Patterns.surveyed(rows.take(design.pattern[first]), merged)


def design_by_row(frequencies: FrequencyTable, requests: Sequence[Request], remarks: Remarks) -> Design:
    """An entry for each row of the frequency table that has any weight. Its `pattern` is the row's number."""
    request, block, sums = requests[0], frequencies.block, frequencies.counts
    assert sums is not None
    if not (weighed := sums[:, 1] > 0).any():
        raise DataError(f"every {'count' if request.weights is None else 'weight'} in {request.table.name} is 0")
    groups = block.columns(slice(len(block.legends) - len(request.groups), None))
    _refuse_gaps(groups, requests)
    drawn = _whole_sample(requests) if request.where and not request.replicates else FrequencyTable(groups, sums)
    strata, clusters = (_names(drawn.block, request, role) for role in ("strata", "cluster"))
    stratum, cluster = _numbered(groups, request, strata, clusters)[weighed].T
    present, stratum = np.unique(stratum, return_inverse=True)
    all_sizes = _sizes(drawn, request, strata, clusters)
    sizes, names_recur = all_sizes[present], "cluster" in request.groups and int(all_sizes.sum()) > len(clusters)
    population = _population(groups, weighed, stratum, sizes, [strata[s] for s in present], requests)
    if request.replicates:
        sizes = sizes.clip(min=2)
    _refuse_lone_clusters([strata[s] for s in present[sizes <= 1]], request, names_recur)

    cluster = np.unique(stratum * len(clusters) + cluster, return_inverse=True)[1]
    count, weight, square = sums[weighed, :3].T
    cluster = cluster if "cluster" in request.groups else None
    design = Design(np.flatnonzero(weighed), stratum, cluster, count, weight, square, sizes, population)
    if request.replicates:
        method = str(request.replicate_method).lower()
        replicates = Replicates(variance_scale(method, len(request.replicates)), method)
        factors = factors_of(weight, sums[weighed, 3:], request.table.name)
        design = replace(design, replicates=replicates, factors=factors)
    remarks.note(_description(request, sizes))
    if unweighed := sums[~weighed, 0].sum():
        remarks.note(f"left out for a weight of 0: {counted(round(unweighed), 'row')}")
    return design


def _columns_of(role: str, requests: Sequence[Request]) -> list[tuple[Request, int]]:
    return [(request, column) for request in requests if isinstance(column := request.groups[role], int)]


def _refuse_gaps(groups: Block, requests: Sequence[Request]) -> None:
    for (role, column), legend in zip(requests[0].groups.items(), groups.legends, strict=True):
        # Replicate weights make their own clusters.
        if column is None:
            continue
        if gaps := [cell for cell in legend.values() if _identifier(cell, requests[0]) is None]:
            if not isinstance(column, int):
                row = int(np.isin(column[0], [c for c, cell in column[1].items() if cell in gaps]).argmax())
                raise DataError(f"`{role}` has no value for row {row + 1}")
            with locating(_columns_of(role, requests)):
                problem = f"is missing, and --{role} needs a value in every row"
                raise BadCell(gaps, problem, "fill it in, or delete the row")


def _whole_sample(requests: Sequence[Request]) -> FrequencyTable:
    """The strata and clusters of all rows. A cluster that `where` empties was drawn too, and adds to the variance."""
    clustered = "cluster" in requests[0].groups
    whole = [
        replace(r, columns=(), where=(), boxes=(), weights=None, counts=None if clustered else r.counts)
        for r in requests
    ]
    return stacked(map(count_rows, whole), whole[0])


def _names(groups: Block, request: Request, role: str) -> list[str]:
    legend = dict(zip(request.groups, groups.legends, strict=True)).get(role, {0: "all"})
    names = {_identifier(cell, request) for cell in legend.values()}
    return sorted(name for name in names if name is not None)


def _identifier(cell: Cell, request: Request) -> str | None:
    """None if it is missing. Identifiers keep their letter case, unlike levels; only 1 and 1.0 are one."""
    if type(cell) is str and cell.isdecimal() and cell.isascii() and len(cell) < 16:
        # There can be millions of these, and as whole numbers they need no parsing.
        return None if int(cell) in request.missing else cell
    return None if is_among(cell, request.missing) else plain(tidy(cell or ""))


def _numbered(groups: Block, request: Request, strata: list[str], clusters: list[str]) -> Ints:
    """Entries × 2: the places of their stratum and their cluster among these names."""
    places = np.zeros((len(groups), 2), np.intp)
    for j, (role, legend) in enumerate(zip(request.groups, groups.legends, strict=True)):
        if role == "fpc":
            continue
        names = clusters if role == "cluster" else strata
        identifiers = (_identifier(cell, request) for cell in legend.values())
        numbers = [MISSING if name is None else bisect_left(names, name) for name in identifiers]
        places[:, int(role == "cluster")] = lookup_table(legend, numbers, np.intp)[groups.codes[:, j]]
    return places


def _sizes(drawn: FrequencyTable, request: Request, strata: list[str], clusters: list[str]) -> Ints:
    """The number of clusters in each stratum, or of rows if there are no clusters."""
    places = _numbered(drawn.block, request, strata, clusters)
    known = (places != MISSING).all(axis=1)
    if "cluster" in request.groups:
        pairs = np.unique(places[known] @ [len(clusters), 1])
        return np.bincount(pairs // len(clusters), minlength=len(strata))
    rows: Floats = np.ones(len(places)) if drawn.counts is None else drawn.counts.reshape(len(places), -1)[:, 0]
    return np.rint(np.bincount(places[known, 0], rows[known], len(strata))).astype(np.intp)


def _population(
    groups: Block, weighed: Flags, stratum: Ints, sizes: Ints, names: list[str], requests: Sequence[Request]
) -> Floats | None:
    """What --fpc gives for each stratum. `stratum` numbers those of the `weighed` entries."""
    request = requests[0]
    if "fpc" not in request.groups:
        return None
    j, unit = list(request.groups).index("fpc"), "cluster" if "cluster" in request.groups else "row"
    with locating(_columns_of("fpc", requests)):
        numbers = read_numbers(groups.legends[j], request.missing, request.table.header.separator, "fpc", Remarks())
    stated, population = lookup_table(groups.legends[j], numbers)[groups.codes[weighed, j]], np.zeros(len(sizes))
    population[stratum] = stated
    for s in [*stratum[stated != population[stratum]][:1], *np.flatnonzero(population < sizes)[:1]]:
        values = np.unique(stated[stratum == s])
        where = f" in the stratum {shown(names[s])}" * ("strata" in request.groups)
        fault = "several values" if len(values) > 1 else f"{values[0]:g}, but {counted(int(sizes[s]), unit)} were drawn"
        raise DataError(
            f"{request.table.name}: --fpc has {fault}{where}\n"
            f"  it is the number of {unit}s in the stratum's whole population, and not a share"
        )
    return population


def _refuse_lone_clusters(strata: list[str], request: Request, names_recur: bool) -> None:
    """Where clusters' `names_recur` in several strata, only the strata keep those clusters apart."""
    unit = "cluster" if "cluster" in request.groups else "row"
    if strata and "strata" not in request.groups:
        raise DataError(f"{request.table.name} has only one {unit}, and sampling error needs two or more to compare")
    if strata:
        which = f"strata {some_of(map(shown, strata))} have" if strata[1:] else f"stratum {shown(strata[0])} has"
        summed, also = (", adding up their --fpc", " and --fpc") if "fpc" in request.groups else ("", "")
        raise DataError(
            f"{request.table.name}: the {which} only one {unit}, and sampling error needs two or more to compare\n"
            f"  merge it with a similar stratum in the data{summed}, or leave out --strata{also}, which tends to "
            "widen the errors"
            + "\n  first give each cluster a name of its own, since several strata use the same names"
            * names_recur
        )


def _description(request: Request, sizes: Ints) -> str:
    weights = "equal weights" if request.weights is None else "sampling weights"
    if isinstance(request.weights, int):
        weights += f" from {shown(request.table.header.names[request.weights])}"
    if request.replicates:
        return f"{weights}; {len(request.replicates):,} replicate weights ({request.replicate_method})"
    units = counted(int(sizes.sum()), "cluster" if "cluster" in request.groups else "row")
    strata = f" in {len(sizes):,} {'strata' if len(sizes) > 1 else 'stratum'}" if "strata" in request.groups else ""
    strata += ", from a finite population" * ("fpc" in request.groups)
    return f"{weights}; {units}{strata}" if request.groups else weights
