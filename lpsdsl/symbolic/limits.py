"""How large a model may be. docs/language.md lists these numbers."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

MAX_MODEL_BYTES = 4_000_000
MAX_EDGES_BYTES = 32_000_000
MAX_NESTING = 20
MAX_RANK = 16
MAX_INDICES = 32
MAX_VARIABLES = 100_000
MAX_STATES = 5_000_000
MAX_INTEGER = 1_000_000
MAX_EXPONENT = 32
MAX_DEGREE = 256
MAX_TEMPLATE_PRODUCTS = 20_000
MAX_PASSES = 20_000_000
MAX_WEIGHTS = 10_000_000
# Weights of single levels and their pairs are cheap, and a protein of 950 sites has this many.
MAX_PAIR_WEIGHTS = 200_000_000
MAX_PRODUCTS = 20_000_000
MAX_FACTORS = 80_000_000
MAX_POSITIONS = 1_000_000
MAX_TOTALS = 20_000
MAX_TOTAL_PRODUCTS = 100_000
MAX_TABLE_CELLS = 30_000_000
MAX_FORMULA_PRODUCTS = 1_000_000
MAX_SUMMED_PRODUCTS = 300_000
# Powers of an integer variable stay well inside the integers that a float holds exactly.
MAX_INTEGER_POWER = 10**13
# In haste, a count may reach this share of its limit, or this number.
_HASTY_SHARE, _ALWAYS_QUICK = 0.005, 5_000

_in_haste = ContextVar("in_haste", default=False)


class TooLarge(Exception):
    """A count is past its limit. Whoever knows the place in the model turns this into a mistake."""


class TooSlow(TooLarge):
    """A count is within its limit, but too large to build `in_haste`. That is no mistake."""


@contextmanager
def in_haste() -> Iterator[None]:
    """Inside this block, only what can be built between two keystrokes is."""
    before = _in_haste.set(True)
    try:
        yield
    finally:
        _in_haste.reset(before)


def check_at_most(limit: int, count: float, things: str) -> None:
    if count > limit:
        amount = f"{int(count):,}" if count < 10**15 else "over 10^15"
        raise TooLarge(f"{amount} {things}, and the limit is {limit:,}")
    if _in_haste.get() and count > max(_HASTY_SHARE * limit, _ALWAYS_QUICK):
        raise TooSlow(f"{int(count):,} {things}")


def check_products(count: float, width: int) -> None:
    """Refuse a table of `count` products with room for `width` factors each."""
    check_at_most(MAX_PRODUCTS, count, "products")
    check_at_most(MAX_FACTORS, count * width, "factors in its products")


def check_weights(count: float, products: float, width: int, things: str = "weights") -> None:
    """Refuse `count` weights, whose statistics hold `products` in all."""
    if products == count and width <= 2:
        return check_at_most(MAX_PAIR_WEIGHTS, count, things)
    check_at_most(MAX_WEIGHTS, count, things)
    check_products(products, width)
