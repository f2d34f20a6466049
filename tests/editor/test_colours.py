"""The Pygments lexer, and the TextMate grammar beside the language's own words."""

import json
import re
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from pygments.token import Comment, Error, Keyword, Name, String

from lpsdsl.editor.lexer import BmLexer
from lpsdsl.language.domains import KINDS
from lpsdsl.language.outline import CALLED
from lpsdsl.language.priors_and_fixes import PRIORS
from lpsdsl.outputs.markup import source_html

ROOT = Path(__file__).parents[2]
MODEL = """time day by person  # "not text"
visible term, pairs : binary {missing, real} from "a#b", "c" missing 9
term J = pairs(term, pairs)
prior J ~ normal(0, 1)
"""


def test_a_word_is_coloured_by_its_place():
    tokens = list(BmLexer().get_tokens(MODEL))
    assert {kind: [word for of, word in tokens if of is kind] for kind in (Keyword, Keyword.Type, Name.Builtin)} == {
        Keyword: ["time", "by", "visible", "from", "missing", "term", "prior"],
        Keyword.Type: ["binary"],
        Name.Builtin: ["pairs", "normal"],
    }
    assert (Comment, '# "not text"') in tokens and (String, '"a#b"') in tokens and Error not in dict(tokens)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.text('term:"#\\\n\r (x1.é😀<&'))
def test_the_tokens_of_any_text_join_to_it(text):
    assert "".join(word for _, _, word in BmLexer().get_tokens_unprocessed(text)) == text


def test_the_lexer_is_registered_and_the_report_keeps_text_as_text():
    points = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["entry-points"]["pygments.lexers"]
    assert EntryPoint("bm", points["bm"], "pygments.lexers").load() is BmLexer
    page = source_html('visible a : binary from "<b>" # <i>')
    assert ">visible</span>" in page and "&lt;b&gt;" in page and "<i>" not in page


def test_the_textmate_grammar_has_the_words_of_the_language():
    patterns = json.loads((ROOT / "grammar/vscode/bm.tmLanguage.json").read_text("utf-8"))["patterns"]
    listed = {}
    for pattern in patterns:
        scope = pattern.get("captures", {"1": pattern})["1"]["name"]
        for choice in re.findall(r"\(([a-z|]+)\)", pattern["match"]):
            listed.setdefault(scope.rpartition(".bm")[0], set()).update(choice.split("|"))
    keywords = re.findall(r'(?m)^[A-Z]+: "([a-z]+)"$', (ROOT / "grammar/bm.lark").read_text("utf-8"))
    assert listed["keyword.other.statement"] | listed["keyword.control"] == {*keywords, "by"}
    assert listed["support.type.domain"] == set(KINDS) and listed["support.function"] == {*CALLED, *PRIORS}
