"""A Markov network in the UAI competition's format."""

from __future__ import annotations

import json

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import LpsdslWarning
from lpsdsl.outputs.exports.refusals import link_name, refusal, require_no_given
from lpsdsl.symbolic.network import Network, constant
from lpsdsl.symbolic.structure import Structure

MAX_ENTRIES = 10_000_000
# How far from 0 a logarithm can lie before its potential leaves the normal range of each precision.
_SINGLE_REACH, _DOUBLE_REACH = 87.0, 700.0

Factors = dict[tuple[int, ...], Floats]


def uai_text(structure: Structure, weights: Floats) -> tuple[str, list[LpsdslWarning]]:
    """One factor for each variable and each link; their product is q."""
    network = Network(structure)
    require_no_given("uai", network)
    sizes = [variable.domain.size for variable in structure.variables]
    _require_small_tables(network, sizes)
    factors: Factors = {(v,): np.zeros(size) for v, size in enumerate(sizes)}
    for links, tables in network.tables(weights):
        scopes = network.scopes[links, : tables.ndim - 1].tolist()
        factors.update((tuple(scope), table) for scope, table in zip(scopes, tables, strict=True) if table.any())
    _tie_lone_variables(factors, sizes)
    share = constant(structure, weights) / len(sizes)
    for v in range(len(sizes)):
        factors[v,] = factors[v,] + share
    warnings = _range_warnings(structure, factors)

    # pyAgrum takes every scope for a descending one; written so, the file is right for all readers.
    scopes = sorted(factors, key=lambda scope: (len(scope), scope))
    lines = ["MARKOV", str(len(sizes)), " ".join(map(str, sizes)), str(len(scopes))]
    lines += [" ".join(map(str, [len(scope), *scope[::-1]])) for scope in scopes]
    for scope in scopes:
        potentials = np.exp(factors[scope].T).ravel().tolist()
        lines += ["", str(len(potentials)), " ".join(map(_decimal, potentials))]
    return "\n".join(lines) + "\n", warnings


def _tie_lone_variables(factors: Factors, sizes: list[int]) -> None:
    """pgmpy knows only variables that share a factor with another. A table of ones changes no probability."""
    tied = {v for scope in factors if len(scope) > 1 for v in scope}
    hub = int(np.argmin(sizes))
    lone = [v for v in range(len(sizes)) if v not in tied and v != hub]
    if hub not in tied and not lone and tied:
        lone = [min(tied)]
    for v in lone:
        low, high = sorted((hub, v))
        factors[low, high] = np.zeros((sizes[low], sizes[high]))


def uai_names(structure: Structure) -> str:
    """What the file's variable and state numbers stand for."""
    entries = ({"label": v.label, "role": v.role, "states": list(v.state_names)} for v in structure.variables)
    return "[\n " + ",\n ".join(map(json.dumps, entries)) + "\n]\n"


def _decimal(value: float) -> str:
    """Some readers stop at an exponent."""
    text = repr(value)
    return np.format_float_positional(value, trim="0") if "e" in text else text


def _require_small_tables(network: Network, sizes: list[int]) -> None:
    bits = np.log2([*sizes, 1])[network.scopes].sum(axis=1)
    if np.exp2(np.minimum(bits, 62)).sum() > MAX_ENTRIES:
        largest = link_name(network, int(bits.argmax()))
        reason = f"its tables would have over {MAX_ENTRIES:,} entries; the largest is that of {largest}"
        raise refusal("uai", reason, "graphml or csv")


def _range_warnings(structure: Structure, factors: Factors) -> list[LpsdslWarning]:
    reach, scope = max((float(np.abs(table).max()), scope) for scope, table in factors.items())
    labels = ", ".join(structure.variables[v].label for v in scope)
    extreme = f"the factor of ({labels}) has a potential of exp(±{reach:.0f})"
    if reach > _DOUBLE_REACH:
        raise refusal("uai", f"{extreme}, which no reader's numbers reach", "graphml or csv")
    if reach > _SINGLE_REACH:
        message = f"{extreme}. Readers in single precision, such as pyAgrum, will get it wrong"
        return [LpsdslWarning("extreme-potentials", message)]
    return []
