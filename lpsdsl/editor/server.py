"""`lpsdsl lsp`: mistakes, completions and descriptions, by the Language Server Protocol."""

from __future__ import annotations

import re
from functools import lru_cache

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from lpsdsl.editor import hints
from lpsdsl.errors import Mistake
from lpsdsl.language.mistakes import Source
from lpsdsl.language.outline import outline
from lpsdsl.version import __version__

server = LanguageServer("lpsdsl", __version__, types.TextDocumentSyncKind.Full)

_outline = lru_cache(maxsize=8)(outline)


class _Document:
    """An open file. The protocol counts columns in the units that the client chose, mostly those of UTF-16."""

    def __init__(self, uri: str) -> None:
        opened = server.workspace.get_text_document(uri)
        self.text, self._codec = Source(opened.source, uri).text, opened.position_codec
        self.outline, self._lines = _outline(self.text, opened.path), self.text.split("\n")

    def offset(self, position: types.Position) -> int:
        place = self._codec.position_from_client_units(self._lines, position)
        return sum(len(line) + 1 for line in self._lines[: place.line]) + place.character

    def diagnostic(self, mistake: Mistake, severity: types.DiagnosticSeverity) -> types.Diagnostic:
        span = mistake.span
        line, first, length = (span.line - 1, span.column - 1, span.length) if span else (0, 0, len(self._lines[0]))
        start, end = (self._codec.client_num_units(self._lines[line][:stop]) for stop in (first, first + length))
        place = types.Range(types.Position(line, start), types.Position(line, end))
        message = "\n".join(filter(None, [mistake.cause, mistake.mend]))
        return types.Diagnostic(place, message, severity, source="lpsdsl")


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def check(params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
    edited = params.text_document
    document = _Document(edited.uri)
    diagnostics = [document.diagnostic(m, types.DiagnosticSeverity.Error) for m in document.outline.mistakes]
    diagnostics += [document.diagnostic(m, types.DiagnosticSeverity.Hint) for m in document.outline.skipped]
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(edited.uri, diagnostics, edited.version))


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def close(params: types.DidCloseTextDocumentParams) -> None:
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))


@server.feature(types.TEXT_DOCUMENT_COMPLETION)
def complete(params: types.CompletionParams) -> list[types.CompletionItem]:
    document = _Document(params.text_document.uri)
    return [
        types.CompletionItem(word, kind=types.CompletionItemKind[kind], detail=remark or None)
        for word, kind, remark in hints.completions(document.text, document.offset(params.position), document.outline)
    ]


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params: types.HoverParams) -> types.Hover | None:
    document = _Document(params.text_document.uri)
    if text := hints.description(document.text, document.offset(params.position), document.outline):
        # A fence longer than any in the text keeps a quoted label from being read as Markdown.
        fence = "```" + max(re.findall("`*", text), key=len)
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, f"{fence}text\n{text}\n{fence}"))
    return None


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
def mend(params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, actions = params.text_document.uri, []
    document = _Document(uri)
    for mistake in document.outline.mistakes:
        shown, word = document.diagnostic(mistake, types.DiagnosticSeverity.Error), hints.replacement(mistake)
        if word and params.range.start.line <= shown.range.start.line <= params.range.end.line:
            edit = types.WorkspaceEdit(changes={uri: [types.TextEdit(shown.range, word)]})
            actions.append(types.CodeAction(f"Change to {word}", types.CodeActionKind.QuickFix, [shown], edit=edit))
    return actions


def serve() -> None:
    # The first check imports sympy, which no keystroke should wait for.
    outline("visible a, b : spin\nterm J = a * b + a", "")
    server.start_io()
