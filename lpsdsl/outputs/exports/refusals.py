"""What a format may be unable to hold, and how that is said."""

from __future__ import annotations

from lpsdsl.errors import LpsdslError, LpsdslWarning, some_of
from lpsdsl.symbolic.names import spelled, written
from lpsdsl.symbolic.network import Network
from lpsdsl.symbolic.structure import Structure


def refusal(to: str, reason: str, instead: str) -> LpsdslError:
    return LpsdslError(f"{to} cannot hold this model: {reason}. Export it to {instead}")


def left_out(to: str, structure: Structure, whole: bool) -> tuple[LpsdslWarning, ...]:
    """No format holds a function of a total or a `require`. One that states the `whole` distribution must refuse."""
    parts = [f"the function of a total in `{name}`" for name in structure.tabled_families]
    parts += [f"`{requirement.text}`" for requirement in structure.requirements]
    if parts and whole:
        raise refusal(to, f"the format has no place for {some_of(parts)}", "csv")
    message = f"the export has no place for {some_of(parts)}, so it is only a part of the model"
    return (LpsdslWarning("partial-export", message),) if parts else ()


def link_name(network: Network, link: int) -> str:
    return f"({some_of(map(spelled, network.labels(link)))})"


def require_no_given(to: str, network: Network) -> None:
    if given := [written(v) for v in network.structure.variables if v.role == "given"]:
        reason = f"the format states one joint distribution, and the model is conditional on {some_of(given)}"
        raise refusal(to, reason, "graphml or csv")


def require_pairwise(to: str, network: Network) -> None:
    if network.order.max(initial=0) > 2:
        link = int((network.order > 2).argmax())
        reason = (
            f"the format has pairs only, and a term joins {network.order[link]} variables {link_name(network, link)}"
        )
        raise refusal(to, reason, general_formats(network))


def general_formats(network: Network) -> str:
    structure = network.structure
    conditional = any(variable.role == "given" for variable in structure.variables)
    return (
        "graphml or csv"
        if conditional or structure.tabled_families or structure.requirements
        else "uai, graphml or csv"
    )
