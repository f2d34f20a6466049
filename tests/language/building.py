"""Build a model from text, and evaluate its ϕ straight from the Structure."""

import itertools
from dataclasses import replace

import numpy as np

from lpsdsl.language import build, declared_variables, parse, read_edges
from lpsdsl.patterns import Rows
from lpsdsl.schema import Domain, Variable

REALS = (-1.5, 0.0, 2.0, 3.25)


def built(text, constants=None):
    program = parse(text, constants=constants)
    return build(program, declared_variables(program), read_edges(program))


def completed(text, columns=(), levels=None):
    """Build as if data had these columns for the `[*]` group, and these levels by label."""
    program = parse(text)
    variables = []
    for declared in program.declarations:
        group = declared.open_group
        members = [Variable(c, group, declared.role, declared.domain, c) for c in columns] if group else []
        variables += members or declared.members
    found = {label: Domain("categorical", tuple(names)) for label, names in (levels or {}).items()}
    return build(program, [replace(v, domain=found.get(v.label, v.domain)) for v in variables], {})


def values_of(variable):
    return REALS if variable.domain.kind == "real" else variable.domain.values or variable.domain.levels


def assignments(structure, most=300):
    """Rows of states: all of them, or a seeded sample."""
    sizes = [len(values_of(variable)) for variable in structure.variables]
    if np.prod(sizes, dtype=float) <= most:
        return np.array(list(itertools.product(*map(range, sizes))))
    return np.random.default_rng(0).integers(0, sizes, (most, len(sizes)))


def phi(structure, states):
    basis, expansion = structure.basis, structure.expansion
    columns = [basis.table(c)[states[:, basis.owners[c]]] for c in range(basis.offsets[-1])]
    columns += [real.evaluate(np.array(REALS)[states[:, real.variable]]) for real in basis.real_columns]
    monomials = np.array([*columns, np.ones(len(states))])[expansion.monomials].prod(axis=1)
    result = np.zeros((len(structure.fixed), len(states)))
    np.add.at(result, expansion.weight, expansion.coefficient[:, None] * monomials[expansion.monomial])
    for table in structure.tables:
        cofactor = np.prod([np.ones(len(states)), *(columns[column] for column in table.cofactor)], axis=0)
        result[table.weights] += table.values[:, table.total.positions(as_rows(structure, states))] * cofactor
    return result.T


def as_rows(structure, states):
    return Rows(states, {at: np.array(REALS) for at, v in enumerate(structure.variables) if v.domain.kind == "real"})


def labelled(structure, row):
    return {v.label: values_of(v)[state] for v, state in zip(structure.variables, row, strict=True)}


def assert_well_formed(structure):
    """The promises that Expansion makes."""
    expansion, owners = structure.expansion, structure.basis.owners
    rows = expansion.monomials.tolist()
    assert len(set(map(tuple, rows))) == len(rows)
    for row in rows:
        columns = [column for column in row if column >= 0]
        assert row == sorted(columns) + [-1] * (len(row) - len(columns))
        assert len(set(owners[columns])) == len(columns)
    entries = list(zip(expansion.weight.tolist(), expansion.monomial.tolist(), strict=True))
    assert entries == sorted(set(entries))
    assert expansion.coefficient.all() and np.isfinite(expansion.coefficient).all()
    assert len(set(structure.weight_names)) == len(structure.fixed)


def assert_statistics(structure, reference):
    """`reference` maps the variables' values, by label, to a dict of statistics in the order of θ."""
    assert_well_formed(structure)
    states = assignments(structure)
    expected = [reference(labelled(structure, row)) for row in states]
    assert structure.weight_names == list(expected[0])
    wanted = np.array([list(row.values()) for row in expected], float)
    np.testing.assert_allclose(phi(structure, states), wanted, rtol=1e-12, atol=1e-9)
