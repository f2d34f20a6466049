"""The symbolic model: basis columns, term families, and ϕ and ψ in sympy.

Later stages read `structure`, `basis`, `network`, `display` and `formulas`. The other modules are the
algebra with which the language builds a Structure.
"""
