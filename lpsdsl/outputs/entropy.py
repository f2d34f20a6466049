"""Entropy and heat capacity as a result."""

from __future__ import annotations

from lpsdsl.inference.entropy import Entropy
from lpsdsl.outputs.result import Columns, Result
from lpsdsl.outputs.text import Facts, Listing, monte_carlo_error, number, with_error


def entropy_result(entropy: Entropy) -> Result:
    heat = Columns(temperature=entropy.temperatures, value=entropy.heat_capacity, se=entropy.heat_capacity_se)
    digits, error = 5 if entropy.exact else 3, (entropy.bits_se**2 + entropy.independent_bits_se**2) ** 0.5
    gap = with_error(round(entropy.independent_bits - entropy.bits, digits), error, digits)
    figures = [
        ("Entropy", f"{with_error(entropy.bits, entropy.bits_se, digits)} bits per row"),
        ("If independent", f"{with_error(entropy.independent_bits, entropy.independent_bits_se, digits)} bits"),
        ("Difference", f"{gap} bits, the multi-information"),
    ]
    rows = [
        (f"{temperature:g}", number(round(value, 4)), monte_carlo_error(se))
        for temperature, value, se in zip(*heat.values(), strict=True)
    ]
    note = "The heat capacity is Var(ψ) / T² when every log weight ψ is divided by T; the model itself has T = 1. "
    note += (
        "All figures are exact." if entropy.exact else "Each ± is the error of sampling the model, not that of the fit."
    )
    listing = Listing("Heat capacity", ("temperature", "heat capacity", "± se"), rows, ">>>", note)
    values = {key: getattr(entropy, key) for key in ("bits", "bits_se", "independent_bits", "independent_bits_se")}
    return Result([Facts(figures), listing], values | {"heat_capacity": heat, "exact": entropy.exact}, entropy.warnings)
