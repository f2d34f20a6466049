"""From the cells that a column holds to the states of its variable."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.data.blocks import Legend
from lpsdsl.data.cells import (
    EITHER_WAY,
    STATA_CODES,
    TWO_STATE_SPELLINGS,
    TWO_STATES,
    Cell,
    Key,
    Labelled,
    Marked,
    code_of,
    is_among,
    is_number,
    key,
    labels_of,
    plain,
    shown,
    tidy,
)
from lpsdsl.data.numbers import BadCell, WrongDomain
from lpsdsl.errors import did_you_mean, some_of
from lpsdsl.patterns import MISSING
from lpsdsl.schema import MAX_LEVELS, Domain
from lpsdsl.symbolic.names import quoted, spelled

_PAIRS = [(key(low), key(high), low, high) for low, high in TWO_STATE_SPELLINGS]


@dataclass(frozen=True)
class Coding:
    """The state of each code of a column. `caveat` is a warning's code and its text, which follows the name."""

    states: Mapping[int, int]
    domain: Domain
    spelling: tuple[str, ...] = ()
    caveat: tuple[str, str] | None = None
    reals: Floats | None = None


def _present(legend: Legend, missing: Collection[Key]) -> dict[int, str]:
    return {code: cell for code, cell in legend.items() if cell is not None and not is_among(cell, missing)}


def read_two_states(legend: Legend, domain: Domain, missing: Collection[Key], known: tuple[str, ...] = ()) -> Coding:
    """A bare `spin` or `binary`, perhaps `known` to a fit by other words. If only 1 occurs it has no spelling."""
    cells = _present(legend, missing)
    if known and [TWO_STATES.get(key(word)) for word in known] != [0, 1]:
        with suppress(BadCell):
            return Coding(read_declared(legend, Domain("integer", ("0", "1"), known), missing).states, domain, known)
    # The file's labels count even where no row has them, or the F of women alone would be false.
    labels = labels_of(cells.values())
    spelling = labels.get("0", "0"), labels.get("1", "1")
    telling = {TWO_STATES.get(key(word)) for word in spelling} == {0, 1}
    if not telling and {key(code_of(cell)) for cell in cells.values()} <= {0, 1}:
        by_code = {code: TWO_STATES[key(code_of(cell))] for code, cell in cells.items()}
        return Coding(dict.fromkeys(legend, MISSING) | by_code, domain, tuple(map(tidy, spelling)))
    met = {key(cell): tidy(cell) for cell in sorted(cells.values())}
    if stray := [cell for cell in cells.values() if key(cell) not in TWO_STATES]:
        raise _not_two_states(stray, domain, met)
    if Decimal(0) in met and Decimal(-1) in met:
        raise BadCell(
            [cell for cell in cells.values() if key(cell) == -1],
            "stands in a column that also holds 0, so it is unclear which of them is the low state",
            "if one of them marks a missing cell, name it with --na; for three states, declare -1..1",
        )
    states = dict.fromkeys(legend, MISSING) | {code: TWO_STATES[key(cell)] for code, cell in cells.items()}
    if met.keys() <= {Decimal(1)}:
        return Coding(states, domain)
    low_key, high_key, low, high = max(_PAIRS, key=lambda pair: (pair[0] in met) + (pair[1] in met))
    caveat = None
    if not met.keys() <= {low_key, high_key}:
        caveat = "mixed-spellings", f"mixes the spellings {_listed(met.values())}; all were read as low or high"
    if isinstance(low_key, str):
        example = met.get(low_key) or met[high_key]
        case = str.upper if example.isupper() else str.title if example.istitle() else str.lower
        low, high = met.get(low_key, case(low)), met.get(high_key, case(high))
    return Coding(states, domain, (low, high), caveat)


def _not_two_states(stray: Collection[Cell], domain: Domain, met: Mapping[Key, str]) -> BadCell:
    problem = f"is not a {domain.kind} value; expected 0/1, -1/+1, no/yes, n/y, false/true or f/t"
    values = [met[each] for each in _in_order(met)]
    good, held = sum(each in TWO_STATES for each in met), f"the column holds {_listed(values)}"
    if len(values) == 2 or met.keys() == {Decimal(2)}:
        low, high = values if len(values) == 2 else ("1", "2")
        example = shown(f"{domain.kind} {{{spelled(low)}, {spelled(high)}}}", 200)
        return BadCell(stray, problem, f"{held}: say which is low and which is high, as in {example}")
    if len(values) - good <= 2 <= good:
        return BadCell(stray, problem, f"{held}; if a value marks a missing cell, name it with --na or `missing`")
    return WrongDomain(stray, problem, f"{held}; declare it with another domain")


