"""Constants, priors and fixed weights."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from language.building import built, completed

from lpsdsl.errors import ModelError
from lpsdsl.language import parse
from lpsdsl.symbolic.structure import Prior

MODEL = "visible x[3] : spin\nterm b = each(x)\nterm J = pairs(x)\n"


def fixed(structure):
    return {n: v for n, v in zip(structure.weight_names, structure.fixed, strict=True) if not np.isnan(v)}


def test_an_override_reaches_what_follows_from_it():
    text = "const N = 2\nconst M = N + 1\nvisible x[M] : spin\nterm b = each(x)\nfix b[x1] = 1 / N"
    structure = built(text, {"N": 4})
    assert len(structure.variables) == 5
    assert fixed(structure) == {"b[x1]": 0.25}


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"size": 3}, "did you mean `Size`"),
        ({"Size": np.nan}, "finite number"),
        ({"Size": "3"}, "finite number"),
    ],
)
def test_bad_overrides(constants, message):
    with pytest.raises(ModelError, match=message):
        parse("const Size = 2\n" + MODEL, constants=constants)


def test_priors():
    structure = built(MODEL + "term T = order(3, x)\nprior J, T ~ laplace(-1, 1 / 4)")
    assert [family.prior for family in structure.families] == [None, *[Prior("laplace", -1, 0.25)] * 2]


def test_one_weight_prevails_over_its_family_and_labels_come_in_any_order():
    structure = built(MODEL + "fix J[x3, x1] = 2\nfix J = 0\nfix b[x[2]] = -0.5")
    assert fixed(structure) == {"b[x2]": -0.5, "J[x1,x2]": 0, "J[x1,x3]": 2, "J[x2,x3]": 0}
    assert structure.free.tolist() == [0, 2]


def test_order_counts_where_a_family_has_both():
    text = "visible x[2] : 0..2\nterm A[i, j] = x[i] * x[j]^2 for i in x, j in x if i != j\nfix A[x2, x1] = 1"
    assert fixed(built(text)) == {"A[x2,x1]": 1}


def test_numbers_keep_their_order():
    with pytest.raises(ModelError, match="there is no weight"):
        built("visible x[3] : spin\nterm J[i, j] = x[i] * x[j] for i < j in 1..3\nfix J[2, 1] = 0")


def assert_names_can_be_fixed(make, text):
    names = make(text).weight_names
    lines = "".join(f"\nfix {name} = {value}" for value, name in enumerate(names))
    assert make(text + lines).fixed.tolist() == list(range(len(names)))


def test_every_kind_of_name_can_be_fixed():
    assert_names_can_be_fixed(
        built,
        'visible n[-1..1] : spin\nvisible s[3] : {a, "b c", -1.5, "if"}\nterm K = sum(n)\n'
        "term t = n[0] + n[1], each(n), s[1] * n[0]\nterm u[i] = n[i] * s[2] for i in -1..1\n"
        "term P = sum(grid(s))",
    )


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(
        st.text(max_size=4) | st.sampled_from(["1", "2", "a,b", "in", "\\n", "x=y"]),
        min_size=3,
        max_size=3,
        unique=True,
    )
)
def test_any_label_or_level_prints_safely_and_can_be_fixed(texts):
    def make(text):
        return completed(text, texts, {"the_colour": texts})

    text = "visible q[*] : spin\nvisible the_colour : categorical\n"
    text += "term t = q[1] + q[2], each(q), cross(q, the_colour)"
    assert all(name.isprintable() for name in make(text).weight_names)
    assert_names_can_be_fixed(make, text)
