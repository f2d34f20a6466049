"""The .bm language: text → syntax tree → checks → Structure.

`parse` gives a Program, whose `declarations` tell the data reader what to look for. `build` joins it
with the completed variables. Both raise one ModelError that lists every mistake with its place.
"""

from lpsdsl.language.builder import build, check_without_data
from lpsdsl.language.edges import read_edges
from lpsdsl.language.program import Program, declared_variables
from lpsdsl.language.reading import parse, parse_bytes, parse_file

__all__ = [
    "Program",
    "build",
    "check_without_data",
    "declared_variables",
    "parse",
    "parse_bytes",
    "parse_file",
    "read_edges",
]
