"""Lists of variants, against the scores of the whole mutated sequences."""

import io

import numpy as np
import pytest

from lpsdsl import DataError, compile_model

FAMILY = ">wt/10-14\nAkCDE\n>b\nC.DEA\n"
MUTANTS = ">wt/10-14\nAkCDE\n>one\nVkCDE\n>two\nVkCKE\n"


@pytest.fixture(scope="module")
def family():
    model = compile_model(
        "visible s[*] : protein\nterm h = each(s)\nterm J = pairs(s)\nprior h, J ~ normal(0, 1)",
        io.StringIO(FAMILY),
        focus="wt",
    )
    return model.with_params(np.random.default_rng(0).normal(size=len(model.param_names)))


@pytest.mark.parametrize(
    "text",
    [
        "WT\nA10V\nA10V:D13K\n",
        'id;mutant;score\n1;A10A;0\n2;a10v;1,5\n3;"D13K,A10V";2\n',
        "mutant\nC12=\nA10V\nA10V/D13K\n",
    ],
)
def test_effects_are_those_of_the_whole_sequences(family, text):
    expected = family.score_rows(io.StringIO(MUTANTS), focus="wt")["effect"].to_list()
    assert family.score_variants(io.StringIO(text))["effect"].to_list() == pytest.approx(expected)


def test_a_change_that_the_model_cannot_see_has_no_effect(family):
    with pytest.warns(UserWarning, match="K11A:A10V, C12\\*"):
        assert family.score_variants(["K11A:A10V", "C12*"])["effect"].to_list() == [None, None]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("D12A", "has D at 12, where the focus has C"), ("A10V:A10C", "twice"), ("Ala10Val", "no variant")],
)
def test_a_wrong_variant_is_an_error_with_its_line(family, name, cause):
    with pytest.raises(DataError, match=f"line 3: .*{cause}"):
        family.score_variants(io.StringIO(f"mutant\nA10V\n{name}\n"))
