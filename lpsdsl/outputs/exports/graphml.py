"""The network as GraphML: variables and factors are nodes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.symbolic.network import Network
from lpsdsl.symbolic.structure import Structure

_KEYS = {
    "node": {
        "label": "string",
        "role": "string",
        "kind": "string",
        "states": "string",
        "bias": "double",
        "strength": "double",
    },
    "edge": {"weight": "double", "magnitude": "double", "signed": "boolean", "lag": "int"},
}
# XML has no way to write these, not even as character references.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def graphml_text(structure: Structure, weights: Floats) -> str:
    network, variables = Network(structure), structure.variables
    values, arrows = network.weigh(weights), network.arrows
    directed = len(arrows.links) > 0
    biases = np.array([0.0 if v.role != "given" and v.domain.size == 2 else np.nan for v in variables])
    single = network.order == 1
    biases[network.scopes[single, 0]] = np.where(network.signed, values, np.nan)[single]
    factors = np.flatnonzero((network.order > 2) & (values != 0)).tolist()
    names = [variable.label for variable in variables] + [" × ".join(network.labels(link)) for link in factors]
    ids = [quoteattr(name) for name in _distinct(map(_writable, names))]

    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">']
    lines += [
        f'  <key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>'
        for owner, keys in _KEYS.items()
        for name, kind in keys.items()
        if name != "lag" or directed
    ]
    lines.append(f'  <graph edgedefault="{"directed" if directed else "undirected"}">')
    strengths = network.strengths(values).tolist()
    for v in network.shown.tolist():
        variable, strength = variables[v], strengths[v]
        data: dict[str, object] = {"label": variable.label, "role": variable.role, "kind": variable.domain.kind}
        data |= {"states": json.dumps(variable.state_names, ensure_ascii=False), "strength": strength}
        data |= {} if np.isnan(biases[v]) else {"bias": float(biases[v])}
        lines.append(f"    <node id={ids[v]}>{_data(data)}</node>")
    for node in range(len(variables), len(ids)):
        lines.append(f"    <node id={ids[node]}>{_data({'label': names[node], 'role': 'factor'})}</node>")

    edges = np.setdiff1d(network.edges[values[network.edges] != 0], arrows.links)
    joins = list(zip(edges.tolist(), *network.scopes[edges, :2].T.tolist(), strict=True))
    for node, link in enumerate(factors, len(variables)):
        joins += [(link, v, node) for v in network.scopes[link, : network.order[link]].tolist()]
    lags = dict(zip(arrows.links.tolist(), arrows.steps.tolist(), strict=True))
    if directed:
        # Readers refuse a graph with both kinds of edge, so one within an occasion goes both ways.
        joins += [(link, target, source) for link, source, target in joins]
        joins += np.column_stack([arrows.links, arrows.sources, arrows.targets])[values[arrows.links] != 0].tolist()
    numbers, signed = values.tolist(), network.signed.tolist()
    lines += [
        f'    <edge source={ids[source]} target={ids[target]}><data key="weight">{numbers[link]}</data>'
        f'<data key="magnitude">{abs(numbers[link])}</data><data key="signed">{str(signed[link]).lower()}</data>'
        + f'<data key="lag">{lags.get(link, 0)}</data>' * directed
        + "</edge>"
        for link, source, target in joins
    ]
    return "\n".join([*lines, "  </graph>", "</graphml>", ""])


def _writable(text: str) -> str:
    return _FORBIDDEN.sub(lambda match: ascii(match[0])[1:-1], text)


def _distinct(names: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "'"
        taken[name] = None
    return list(taken)


def _data(values: Mapping[str, object]) -> str:
    # A parser would turn a bare carriage return into a line feed.
    texts = {key: escape(_writable(str(value)), {"\r": "&#13;"}) for key, value in values.items()}
    return "".join(f'<data key="{key}">{text}</data>' for key, text in texts.items())
