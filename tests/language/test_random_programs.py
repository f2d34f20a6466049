"""Random expressions against their meaning in Python, and mangled programs against tracebacks."""

import operator
import os
import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from language.building import assert_well_formed, assignments, built, labelled, phi
from language.test_rules import RULES, START
from language.test_statistics import CASES
from language.test_totals import CASES as TABLED

from lpsdsl.errors import ModelError
from lpsdsl.language import check_without_data, declared_variables, parse
from lpsdsl.symbolic.display import show

EXAMPLES = int(os.environ.get("LPSDSL_EXAMPLES", "150"))
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
EQUALITIES = {"==": operator.eq, "!=": operator.ne}
DECLARATIONS = (
    "visible s[2] : spin\nvisible b[2] : binary\nvisible k[2] : -1..2\nvisible c[2] : {p, q, r}\n"
    "visible y[2] : spin\ngiven z : real\n"
)

# An expression is its text, and a function of the values `v` by label and of the loop index.
index = st.sampled_from([("1", lambda i: 1), ("2", lambda i: 2), ("i", lambda i: i), ("3 - i", lambda i: 3 - i)])


def member(array):
    return index.map(lambda at: (f"{array}[{at[0]}]", lambda v, i: v[f"{array}{at[1](i)}"]))


def literals(*values):
    return st.sampled_from(values).map(lambda x: (f"({x})", lambda v, i: x))


def joined(left, operators, right):
    def join(a, sign, b):
        return f"({a[0]} {sign} {b[0]})", lambda v, i: 1 * operators[sign](a[1](v, i), b[1](v, i))

    return st.builds(join, left, st.sampled_from(list(operators)), right)


real, position = st.just(("z", lambda v, i: v["z"])), st.just(("i", lambda v, i: i))
addend = st.one_of(*map(member, "sbk"), joined(member("c"), EQUALITIES, literals(*"pqr")))
signs = {sign: OPERATORS[sign] for sign in "+-"}
short_total = joined(addend, signs, addend)
long_total = joined(joined(short_total, signs, short_total), signs, short_total)
leaves = st.one_of(
    long_total,
    joined(short_total | long_total, ORDERINGS, literals(-1, 0, 1.5) | position | addend),
    *map(member, "sbk"),
    real,
    position,
    literals(-2, 0.5, 0.1, 3),
    joined(member("k") | real, ORDERINGS | EQUALITIES, literals(-1, 0, 2) | position),
    joined(member("s"), EQUALITIES, literals(-1, 1) | member("s")),
    joined(member("k"), EQUALITIES, member("k") | member("b")),
    joined(member("c"), EQUALITIES, literals(*"pqr") | member("c")),
)


def compound(parts):
    powers = st.builds(lambda a, n: (f"({a[0]}^{n})", lambda v, i: a[1](v, i) ** n), parts, st.integers(0, 3))
    sums = parts.map(
        lambda a: (
            (
                f"sum({re.sub(r'[i](?![a-z])', 'j', a[0])} + 0 for j in 1..2)",
                lambda v, i: a[1](v, 1) + a[1](v, 2),
            )
            if "sum" not in a[0]
            else a
        )
    )
    return joined(parts, OPERATORS, parts) | joined(parts, {"*": operator.mul}, parts) | powers | sums


@settings(derandomize=True, max_examples=EXAMPLES, deadline=None)
@given(st.recursive(leaves, compound, max_leaves=6))
def test_an_expression_means_what_it_does_in_python(expression):
    text, meaning = expression
    # y[i] keeps the two statistics apart, and from being constant.
    structure = built(f"{DECLARATIONS}term t[i] = {text} + y[i] for i in 1..2")
    assert_well_formed(structure)
    states = assignments(structure, 40)
    rows = [labelled(structure, row) for row in states]
    expected = np.array([[meaning(v, i) + v[f"y{i}"] for i in (1, 2)] for v in rows])
    np.testing.assert_allclose(phi(structure, states), expected, atol=1e-9 * max(1, np.abs(expected).max()))


PROGRAMS = [text + "\nprior J ~ normal(0, 1)\nfix J[x1, x2] = 0" * ("term J" in text) for text, _ in CASES.values()]
PROGRAMS += [text for text, _ in TABLED.values()] + [START + text for text, _ in RULES.values()]
TOKEN = re.compile(r'\w+|"[^"]*"|\.\.|[=!<>]=|\S|\n')
ODDITIES = [
    "0",
    "-1",
    "1e308",
    "1e-320",
    "99999999999999999999",
    "0.5",
    '""',
    "[*]",
    "categorical",
    "given",
    "\0",
]
WORDS = sorted({word for text in PROGRAMS for word in TOKEN.findall(text)} | set(ODDITIES))


@st.composite
def mangled(draw):
    tokens = TOKEN.findall(draw(st.sampled_from(PROGRAMS)))
    chance = draw(st.randoms(use_true_random=False))
    for _ in range(chance.choice([1, 1, 2, 3])):
        at = chance.randrange(len(tokens))
        # Most changes keep the syntax sound, so that they reach the later stages.
        words = chance.choice([WORDS, tokens, tokens, ODDITIES])
        alike = [word for word in words if word.isalnum() == tokens[at].isalnum()]
        tokens[at : at + chance.choice([1, 1, 1, 1, 0, 3])] = [chance.choice(alike or words)]
    return " ".join(tokens)


@settings(derandomize=True, max_examples=2 * EXAMPLES, deadline=None)
@given(mangled() | mangled() | st.text(max_size=30))
def test_any_text_gives_a_model_or_placed_mistakes(text):
    try:
        program = parse(text)
        check_without_data(program)
        declared_variables(program)
    except ModelError as error:
        assert error.mistakes[0].span is not None
        assert str(error).startswith("<model>:")
    else:
        structure = built(text)
        assert_well_formed(structure)
        assert "ψ = " in show(structure)
        assert r"\psi &= " in show(structure, latex=True)
