"""Fast ways to split lines. Each gives up, with None, unless it can prove every line regular."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from lpsdsl.arrays import chunks
from lpsdsl.data.blocks import Block, Column, NumberLegend, codes_in_use
from lpsdsl.data.numbers import points_are_decimal
from lpsdsl.data.sources.memory import encode_series
from lpsdsl.data.sources.text.lines import count_of

# Below this many bytes, importing polars costs more than it saves.
WORTH_POLARS = 1 << 19

_NEWLINE, _MINUS = ord("\n"), ord("-")
_SIGNED = 0x80
_SAMPLED = 1_000


def single_characters(text: bytes, separator: str, width: int, columns: Sequence[int]) -> Block | None:
    """Lines whose cells are one character each, perhaps after a minus sign, are a matrix already."""
    length = 2 * width if separator else width + 1
    first = text[: text.find(b"\n") + 1]
    if len(first.replace(b"-", b"") if separator else first) != length or not text.isascii():
        return None
    signed = bool(separator) and b"-" in text
    data = _signs_folded_in(text) if signed else np.frombuffer(text, np.uint8)
    if len(data) % length:
        return None
    if separator:
        # Read as 16-bit numbers, each cell has the character that ends it as its high byte.
        ends = np.array([ord(separator)] * (width - 1) + [_NEWLINE], np.uint16) << 8
        cells = data.view("<u2").reshape(-1, width) ^ ends
        if cells.max() > 0xFF:
            return None
    elif (data[width::length] == _NEWLINE).all():
        cells = data.reshape(-1, length)[:, :width]
    else:
        return None
    codes = cells.astype(np.uint8)
    if signed:
        # Negative digits go just below the others, which keeps the range of the codes narrow.
        negative = codes >> 7
        if ((codes - np.uint8(_SIGNED + 48) > 9) & negative.view(bool)).any() or codes.min() < 46:
            return None
        codes -= negative * np.uint8(_SIGNED + 12)
    spelt = {code: f"-{code - 36}" if signed and code < 46 else chr(code) for code in range(128)}
    used = codes_in_use(codes := codes.view(np.int8))
    if any(spelt[code] in (separator, '"', "#", "\n") or spelt[code].isspace() for code in set().union(*used)):
        return None
    legends = {used_codes: {code: spelt[code] for code in used_codes} for used_codes in set(used)}
    chosen = codes if list(columns) == list(range(width)) else codes[:, list(columns)]
    return Block(chosen, [legends[used[j]] for j in columns])


def _signs_folded_in(text: bytes) -> np.ndarray:
    """The bytes without minus signs; the byte after each is marked instead."""
    data = np.frombuffer(text, np.uint8)
    marked = data.copy()
    marked[1:] |= (data[:-1] == _MINUS).view(np.uint8) * np.uint8(_SIGNED)
    # `compress` makes an index of 8 bytes for each byte kept, which in pieces stays in the cache.
    pieces = (marked[part] for part in chunks(len(marked), 1, 1 << 16))
    return np.concatenate([piece.compress(piece != _MINUS) for piece in pieces])


def regular_lines(
    text: bytes, separator: str, width: int, columns: Sequence[int], lines: int, amounts: Collection[int] = ()
) -> Block | None:
    """Lines with exactly `width` fields each, split by polars, which is told to infer nothing."""
    if not (len(text) >= WORTH_POLARS and columns and separator and separator.isascii() and lines > width // 8):
        return None
    quoted = b'"' in text
    separators = (width - 1) * lines
    if not (_quoted_lines_fit(text, separator, width) if quoted else count_of(text, separator) == separators):
        return None
    import polars as pl

    wanted = sorted({*columns, width - 1})
    try:
        frame = pl.read_csv(
            b"\n" + text,  # keeps polars from taking the first bytes for a compressed file's
            skip_lines=1,
            has_header=False,
            separator=separator,
            columns=wanted,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        return None
    # polars pads a short line with nulls. With none short and the separators' total right, none is long.
    maybe_short = not quoted and frame.to_series(-1).null_count()
    if frame.shape != (lines, len(wanted)) or (maybe_short and not _lines_fit(text, separator, width, lines)):
        return None
    series = dict(zip(wanted, frame.get_columns(), strict=True))
    plain = amounts if points_are_decimal(separator) else ()
    return Block.of_columns([(_as_numbers if j in plain else encode_series)(series[j]) for j in columns], lines)


def _as_numbers(texts: Any) -> Column:
    """A survey's weights nearly all differ, and finding the equal ones would take most of the reading."""
    if texts.head(_SAMPLED).n_unique() >= _SAMPLED // 2:
        numbers = texts.cast(float, strict=False).to_numpy()
        if np.isfinite(numbers).all():
            return np.arange(len(numbers)), NumberLegend(numbers)
    return encode_series(texts)


def _lines_fit(text: bytes, separator: str, width: int, lines: int) -> bool:
    others = bytes(set(range(256)) - {ord(separator), _NEWLINE})
    return text.translate(None, others) == (separator.encode() * (width - 1) + b"\n") * lines


def _quoted_lines_fit(text: bytes, separator: str, width: int) -> bool:
    import polars as pl

    mark = f"\\x{ord(separator):02x}"
    field = rf'(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)'
    try:
        pattern = rf"\A(?:{field}(?:{mark}{field}){{{width - 1}}}\n)*\z"
        return bool(pl.Series([text.decode()]).str.contains(pattern).item())
    except pl.exceptions.PolarsError:
        return False
