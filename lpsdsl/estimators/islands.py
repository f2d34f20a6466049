"""The refusal of methods that compare a row with its single changes, where rules cut the rows into islands."""

from __future__ import annotations

from lpsdsl.errors import Refusal
from lpsdsl.estimators.mle import exact_is_affordable
from lpsdsl.estimators.objective import Sample


def require_connected(sample: Sample, method: str) -> None:
    space = sample.kernels.space
    if not space.connected:
        rules = space.describe([group for group in space.groups if not group.connected])
        cause = f"changes one variable at a time, which may not lead from one row to another under {rules}"
        if exact_is_affordable(sample):
            raise Refusal(method, cause, "Use `--method mle`")
        raise Refusal(method, cause, f"Use `--method {'mcmle' if space.can_draw else 'lps'}`, without --select")
