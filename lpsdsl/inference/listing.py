"""Two names of `evidence`, in the form that other packages import."""

from __future__ import annotations

from lpsdsl.arrays import Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.inference.evidence import can_list_table, completed
from lpsdsl.patterns import Rows

can_list = can_list_table


def whole_table(kernels: Kernels, evidence: Rows) -> tuple[Rows, Ints, None]:
    return *completed(kernels, evidence), None
