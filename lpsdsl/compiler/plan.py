"""The compiled kernels in words, for `lpsdsl show --plan`."""

from __future__ import annotations

from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels, describe_cost
from lpsdsl.compiler.polynomial import OrderBlock
from lpsdsl.elimination import Summation


def _describe_summation(summation: Summation) -> str:
    if not summation.affordable:
        limit = describe_cost(budget().most_terms)
        return f"out of reach: {describe_cost(summation.cost)} terms, over the limit of {limit}"
    return "; ".join(
        f"{len(part.variables):,} by {part.way}, {describe_cost(part.cost)} terms" for part in summation.parts
    )


def _describe_block(block: OrderBlock) -> str:
    height, width = block.shape
    how = "a dense" if block.dense else "a sparse"
    return f"{len(block.positions):,} monomials, as {how} {height:,} × {width:,} matrix product"


def describe_plan(kernels: Kernels) -> str:
    weights, marginal = kernels.weights, kernels.hidden_sum
    tying = "one monomial each" if weights.plain else f"through {len(weights.weight):,} coefficients"
    steps = [
        ("basis columns", f"{kernels.columns.count:,}"),
        ("monomials", f"{len(kernels.columns.monomials):,}"),
        ("free weights", f"{kernels.size:,}, {tying}"),
    ]
    if linear := len(marginal.base.linear_positions):
        steps.append(("linear block", f"{linear:,} monomials, as a vector product"))
    steps += [(f"order {block.order} block", _describe_block(block)) for block in marginal.base.blocks]
    if tabled := [factor for factor in kernels.total_factors if factor.tables]:
        rows, cells = sum(len(t.terms) for t in tabled), sum(t.values.size for t in tabled)
        steps.append(("totals", f"{len(tabled):,}, with {rows:,} statistics as tables of {cells:,} cells in all"))
    if kernels.space.restricted:
        connect = "connect" if kernels.space.connected else "may not connect"
        steps.append(("rules", f"{len(kernels.structure.rules):,}, as masks; single changes {connect} the rows"))
    if not kernels.linear:
        field_map = marginal.field_map
        steps.append(("hidden fields", f"{field_map.count:,}, from {len(field_map.positions):,} monomials"))
        steps.append(("hidden sum", _describe_summation(marginal.summation)))
    steps.append(("exact log Z", _describe_summation(kernels.partition.summation)))
    return "\n".join(f"{name:<15}{text}" for name, text in steps)
