"""Sums of exp(Σ field · monomial) over the states of discrete variables, batched over rows.

Arrays put the rows last: fields and means are (monomials, rows).
"""

from lpsdsl.elimination.problem import Problem
from lpsdsl.elimination.summation import MAX_COST, JointPosterior, Summation

__all__ = ["MAX_COST", "JointPosterior", "Problem", "Summation"]
