"""docs/language.md states the limits that the code holds, each in its own row."""

import re
from pathlib import Path

import pytest

from lpsdsl import schema
from lpsdsl.symbolic import limits

TABLE = (Path(__file__).parents[2] / "docs" / "language.md").read_text("utf-8").partition("## Limits")[2]
ROWS = re.findall(r"^\| (.+) \| (\d.*) \|$", TABLE, re.MULTILINE)
HELD = {name: value for name, value in vars(limits).items() if name.startswith("MAX_")} | {
    "MAX_LEVELS": schema.MAX_LEVELS
}
# How each row begins, and its limits in order.
STATED = {
    "size of a model": ["MAX_MODEL_BYTES", "MAX_EDGES_BYTES"],
    "depth of brackets": ["MAX_NESTING"],
    "variables": ["MAX_VARIABLES"],
    "axes of an array": ["MAX_RANK", "MAX_INDICES"],
    "values of one variable": ["MAX_LEVELS", "MAX_STATES"],
    "size of an integer": ["MAX_INTEGER", "MAX_INTEGER_POWER"],
    "exponent": ["MAX_EXPONENT"],
    "factors in one product": ["MAX_DEGREE"],
    "products in one expression": ["MAX_TEMPLATE_PRODUCTS"],
    "passes": ["MAX_PASSES"],
    "weights": ["MAX_WEIGHTS", "MAX_PAIR_WEIGHTS"],
    "products in all statistics": ["MAX_PRODUCTS", "MAX_FACTORS"],
    "values of one total": ["MAX_POSITIONS", "MAX_TABLE_CELLS"],
    "different totals": ["MAX_TOTALS", "MAX_TOTAL_PRODUCTS"],
    "products in `model.statistics`": ["MAX_FORMULA_PRODUCTS", "MAX_SUMMED_PRODUCTS"],
}


def written(name):
    value = HELD[name]
    return f"{value // 10**6} MB" if name.endswith("BYTES") else "10¹³" if value == 10**13 else f"{value:,}"


@pytest.mark.parametrize("beginning", STATED)
def test_a_row_states_its_own_limits(beginning):
    assert [at_most for what, at_most in ROWS if what.startswith(beginning)] == [
        "; ".join(map(written, STATED[beginning]))
    ]


def test_every_limit_has_a_row_and_every_row_a_limit():
    assert sorted(name for names in STATED.values() for name in names) == sorted(HELD)
    assert len(ROWS) == len(STATED)
