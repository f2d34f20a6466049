"""Entropy and heat capacity as text and as JSON."""

from __future__ import annotations

from typing import Any

from lpsdsl.inference.entropy import Entropy
from lpsdsl.outputs.answers import records, with_error
from lpsdsl.outputs.saved import plain, warning_entries
from lpsdsl.outputs.text import Listing, facts, number


def heat_columns(found: Entropy) -> dict[str, Any]:
    return {"temperature": found.temperatures, "value": found.heat_capacity, "se": found.heat_capacity_se}


def entropy_document(found: Entropy) -> dict[str, Any]:
    return {
        "bits": plain(found.bits),
        "bits_se": plain(found.bits_se),
        "independent_bits": plain(found.independent_bits),
        "independent_bits_se": plain(found.independent_bits_se),
        "heat_capacity": records(heat_columns(found)),
        "exact": found.exact,
        "warnings": warning_entries(found.warnings),
    }


def entropy_text(found: Entropy) -> str:
    digits, error = 5 if found.exact else 3, (found.bits_se**2 + found.independent_bits_se**2) ** 0.5
    gap = with_error(round(found.independent_bits - found.bits, digits), error, digits)
    figures = [
        ("Entropy", f"{with_error(found.bits, found.bits_se, digits)} bits per row"),
        ("If independent", f"{with_error(found.independent_bits, found.independent_bits_se, digits)} bits"),
        ("Difference", f"{gap} bits, the multi-information"),
    ]
    rows = [
        (f"{temperature:g}", number(round(value, 4)), number(max(se, 1e-4)) if se else "")
        for temperature, value, se in zip(*heat_columns(found).values(), strict=True)
    ]
    note = "The heat capacity is Var(ψ) / T² when every log weight ψ is divided by T; the model itself has T = 1. "
    note += (
        "All figures are exact." if found.exact else "Each ± is the error of sampling the model, not that of the fit."
    )
    return (
        f"{facts(figures)}\n\n{Listing('Heat capacity', ('temperature', 'heat capacity', '± se'), rows, '>>>', note)}"
    )
