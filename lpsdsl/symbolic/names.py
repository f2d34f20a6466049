"""The names of a family's weights, kept as a table of numbers and spelled on demand."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import overload

import numpy as np

from lpsdsl.arrays import Ints, chunks, distinct_rows
from lpsdsl.schema import Variable
from lpsdsl.symbolic.basis import Basis
from lpsdsl.symbolic.ragged import PAD, arranged, stacked

RESERVED = frozenset(["for", "in", "if", "and", "or", "not", "from", "except"])
NOT_FOUND = -1
AMBIGUOUS = -2

_NAME = re.compile(r"[^\W\d][\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0eff\u3099\u309a]*")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}


def quoted(text: str) -> str:
    """Text as a string of the language, with nothing in it that a terminal would act on."""

    def escaped(char: str) -> str:
        if char in _ESCAPES or char.isprintable():
            return _ESCAPES.get(char, char)
        return f"\\u{ord(char):04x}" if ord(char) < 1 << 16 else f"\\U{ord(char):08x}"

    return f'"{"".join(map(escaped, text))}"'


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def spelled(text: str) -> str:
    """A label or level as it is written in a weight's name."""
    plain = is_number(text) or (_NAME.fullmatch(text) and text not in RESERVED and text.isprintable())
    return text if plain else quoted(text)


def lag_label(label: str, steps: int) -> str:
    return f"lag({spelled(label)}{f',{steps}' * (steps > 1)})"


def written(variable: Variable) -> str:
    """A variable as it stands in a weight's name. A column that is merely called `lag(x)` gets quotes."""
    return variable.label if variable.lag else spelled(variable.label)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Numbers the words that stand between a name's brackets.

    First come each variable's label and its `label=level` words, in declaration order, then
    the same again for levels alone, then the family's `numbers`, and the `texts` that its loops over
    levels reach. Where the numbers are places in a list, a label that looks like a number is quoted.
    """

    basis: Basis
    numbers: Ints
    numbers_are_places: bool = False
    texts: tuple[str, ...] = ()

    def __len__(self) -> int:
        return 2 * self.labelled + len(self.numbers) + len(self.texts)

    @property
    def labelled(self) -> int:
        """How many words hold a label."""
        return int(self.basis.offsets[-1]) + len(self.basis.variables)

    def labels(self, variables: Ints) -> Ints:
        return np.where(variables == PAD, PAD, self.basis.offsets[variables] + variables).astype(np.int32)

    def levels(self, columns: Ints) -> Ints:
        """The `label=level` words of indicator columns; adding `labelled` gives the levels alone."""
        owners = self.basis.owners
        return np.append(np.arange(len(owners)) + owners + 1, PAD).astype(np.int32)[columns]

    def number_words(self, values: Ints) -> Ints:
        return (2 * self.labelled + np.searchsorted(self.numbers, values)).astype(np.int32)

    def text_words(self, texts: Sequence[str]) -> Ints:
        words = {text: word for word, text in enumerate(self.texts, len(self) - len(self.texts))}
        return np.array([words[text] for text in texts], np.int32)

    @cached_property
    def _label_words(self) -> Ints:
        return self.labels(np.arange(len(self.basis.variables)))

    def spell(self, word: int) -> str:
        if word >= len(self) - len(self.texts):
            return spelled(self.texts[word - len(self)])
        if word >= 2 * self.labelled:
            return str(self.numbers[word - 2 * self.labelled])
        level_alone, word = divmod(word, self.labelled)
        position = int(np.searchsorted(self._label_words, word, side="right")) - 1
        variable, state = self.basis.variables[position], word - self._label_words[position]
        if state == 0:
            mistakable = self.numbers_are_places and is_number(variable.label)
            return quoted(variable.label) if mistakable else written(variable)
        level = spelled(variable.domain.levels[state - (not variable.domain.has_reference)])
        return level if level_alone else f"{written(variable)}={level}"


class WeightNames(Sequence[str]):
    """Row w of `words` spells the name of the family's weight w."""

    def __init__(self, family: str, words: Ints, vocabulary: Vocabulary) -> None:
        self.family = family
        self.words = words
        self.vocabulary = vocabulary

    def __len__(self) -> int:
        return len(self.words)

    @overload
    def __getitem__(self, which: int) -> str: ...
    @overload
    def __getitem__(self, which: slice) -> list[str]: ...
    def __getitem__(self, which: int | slice) -> str | list[str]:
        return self._spell(self.words[which]) if isinstance(which, slice) else self._spell(self.words[[which]])[0]

    def __iter__(self) -> Iterator[str]:
        for part in chunks(len(self), 1, 1 << 16):
            yield from self[part]

    def _spell(self, words: Ints) -> list[str]:
        distinct, which = np.unique(words, return_inverse=True)
        texts = ["" if word == PAD else self.vocabulary.spell(word) for word in distinct.tolist()]
        rows = np.array(texts, object)[which.reshape(words.shape)].tolist()
        insides = (",".join(row).rstrip(",") for row in rows)
        return [f"{self.family}[{inside}]" if inside else self.family for inside in insides]

    @cached_property
    def known_words(self) -> dict[str, int]:
        """The words of this family by their spelling. Words that are spelled alike share a number."""
        return {text: word for word, text in reversed(self._spellings.items())}

    @cached_property
    def _spellings(self) -> dict[int, str]:
        return {word: self.vocabulary.spell(word) for word in np.unique(self.words).tolist() if word != PAD}

    def find(self, wanted: Ints) -> Ints:
        """The weight that each row of `known_words` names, or NOT_FOUND, or AMBIGUOUS.

        The order of labels counts only where the family has both orders.
        """
        words = self.words
        if len(self.known_words) < len(self._spellings):
            shared = np.array([PAD, *(self.known_words[text] for text in self._spellings.values())], np.int32)
            words = shared[np.searchsorted([PAD, *self._spellings], words)]
        table = stacked([words, wanted])
        weights = self._match(table)
        if (weights == NOT_FOUND).any():
            unordered = arranged(table, np.minimum(table, self.vocabulary.labelled))
            weights = np.where(weights == NOT_FOUND, self._match(unordered), weights)
        return weights

    def _match(self, table: Ints) -> Ints:
        first, rank = distinct_rows(table)
        asked = rank[len(self) :]
        matches = np.bincount(rank[: len(self)], minlength=len(first))[asked]
        return np.where(matches == 1, first[asked], np.where(matches == 0, NOT_FOUND, AMBIGUOUS))
