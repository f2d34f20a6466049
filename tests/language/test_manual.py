"""docs/language.md states the limits that the code holds."""

from pathlib import Path

import pytest

from lpsdsl.symbolic import limits

LIMITS = (Path(__file__).parents[2] / "docs" / "language.md").read_text("utf-8").partition("## Limits")[2]


@pytest.mark.parametrize("name", [name for name in vars(limits) if name.startswith("MAX_")])
def test_every_limit_is_stated(name):
    value = getattr(limits, name)
    written = f"{value // 10**6} MB" if name.endswith("BYTES") else "10¹³" if value == 10**13 else f"{value:,}"
    assert f" {written};" in LIMITS or f" {written} |" in LIMITS
