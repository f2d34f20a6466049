"""Pictures of a fit. The modules here need the `plot` extra; call `require_extra` before importing them."""

from __future__ import annotations

from importlib import import_module

from lpsdsl.errors import LpsdslError

# The formats of files, each with the metadata to leave out so that the same picture gives the same bytes.
FORMATS: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": dict.fromkeys(["Date", "Creator", "Type", "Format"]),
    "pdf": {"CreationDate": None},
}


def require_extra(purpose: str, *modules: str) -> None:
    for module in ("matplotlib", *modules):
        try:
            import_module(module)
        except ImportError as error:
            raise LpsdslError(
                f"{purpose} needs the plot extra, and {module} cannot be imported. "
                'In the lpsdsl folder, run: pip install ".[plot]"'
            ) from error
