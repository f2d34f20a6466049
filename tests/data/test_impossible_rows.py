"""A row that breaks a `require` is an error that names its line and the rule's."""

import pickle

import pytest

from lpsdsl import DataError, compile_model
from lpsdsl.data.sources.text import table as text

MODEL = "visible a, b, c : binary\nterm h = each(a, b, c)\nrequire a + b + c <= 2\nrequire a + b >= 1"
GOOD = "1,0,0,2,x\n0,1,1,3,x\n" * 20


@pytest.mark.parametrize("option", ["counts", "weights"])
def test_the_first_row_that_counts_is_named(saved, monkeypatch, option):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    head = "a,b,c,n,site\n"
    files = [saved(head + GOOD, "one.csv"), saved(f"{head}1,1,1,0,x\n1,1,1,4,y\n{GOOD}0,0,NA,1,x\n", "two.csv")]
    with pytest.raises(
        DataError, match=r"two.csv, line 44: this row \(a=0, b=0\) is impossible .*:4:\d+\n +require a \+ b"
    ):
        compile_model(MODEL, files, where={"site": "x"}, **{option: "n"})


def test_later_data_is_checked_too_and_the_source_is_not_kept():
    good = {"a": [1, 0, 1, None], "b": [0, 1, 1, 0], "c": [0, 1, 1, 1], "unused": [lambda: 0] * 4}
    model = compile_model(MODEL, good, counts=[1, 1, 0, 1])
    pickle.dumps(model)
    with pytest.raises(DataError, match=r"the data, row 3: this row \(a=1, b=1, c=1\)"):
        model.fit(good)


def test_a_row_counts_although_a_replicate_leaves_it_out():
    data = {"a": [1, 0, 1, 1], "b": [0, 1, 1, 0], "c": [0, 1, 1, 1], "w": [3] * 4}
    data |= {f"rw{r}": [0 if row == r else 4 for row in range(4)] for r in range(4)}
    with pytest.raises(DataError, match=r"the data, row 3: this row \(a=1, b=1, c=1\)"):
        compile_model(MODEL, data, weights="w", replicate_weights="rw*", replicate_method="jk1")


def test_a_row_that_breaks_a_rule_on_a_lag_is_named(saved):
    model = "time day\nvisible a : binary\nterm h = a\nrequire a == 1 or lag(a) == 1"
    with pytest.raises(DataError, match=r"data.csv, line 2: this row \(a=0, lag\(a\)=0\) is impossible"):
        compile_model(model, saved("day,a\n4,0\n1,0\n2,1\n3,0\n5,1\n"))
