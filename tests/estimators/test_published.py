"""Published maximum-likelihood results. The counts are typed from the sources that each test names."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from fits import quiet

from lpsdsl import compile_model

EXAMPLES = Path(__file__).parents[2] / "examples"


def all_cells(d):
    return np.array(list(itertools.product((0, 1), repeat=d)))


def test_alcohol_cigarettes_and_marijuana():
    """Agresti, Categorical Data Analysis."""
    table = EXAMPLES / "substance_use.csv"
    fit = compile_model(EXAMPLES / "substance_use.bm", table, counts="count").fit(method="mle")
    assert (fit.deviance, fit.df_resid) == (pytest.approx(0.37399, abs=1e-5), 1)
    assert list(fit.params.values())[3:] == pytest.approx([2.05453, 2.98601, 2.84789], abs=1e-5)
    assert list(fit.bse.values())[3:] == pytest.approx([0.17406, 0.46468, 0.16384], abs=1e-5)
    independent = compile_model("visible x[*] : binary\nterm b = each(x)", table, counts="count").fit(method="mle")
    assert (independent.deviance, independent.df_resid) == (pytest.approx(1286.0, abs=0.05), 4)


@pytest.mark.parametrize(("more", "deviance", "df"), [("", 21.736, 6), (", all(Gender, Admit)", 20.204, 5)])
def test_berkeley_admissions(more, deviance, df):
    """Bickel, Hammel and O'Connell 1975."""
    source = "visible Dept, Gender, Admit : categorical\nterm u = all(Dept, Gender), all(Dept, Admit)" + more
    fit = compile_model(source, EXAMPLES / "admissions.csv", counts="count").fit(method="mle")
    assert (fit.deviance, fit.df_resid) == (pytest.approx(deviance, abs=5e-4), df)


def test_risk_factors_for_heart_disease():
    """Reinis et al. 1981, summed over two of the six factors."""
    counts = [31, 43, 109, 156, 161, 258, 40, 82, 23, 22, 177, 217, 179, 197, 67, 79]
    source = "visible smoke, mental, phys, systol : binary\nterm u = all(smoke, systol), all(smoke, mental, phys)"
    fit = compile_model(source).fit(all_cells(4), "mle", counts=counts)
    assert (fit.deviance, fit.aic, fit.bic) == pytest.approx((3.80, 9409.38, 9459.05), abs=5e-3)
    assert fit.df_resid == 6


def test_law_school_items():
    """Bock and Lieberman 1970, section 6. The log-likelihood is from an independent program."""
    counts = [3, 6, 2, 11, 1, 1, 3, 4, 1, 8, 0, 16, 0, 3, 2, 15]
    counts += [10, 29, 14, 81, 3, 28, 15, 80, 16, 56, 21, 173, 11, 61, 28, 298]
    model = compile_model("visible x[5] : binary\nterm b = each(x)\nterm J = pairs(x)")
    assert model.fit(all_cells(5), "mle", counts=counts).llf == pytest.approx(-2464.281, abs=5e-4)


@pytest.mark.parametrize(("classes", "log_likelihood", "df"), [(2, -317.2568, 112), (3, -293.705, 104)])
@quiet
def test_latent_classes_of_carcinoma_ratings(classes, log_likelihood, df):
    """Agresti 2002: seven pathologists' ratings of 118 slides."""
    ratings = {
        **{"0000000": 34, "0000100": 2, "0100000": 6, "0100001": 1, "0100100": 4, "0100101": 5, "1000000": 2},
        **{"1010101": 1, "1100000": 2, "1100001": 1, "1100100": 2, "1100101": 7, "1100111": 1, "1101001": 1},
        **{"1101101": 2, "1101111": 3, "1110101": 13, "1110111": 5, "1111101": 10, "1111111": 16},
    }
    source = f"visible x[7] : binary\nhidden c : categorical({classes})\nterm b = each(x, c)\nterm W = cross(x, c)"
    fit = compile_model(source).fit([list(map(int, row)) for row in ratings], "mle", counts=list(ratings.values()))
    assert (fit.llf, fit.df_resid, fit.converged) == (pytest.approx(log_likelihood, abs=5e-4), df, True)
    assert [warning.code for warning in fit.warnings] == ["no-finite-estimate"]
    assert "boundary" in fit.warnings[0].message
