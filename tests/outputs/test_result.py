"""One result, as text, JSON, HTML and frames."""

import json

import numpy as np
import pytest

from lpsdsl import LpsdslWarning, compile_model, load_fit
from lpsdsl.outputs.markup import result_html
from lpsdsl.outputs.result import Columns, Result
from lpsdsl.outputs.text import Verbatim

# These variables have the names of a table's own columns.
CLASHING = "visible probability, exact : binary {no, yes}\nterm b = each(probability, exact)\nfix b = 1\n"


def test_parts_are_made_once_and_only_if_they_are_shown():
    made = []

    def parts():
        made.append(True)
        yield Verbatim("a  <  b " * 20)

    result = Result(parts(), {"table": Columns(x=np.array([1.0, np.nan]))}, [LpsdslWarning("guessed", "why")])
    assert result.document() == {"table": [{"x": 1}, {"x": None}], "warnings": [{"code": "guessed", "message": "why"}]}
    assert result.frame().shape == (2, 1) and not made
    assert result.text() == "a  <  b " * 20 and "<pre>a  &lt;  b" in result_html(result) and len(made) == 1


def test_a_query_is_the_same_table_in_json_and_in_a_frame(scratch, command):
    (scratch / "m.bm").write_text(CLASHING)
    assert command("sample", "m.bm", "-n", 1, "--save-truth", "fit.json").status == 0
    fit, yes = load_fit("fit.json"), 1 / (1 + np.exp(-1))
    table = json.loads(command("query", "fit.json", "probability", "--json").out)["table"]
    assert table[1] == {"cell": {"probability": "yes"}, "probability": pytest.approx(yes), "se": 0}
    assert fit.query("probability").to_dicts()[1] == {"probability": "yes", "probability_": pytest.approx(yes), "se": 0}
    best = {"probability": "yes", "exact": "yes", "log_weight": 2}
    assert json.loads(command("query", "fit.json", "--most-likely", 1, "--json").out)["rows"] == [best]
    assert fit.query(most_likely=1).to_dicts() == [best | {"exact_": True}]


def test_show_gives_the_same_formulas_as_text_and_in_json(scratch, command):
    model = "examples/substance_use.bm"
    expected = {"text": command("show", model).out.removesuffix("\n"), "param_names": compile_model(model).param_names}
    assert json.loads(command("show", model, "--json").out) == expected
