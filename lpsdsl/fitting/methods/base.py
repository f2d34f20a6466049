"""What several methods share."""

from __future__ import annotations

from lpsdsl.compiler.kernels import Kernels
from lpsdsl.fitting.covariance.flatness import without_hessian
from lpsdsl.fitting.estimation import Estimate, Method, Uncertainty


class WithoutFormula(Method):
    """A method whose standard errors only the bootstrap gives."""

    def uncertainty(self, fitted: Estimate, withheld: str | None) -> Uncertainty:
        reason = withheld or f"`{self.name}` has no formula for them; use --bootstrap"
        return Uncertainty.none(without_hessian(fitted), reason)


def moves_per_row(kernels: Kernels) -> float:
    return float((kernels.sizes[kernels.visible] - 1).sum())
