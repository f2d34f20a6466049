"""Two names of `typesetting`, where other packages import them."""

from lpsdsl.symbolic.typesetting import UNIT_INDEX, Summand

__all__ = ["UNIT_INDEX", "Summand"]
