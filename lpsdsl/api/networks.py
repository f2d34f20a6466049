"""The methods of a Fit that measure its network."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lpsdsl.api.core.fitted import Fitted
from lpsdsl.api.core.networks import centralities_of
from lpsdsl.api.inputs import issue, read_options
from lpsdsl.data import to_frame
from lpsdsl.networks.centrality import Centralities, edge_figures
from lpsdsl.networks.figures import Figures
from lpsdsl.outputs.centrality import centrality_text, coefficients, difference_columns, node_columns


class CentralityTables:
    """`nodes` and `differences` are polars frames, and `stability` maps each measure to its CS coefficient.

    `differences` is None without a bootstrap, and `stability` without the refits of `stability=`.
    """

    def __init__(self, found: Centralities, edges: Figures) -> None:
        differences = difference_columns(found, edges)
        self.nodes, self.stability = to_frame(node_columns(found)), coefficients(found)
        self.differences = None if differences is None else to_frame(differences)
        self._text = centrality_text(found, edges)

    def __repr__(self) -> str:
        return self._text


class Networks:
    _core: Fitted

    def centrality(
        self, data: Any = None, *, given: Mapping[str, Any] | None = None, counts: Any = None, **reading: Any
    ) -> CentralityTables:
        """Each node's centralities; predictability needs `data`. `given` chooses one network of a moderated model."""
        fitted = self._core.at(given)
        found, warnings = centralities_of(fitted, fitted.record, data, read_options(counts, reading))
        issue(warnings)
        return CentralityTables(found, edge_figures(fitted.compiled.structure, fitted.record))
