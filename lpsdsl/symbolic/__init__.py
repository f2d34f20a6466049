"""The symbolic model: basis columns, term families, and ϕ and ψ in sympy."""
