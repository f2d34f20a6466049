"""A command's result in Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lpsdsl.api.core.likeliest import most_likely
from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.api.inputs import issue
from lpsdsl.data import to_frame
from lpsdsl.outputs.result import Columns, Result


class Tables:
    """The keys of the command's `--json` as attributes, with each table as a polars frame."""

    def __init__(self, result: Result, **instead: Any) -> None:
        issue(result.warnings)
        self._result, self.warnings = result, list(result.warnings)
        for key, value in {**result.values, **instead}.items():
            if not hasattr(type(self), key):
                setattr(self, key, to_frame(value) if isinstance(value, Columns) else value)

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any: ...

    def __repr__(self) -> str:
        return self._result.text()

    def _repr_html_(self) -> str:
        from lpsdsl.outputs.markup import result_html

        return result_html(self._result)


def likeliest_frame(model: ModelAt, count: int, labels: Sequence[str], given: Any, seed: int) -> Any:
    result, frame = most_likely(model, count, labels, given, seed)
    issue(result.warnings)
    return frame
