"""The figures that a fit to a survey keeps."""

from __future__ import annotations

from dataclasses import dataclass

from lpsdsl.arrays import Floats


@dataclass(frozen=True)
class FTest:
    statistic: float
    df: float
    df_denominator: float
    p_value: float

    def __str__(self) -> str:
        return f"F = {self.statistic:.4f} on {self.df:,.4g} and {self.df_denominator:,.5g} df"


@dataclass(frozen=True, eq=False)
class Survey:
    """`df` is the number of clusters less that of the strata, and `effective_n` is Kish's.

    The rest is known only at the maximum of the likelihood. `design_effect` is the mean, over the weights, of the
    variance over that in a simple random sample, and `information` is what that sample would hold, as (θ, θ).
    With replicate weights, `replicates` may hold θ under each, whose squared deviations times `scale` are a variance.
    """

    df: int
    effective_n: float
    design_effect: float | None = None
    deviance_test: FTest | None = None
    pearson_test: FTest | None = None
    information: Floats | None = None
    finite_population: bool = False
    replicate_method: str | None = None
    replicates: Floats | None = None
    scale: float = 0.0
