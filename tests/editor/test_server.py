"""`lpsdsl lsp`, through a client in another process."""

import itertools
import sys
from pathlib import Path

import pytest
import pytest_lsp
from lsprotocol import types

from lpsdsl.editor import hints
from lpsdsl.errors import ModelError
from lpsdsl.language import check_without_data, parse_file
from lpsdsl.language.outline import outline

BAD = sorted((Path(__file__).parents[1] / "language" / "bad").glob("*.bm"))
MODEL = """const N = 6
visible x[N] : spin
given age : real
term x = each(x)
term J = pairs(x)
term g[i] = x[i] * age for i in x if i > 2
prior J, x ~ normal(0, 1)
fix J[x1, x2] = 0
"""
served = pytest.mark.asyncio(loop_scope="module")
_NUMBERS = itertools.count()


@pytest_lsp.fixture(scope="module", config=pytest_lsp.ClientServerConfig([sys.executable, "-m", "lpsdsl", "lsp"]))
async def client(lsp_client: pytest_lsp.LanguageClient):
    await lsp_client.initialize_session(types.InitializeParams(pytest_lsp.client_capabilities("visual-studio-code")))
    yield
    await lsp_client.shutdown_session()


async def opened(client, text, uri=None):
    """The file, and the position of the ‸ in its text."""
    uri, before = uri or f"untitled:{next(_NUMBERS)}.bm", text.partition("‸")[0].split("\n")
    item = types.TextDocumentItem(uri, "bm", 1, text.replace("‸", ""))
    client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    await client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    return types.TextDocumentIdentifier(uri), types.Position(len(before) - 1, len(before[-1].encode("utf-16-le")) // 2)


@served
async def test_a_mistake_is_marked_and_its_mend_clears_it(client):
    text = 'visible c : {"😀", b}\r\nvisible mood : spin\r\nterm t = (c == "😀") * ‸modd\r\n'
    file, place = await opened(client, text)
    (mistake,) = client.diagnostics[file.uri]
    assert mistake.message == "unknown name `modd`\ndid you mean `mood`?" and mistake.range.start == place
    asked = types.CodeActionParams(file, mistake.range, types.CodeActionContext([mistake]))
    ((edit,),) = (await client.text_document_code_action_async(asked))[0].edit.changes.values()
    assert edit.range == mistake.range and mistake.range.end.character == place.character + 4
    change = types.TextDocumentContentChangeWholeDocument(text.replace("‸modd", edit.new_text))
    client.text_document_did_change(
        types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(2, file.uri), [change])
    )
    await client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    assert not client.diagnostics[file.uri]


@served
@pytest.mark.parametrize(
    ("typed", "offered", "not_offered"),
    [
        ("te‸", {"term", "require", "time"}, {"pairs"}),
        ("‸", {"term"}, {"pairs"}),
        ("term K = cross(x, a‸", {"age", "N", "pairs", "lag"}, {"J", "term"}),
        ("term K = each(x),\n  ‸", {"age"}, {"term"}),
        ("hidden h : ‸", {"spin", "categorical"}, {"age"}),
        ("visible q[*] : binary ‸", {"from", "missing"}, {"spin"}),
        ("prior ‸", {"J", "g"}, {"age"}),
        ("prior g ~ ‸", {"normal", "laplace"}, {"J"}),
        ("# a remark ‸", set(), {"term", "age"}),
    ],
)
async def test_completions_suit_their_place(client, typed, offered, not_offered):
    items = await client.text_document_completion_async(types.CompletionParams(*await opened(client, MODEL + typed)))
    labels = {item.label for item in items}
    assert offered <= labels and not labels & not_offered


@served
@pytest.mark.parametrize(
    ("text", "told"),
    [
        (MODEL.replace("term J", "term ‸J") + "term broken = (", "J[i,j]·x[i]·x[j]\n15 weights"),
        (MODEL.replace("term g", "term ‸g"), "\n4 weights"),
        (MODEL.replace("J, x", "J, ‸x"), "\n6 weights"),
        (MODEL.replace("pairs(x", "pairs(‸x"), "6 visible spin variables"),
        ("visible x[*] : spin\nterm ‸J = pairs(x)", "The data decides"),
        ("visible x[400] : protein\nterm ‸J = pairs(x)\nprior J ~ normal(0, 1)", "it has at least 79,800 weights"),
    ],
)
async def test_hover_tells_the_formula_and_the_number_of_weights(client, text, told):
    hover = await client.text_document_hover_async(types.HoverParams(*await opened(client, text)))
    assert told in hover.contents.value


@served
async def test_a_huge_term_is_left_alone_and_the_rest_is_checked(client):
    file, _ = await opened(client, "visible x[4000] : spin\nterm J = pairs(x)\nterm b = each(y)\nfix J[x1, x2] = 0")
    severities = {shown.range.start.line: shown.severity for shown in client.diagnostics[file.uri]}
    assert severities == {1: types.DiagnosticSeverity.Hint, 2: types.DiagnosticSeverity.Error}


@served
async def test_an_edge_file_lies_beside_the_model(client, tmp_path):
    (tmp_path / "graph.csv").write_text("x1,x2\nx2,x3\n")
    asked = await opened(client, 'visible x[3] : spin\nterm ‸J = edges("graph.csv")', (tmp_path / "m.bm").as_uri())
    assert "2 weights" in (await client.text_document_hover_async(types.HoverParams(*asked))).contents.value


def test_every_half_typed_text_gets_an_answer():
    for stop in range(len(MODEL)):
        text = MODEL[:stop]
        outlined = outline(text, "m.bm")
        assert outlined.mistakes or outlined.terms
        assert isinstance(hints.description(text, stop, outlined), str)
        assert all(word for word, _, _ in hints.completions(text, stop, outlined))


@pytest.mark.parametrize("path", BAD, ids=lambda path: path.stem)
def test_the_mistakes_are_those_of_the_command(path):
    with pytest.raises(ModelError) as raised:
        check_without_data(parse_file(path))
    outlined = outline(path.read_text("utf-8"), str(path))
    assert set(outlined.mistakes) <= set(raised.value.mistakes)
    assert outlined.skipped or outlined.mistakes == raised.value.mistakes
