"""Sums of exp(Σ field · monomial) over the states of discrete variables, batched over rows.

Arrays put the rows last: fields and means are (fields, rows), with a field for each monomial and then
those of each lookup; offsets are (lookups, rows).
"""

from lpsdsl.elimination.lookups import Lookup
from lpsdsl.elimination.problem import Problem
from lpsdsl.elimination.summation import JointPosterior, Summation

__all__ = ["JointPosterior", "Lookup", "Problem", "Summation"]
