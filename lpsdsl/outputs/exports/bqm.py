"""A binary quadratic model, as dimod serialises it."""

from __future__ import annotations

import json

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import some_of
from lpsdsl.outputs.exports.coding import Coding, recoded
from lpsdsl.outputs.exports.refusals import refusal, require_no_given, require_pairwise
from lpsdsl.symbolic.names import spelled
from lpsdsl.symbolic.network import Network, constant
from lpsdsl.symbolic.structure import Structure


def bqm_json(structure: Structure, weights: Floats, coding: Coding | None) -> str:
    """The energy of a state is −log q, constant included."""
    variables, declared = structure.variables, Network(structure)
    require_no_given("dimod", declared)
    if wide := [spelled(v.label) for v in variables if v.domain.size != 2]:
        reason = f"the format has two-state variables only, unlike {some_of(wide)}"
        raise refusal("dimod", reason, "uai, graphml or csv")
    require_pairwise("dimod", declared)
    coding = coding or ("spin" if any(v.domain.kind == "spin" for v in variables) else "binary")
    network = Network(recoded(structure, coding))
    energies = 0.0 - network.weigh(weights)
    linear, single = np.zeros(len(variables)), network.order == 1
    linear[network.scopes[single, 0]] = energies[single]
    edges = network.edges[energies[network.edges] != 0]
    document = {
        "type": "BinaryQuadraticModel",
        "version": {"bqm_schema": "3.0.0"},
        "use_bytes": False,
        "index_type": "int32",
        "bias_type": "float64",
        "num_variables": len(variables),
        "num_interactions": len(edges),
        "variable_labels": [variable.label for variable in variables],
        "variable_type": coding.upper(),
        "offset": 0.0 - constant(network.structure, weights),
        "info": {
            "states": {v.label: list(v.state_names) for v in variables},
            "hidden": [v.label for v in variables if v.role == "hidden"],
        },
        "linear_biases": linear.tolist(),
        "quadratic_biases": energies[edges].tolist(),
        "quadratic_head": network.scopes[edges, 0].tolist(),
        "quadratic_tail": network.scopes[edges, 1].tolist(),
    }
    return json.dumps(document, allow_nan=False) + "\n"