def _reading(legend: Legend, domain: Domain, missing: Collection[Key], by_code: bool) -> dict[int, int]:
    """The states of those cells that name one, by their text or by their code. A level prevails over `missing`."""
    names = list(enumerate(domain.words or domain.levels))
    if by_code or (domain.words and numbers_are_clear(domain.words, domain.levels)):
        names = [*enumerate(domain.levels), *names * (not by_code)]
    exact = {tidy(name): state for state, name in names}
    loose: dict[Key, set[int]] = defaultdict(set)
    for name, state in exact.items():
        loose[key(name)].add(state)

    def state_of(cell: str) -> int | None:
        text = code_of(cell) if by_code else cell
        if tidy(text) in exact:
            return exact[tidy(text)]
        if len(near := loose.get(key(text), ())) == 1 and text != "NA":
            return min(near)
        if is_among(cell, missing):
            return MISSING
        if loose.keys() == {0, 1} and key(text) in ("false", "true"):
            return min(loose[Decimal(key(text) == "true")])
        return None

    return {code: named for code, cell in legend.items() if (named := state_of(cell or "")) is not None}


def numbers_are_clear(words: Sequence[str], numbers: Sequence[str]) -> bool:
    """Whether a state may be named by its number too: it may not if some word is another state's number."""
    keys = set(map(key, numbers))
    return all(key(word) == key(number) or key(word) not in keys for word, number in zip(words, numbers, strict=False))


def read_declared(legend: Legend, domain: Domain, missing: Collection[Key]) -> Coding:
    """A domain that lists its levels. A labelled column is read by its labels or by its codes, but never by a mix."""
    states = _reading(legend, domain, missing, by_code=False)
    if labels := labels_of(legend.values()):
        by_code = _reading(legend, domain, missing, by_code=True)
        taken = {(state, key(code_of(legend[code] or ""))) for code, state in states.items() if state != MISSING}
        if len(taken) > len(dict(taken)):
            states = by_code
        elif len(by_code) == len(states) == len(legend) and by_code != states and not domain.words:
            # Labels that no row has may tell which of the two the model means.
            fit = [len(_reading(dict(enumerate(texts)), domain, missing, False)) for texts in (labels.values(), labels)]
            if fit[0] == fit[1]:
                unclear = [legend[code] for code in legend if states[code] != by_code[code]]
                mend = "list the labels after a range, in the order meant, as in " + shown(_labelled_range(labels), 200)
                raise BadCell(unclear, "is one level by its label and another by its code", mend)
            states = states if fit[0] > fit[1] else by_code
        else:
            states = max(states, by_code, key=len)
    if stray := [cell or "" for code, cell in legend.items() if code not in states]:
        whole, levels = domain.kind == "integer" and not domain.words, domain.words or domain.levels
        expected = f"a whole number from {domain.levels[0]} to {domain.levels[-1]}" if whole else None
        near_miss = None if whole or len(stray) > 1 else did_you_mean(stray[0], levels)
        others = f"values that do not fit: {_listed(sorted(stray))}; " if len(stray) > 1 else ""
        mend = (
            f"{others}if a value marks a missing cell, name it with --na or `missing`; otherwise add it to the domain"
        )
        # Values that outnumber the levels are no slips or codes.
        fault = WrongDomain if len(set(stray)) > 2 * len(levels) else BadCell
        raise fault(stray, f"is not {expected or 'one of ' + _listed(levels)}", near_miss or mend)
    return Coding(states, domain)


def _labelled_range(labels: Mapping[str, str]) -> str:
    return f"1..{len(labels)} {{{', '.join(map(quoted, labels.values()))}}}"


def is_code_among_codes(cells: Collection[Cell]) -> bool:
    """Whether NA stands beside other pairs of capitals, as North America does. Genotypes are no such codes."""
    others = {cell for cell in cells if cell and cell != "NA" and not isinstance(cell, Marked)}
    paired = all(re.fullmatch("[A-Z]{2}", cell) for cell in others) and not set("".join(others)) <= set("ABCGT")
    return "NA" in cells and len(others) > 1 and paired and not others <= {"NO", "SI"}


