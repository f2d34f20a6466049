"""The network of a fit at given values, and its centralities."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from lpsdsl.api.core import conditions
from lpsdsl.api.core.compiled import Compiled, require_data_for
from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.api.core.plot_choices import members_of
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.data import Dataset
from lpsdsl.errors import DataError, FitError
from lpsdsl.fitting.record import FitRecord
from lpsdsl.networks.centrality import centralities, edge_figures
from lpsdsl.networks.graph import Graph
from lpsdsl.networks.moderation import at_given, rows_at
from lpsdsl.outputs.centrality import centrality_result
from lpsdsl.outputs.result import Result
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.read_options import ReadOptions
from lpsdsl.warning_codes import Affects, affecting


@dataclass(frozen=True, eq=False, kw_only=True)
class _AtLevel(Compiled):
    """The model `whole` without the variables that `row` holds. It reads only the rows that have those values."""

    whole: Compiled
    row: Rows
    named: str

    def read(self, data: Any, options: ReadOptions, mapper: Mapper = map) -> Dataset:
        dataset = self.whole.read(data, options, mapper)
        patterns = rows_at(dataset.patterns, self.row)
        if not len(patterns):
            raise DataError(f"no row of the data has {self.named}. Leave the data out to get the network alone")
        return replace(
            dataset, variables=tuple(compress(dataset.variables, self.row.states[0] == MISSING)), patterns=patterns
        )


def at_level(whole: Compiled, record: FitRecord, given: Mapping[str, Any]) -> tuple[Compiled, FitRecord]:
    if not isinstance(given, Mapping):
        raise FitError('`given` maps each label to one value, as in {"group": 1}')
    row = conditions.held(whole, given)
    for v in np.flatnonzero(row.states[0] != MISSING).tolist():
        if (variable := whole.variables[v]).role != "given":
            raise FitError(
                f"--given chooses a network by a variable declared `given`, and {variable.label} is {variable.role}"
            )
    structure, record = at_given(whole.structure, record, row)
    named = " and ".join(f"{label} = {value}" for label, value in given.items())
    return _AtLevel(whole.program, whole.edges, Kernels(structure), whole=whole, row=row, named=named), record


def centralities_of(fit: ModelAt, record: FitRecord, data: Any, reading: ReadOptions, groups: Any) -> Result:
    """With what spoils them: the warnings from reading, and those of the fit that bear on its edges."""
    Graph(fit.compiled.structure).require_network("centrality")
    require_data_for(reading, data)
    kept = None if data is None else fit.kept(fit.compiled.read(data, reading), "drop")
    noticed = affecting(Affects.EDGES, record.warnings)
    members = None if groups is None else members_of(groups, [variable.label for variable in fit.compiled.variables])
    measures = centralities(fit.compiled.kernels, record, kept.patterns if kept else None, members)
    edges = edge_figures(fit.compiled.structure, record)
    return centrality_result(measures, edges, (kept.warnings if kept else ()) + noticed)
