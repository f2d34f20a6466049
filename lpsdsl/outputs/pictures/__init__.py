"""Pictures of a fit. The modules here need the `plot` extra; call `require_extra` before importing them."""

from __future__ import annotations

from importlib import import_module

from lpsdsl.errors import LpsdslError


def require_extra(purpose: str, *modules: str) -> None:
    for module in ("matplotlib", "networkx", *modules):
        try:
            import_module(module)
        except ImportError as error:
            raise LpsdslError(
                f"{purpose} needs the plot extra, and {module} cannot be imported. "
                'In the lpsdsl folder, run: pip install ".[plot]"'
            ) from error