def _as_cp1252(text: str) -> str:
    """How UTF-8 reads in a file that a second program added to in Windows's encoding."""
    return text.encode(errors="replace").decode("cp1252", "replace")


def discover_levels(legend: Legend, missing: Collection[Key], rows_with: Callable[[], Floats]) -> Coding:
    """A bare `categorical`. `rows_with()[code]` says how common a code is."""
    present = _present(legend, missing)
    if present and all(cell.startswith(".") and not is_number(cell) for cell in present.values()):
        # Beside .py and .txt, .c and .h are no codes of Stata's.
        present = _present(legend, set(missing) - STATA_CODES)
    if has_na := is_code_among_codes(legend.values()):
        present = _present(legend, set(missing) - {"na"})
    cells = {code: tidy(cell) for code, cell in present.items()}
    if not cells:
        raise BadCell(legend.values(), "is missing, like every cell of the column, so it has no levels")
    groups: dict[Key, list[int]] = defaultdict(list)
    for code, cell in cells.items():
        groups[cell if "," in cell and EITHER_WAY.fullmatch(cell) else key(cell)].append(code)
    if len(groups) > MAX_LEVELS:
        raise too_many_levels(legend)
    names = {code: plain(cell) for code, cell in cells.items()}
    variants = [spellings for codes in groups.values() if len(spellings := sorted({names[c] for c in codes})) > 1]
    caveat = None
    if variants and len(groups) == 1:
        # Nothing but the spelling varies, so it carries the meaning, as in the genotypes AA, Aa and aa.
        groups = {name: [code for code in names if names[code] == name] for name in variants[0]}
        caveat = "similar-levels", f"has the levels {_listed(variants[0])}, which were kept apart"
    elif variants:
        alike = some_of((" = ".join(map(shown, spellings)) for spellings in sorted(variants)), 4)
        caveat = "similar-levels", f"was read with {alike}; to keep them apart, list the levels in braces"
    elif dotted := sorted(x for x in names.values() if x.endswith(".") and key(x[:-1]) in groups and not is_number(x)):
        caveat = "similar-levels", f"has the levels {_listed([dotted[0][:-1], dotted[0]])}, which were kept apart"
    elif garbled := sorted((x, y) for x in names.values() if (y := _as_cp1252(x)) != x and key(y) in groups):
        caveat = "similar-levels", f"has the levels {_listed(garbled[0])}: the file seems to mix two encodings"
    elif has_na:
        caveat = "guessed", "has `NA` among other two-letter codes, so it is a level; if it is none, add `missing NA`"
    frequency = rows_with() if variants else np.zeros(max(legend) + 1)
    ordered = [groups[each] for each in _in_order(groups)]
    if any(isinstance(cell, Labelled) for cell in present.values()):
        ordered.sort(key=lambda codes: _place(key(code_of(present[codes[0]]))))
    levels = tuple(min((-frequency[code], names[code]) for code in codes)[1] for codes in ordered)
    states = {code: state for state, codes in enumerate(ordered) for code in codes}
    return Coding(dict.fromkeys(legend, MISSING) | states, Domain("categorical", levels), caveat=caveat)


def too_many_levels(legend: Legend) -> BadCell:
    return WrongDomain(
        legend.values(),
        f"is one of more than {MAX_LEVELS:,} different values in the column, which is the limit for levels",
        "declare a measurement as `given … : real`",
    )


def read_reals(legend: Legend, numbers: Floats, domain: Domain) -> Coding:
    values = np.unique(numbers[~np.isnan(numbers)] + 0.0)
    states = np.where(np.isnan(numbers), MISSING, np.searchsorted(values, numbers))
    return Coding(dict(zip(legend, states.tolist(), strict=True)), domain, reals=values)


def _in_order(keys: Collection[Key]) -> list[Key]:
    return sorted(keys, key=_place)


def _place(value: Key) -> tuple[bool, Key]:
    """Numbers by their size, then text."""
    return isinstance(value, str), value


def _listed(values: Collection[Cell]) -> str:
    return some_of(shown(value, 30) for value in values)
