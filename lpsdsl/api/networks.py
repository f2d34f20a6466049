"""The methods of a Fit that measure its network."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.core.networks import centralities_of
from lpsdsl.api.inputs import read_options
from lpsdsl.api.tables import Tables
from lpsdsl.networks.centrality import edge_figures
from lpsdsl.outputs.centrality import centrality_result


class Networks:
    _core: Fitted

    def centrality(
        self,
        data: Any = None,
        *,
        given: Mapping[str, Any] | None = None,
        groups: Any = None,
        counts: Any = None,
        **reading: Any,
    ) -> Tables:
        """Each node's centralities; predictability needs `data`. `given` chooses one network of a moderated model.

        `groups`, as for `plot`, adds the bridges between them.
        """
        fitted = self._core.at(given)
        measures, warnings = centralities_of(fitted, fitted.record, data, read_options(counts, reading), groups)
        return Tables(centrality_result(measures, edge_figures(fitted.compiled.structure, fitted.record), warnings))
