"""Colours .bm text wherever Pygments does, by the language's own tokens. pyproject.toml registers it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from pygments.lexer import Lexer
from pygments.token import Comment, Error, Keyword, Name, Number, Operator, String, Whitespace

_TOKENS = {
    "keyword": Keyword,
    "domain": Keyword.Type,
    "function": Name.Builtin,
    "name": Name,
    "number": Number,
    "text": String,
    "sign": Operator,
    "stray": Error,
}
_BETWEEN_TOKENS = re.compile(r"(#.*)|[^#]+")


class BmLexer(Lexer):
    name = "lpsdsl"
    aliases = ("bm", "lpsdsl")
    filenames = ("*.bm",)

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        # Pygments loads every registered lexer to look for one, and should not wait for numpy.
        from lpsdsl.language.outline import words

        done = 0
        for start, kind, word in [*words(text), (len(text), "name", "")]:
            for gap in _BETWEEN_TOKENS.finditer(text, done, start):
                yield gap.start(), Comment if gap[1] else Whitespace, gap[0]
            if word:
                yield start, _TOKENS[kind], word
            done = start + len(word)
