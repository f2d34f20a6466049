"""Models and results as HTML, for notebooks and the report. All text is escaped here, and nothing loads."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Sequence

from pygments.token import Comment, Keyword, Name, String

from lpsdsl.editor.lexer import BmLexer
from lpsdsl.errors import LpsdslWarning, counted, printable
from lpsdsl.outputs.facts import describe_model
from lpsdsl.outputs.result import Result
from lpsdsl.outputs.text import TYPOGRAPHY, Facts, Listing, Part
from lpsdsl.symbolic.display import sections
from lpsdsl.symbolic.structure import Structure

_MOST_LINES, _LONGEST_LINE = 300, 2_000
_LEFT = ' style="text-align:left"'
_COLOURS = {Keyword: "#005a8d", Keyword.Type: "#006b4e", Name.Builtin: "#8c3a6e", String: "#a04600", Comment: "#666"}
# A quoted label is one token, so that brackets inside it are not read as notation.
_NOTATION = re.compile(r'"(?:[^"\\]|\\.)*"|(?<![\w.])1\[|[ΣΠ]_\{|[\[\]{}]|.', re.DOTALL)


def escaped(text: str) -> str:
    """Notebooks would typeset what stands between two dollar signs, unless they are in separate elements."""
    safe = html.escape(printable(text, TYPOGRAPHY))
    return re.sub(r"[$\\]", r"<span>\g<0></span>", safe)


def prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escaped(text))


def _clipped(text: str) -> str:
    lines = [line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "…" for line in text.splitlines()]
    rest = [f"… and {counted(len(lines) - _MOST_LINES, 'more line')}"] if len(lines) > _MOST_LINES else []
    return "\n".join(lines[:_MOST_LINES] + rest)


def preformatted(text: str) -> str:
    return f"<pre>{escaped(_clipped(text).expandtabs(4))}</pre>"


def source_html(text: str) -> str:
    """A model's text, in colours that stay legible on a light page."""
    pieces = (
        f'<span style="color:{_COLOURS[kind]}">{escaped(piece)}</span>' if kind in _COLOURS else escaped(piece)
        for _, kind, piece in BmLexer().get_tokens_unprocessed(_clipped(text).expandtabs(4))
    )
    return f"<pre>{''.join(pieces)}</pre>"


def _subscripted(formula: str) -> str:
    """Indices and the ranges of sums go below the line."""
    pieces, closers = [], []
    for token in _NOTATION.findall(formula):
        if token == "[" or token.endswith("_{"):
            pieces.append(token[:-2] + "<sub>")
            closers.append("</sub>")
        elif token in ("1[", "{"):
            pieces.append("<b>1</b>[" if token == "1[" else token)
            closers.append("]" if token == "1[" else "}")
        else:
            pieces.append(closers.pop() if token in ("]", "}") and closers else escaped(token))
    return "".join(pieces + closers[::-1])


def formula_parts(structure: Structure) -> tuple[str, str]:
    """The log weight, typeset, and the tables of variables and statistics."""
    page = sections(structure)
    lines = _clipped("\n".join(f"{left} = {' + '.join(terms) or 0}" for left, terms in page.equations)).splitlines()
    style = "font-family:serif;font-size:1.2em;line-height:1.7;margin:.3em 0;padding-left:2em;text-indent:-2em"
    typeset = [f'<p style="{style}">{_subscripted(line)}</p>' for line in lines]
    remark = f"<p>{escaped(' '.join(page.notes))}</p>" if page.notes else ""
    return "".join(typeset) + remark, preformatted("\n\n".join(page.tables))


def warnings_html(warnings: Iterable[LpsdslWarning]) -> str:
    style = "border-left:4px solid #E69F00;background:#E69F0022;padding:.5em .8em;margin:.5em 0"
    return "".join(
        f'<p style="{style}"><b>Warning: {escaped(warning.code)}.</b> {prose(warning.message)}</p>'
        for warning in warnings
    )


def part_html(part: Part) -> str:
    if isinstance(part, Listing):
        return _listing_html(part)
    if isinstance(part, Facts):
        rows = (f"<tr><th{_LEFT}>{escaped(label)}</th><td{_LEFT}>{prose(text)}</td></tr>" for label, text in part.items)
        return f'<table class="facts">{"".join(rows)}</table>'
    return f"<p>{prose(part)}</p>" if isinstance(part, str) else preformatted(part.text)


def _listing_html(listing: Listing) -> str:
    used = listing.used_columns
    styles = [_LEFT if side == "<" else "" for side in listing.align]

    def line(cells: Sequence[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}{styles[i]}>{escaped(cells[i])}</{tag}>' for i in used)}</tr>"

    heading = f"<h3>{escaped(listing.title)}</h3>" * listing.titled
    head, body = line(listing.header, "th"), "".join(line(row, "td") for row in listing.rows)
    remark = f"<p>{prose(listing.note)}</p>" if listing.note else ""
    return f'{heading}<table class="weights"><thead>{head}</thead><tbody>{body}</tbody></table>{remark}'


def folded(label: str, content: str) -> str:
    """`content` is HTML, which a click on the label shows."""
    return f"<details><summary>{escaped(label)}</summary>{content}</details>"


def _in_notebook(*parts: str) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def model_html(structure: Structure) -> str:
    formula, tables = formula_parts(structure)
    details = folded("Variables and statistics", tables)
    return _in_notebook(f"<p><b>Model:</b> {escaped(describe_model(structure))}</p>", formula, details)


def result_html(result: Result) -> str:
    return _in_notebook(warnings_html(result.warnings), *map(part_html, result.parts))
