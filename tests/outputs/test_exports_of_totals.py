import pytest
from fits import coins, quiet

from lpsdsl import LpsdslError, LpsdslWarning, compile_model


def fitted(more):
    rows = coins(200, 6)
    return compile_model(f"visible x[6] : binary\nterm b = each(x)\n{more}").fit(rows[rows.any(axis=1)], "mle")


@quiet
@pytest.mark.parametrize("line", ["term V = sum(x) == 3", "require sum(x) >= 1"])
def test_a_total_or_a_rule_is_never_dropped_in_silence(line):
    fit = fitted(line)
    for to in ("uai", "dimod"):
        with pytest.raises(LpsdslError, match="cannot hold this model"):
            fit.export(to)
    for to, coding in (("graphml", None), ("matrix", None), ("csv", "spin")):
        with pytest.warns(LpsdslWarning, match="only a part of the model"):
            fit.export(to, coding=coding)


@quiet
def test_a_power_of_a_total_is_multiplied_out():
    fit = fitted("term V = sum(x)^2")
    assert float(fit.export("matrix").splitlines()[1].split(",")[2]) == pytest.approx(2 * fit.params["V"])
