"""From the cells that a column holds to the states of its variable."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.data.blocks import Legend
from lpsdsl.data.cells import TWO_STATE_SPELLINGS, TWO_STATES, Cell, Key, is_number, key, shown, tidy
from lpsdsl.data.numbers import EITHER_WAY, BadCell
from lpsdsl.errors import did_you_mean, some_of
from lpsdsl.schema import MAX_LEVELS, MISSING, Domain
from lpsdsl.symbolic.names import spelled

_PAIRS = [(key(low), key(high), low, high) for low, high in TWO_STATE_SPELLINGS]


@dataclass(frozen=True)
class Coding:
    """The state of each code of a column. `doubt` is a warning's code and its text, which follows the name."""

    states: Mapping[int, int]
    domain: Domain
    spelling: tuple[str, ...] = ()
    doubt: tuple[str, str] | None = None
    reals: Floats | None = None


def _present(legend: Legend, missing: Collection[Key]) -> dict[int, str]:
    return {code: cell for code, cell in legend.items() if cell is not None and key(cell) not in missing}


def read_two_states(legend: Legend, domain: Domain, missing: Collection[Key]) -> Coding:
    """A `spin` or `binary` without braces. The spelling is left empty if only 1 occurs."""
    cells = _present(legend, missing)
    met = {key(cell): tidy(cell) for cell in sorted(cells.values())}
    if stray := [cell for cell in cells.values() if key(cell) not in TWO_STATES]:
        problem = f"is not a {domain.kind} value; expected 0/1, -1/+1, no/yes, n/y, false/true or f/t"
        raise BadCell(stray, problem, _two_state_mend(domain, met))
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
    doubt = None
    if not met.keys() <= {low_key, high_key}:
        doubt = (
            "mixed-spellings",
            f"mixes the spellings {_listed(met.values())}; all were read as low or high",
        )
    if isinstance(low_key, str):
        example = met.get(low_key) or met[high_key]
        case = str.upper if example.isupper() else str.title if example.istitle() else str.lower
        low, high = met.get(low_key, case(low)), met.get(high_key, case(high))
    return Coding(states, domain, (low, high), doubt)


def _two_state_mend(domain: Domain, met: Mapping[Key, str]) -> str:
    values = [met[each] for each in _in_order(met)]
    good = sum(each in TWO_STATES for each in met)
    if len(values) == 2 or met.keys() == {Decimal(2)}:
        low, high = values if len(values) == 2 else ("1", "2")
        return (
            f"the column holds {_listed(values)}: say which is low and which is high, "
            f"as in {shown(f'{domain.kind} {{{spelled(low)}, {spelled(high)}}}', 200)}"
        )
    if len(values) - good <= 2 <= good:
        return f"the column holds {_listed(values)}; if a value marks a missing cell, name it with --na"
    return f"the column holds {_listed(values)}; declare it with another domain, or leave it out with `except`"


def read_declared(legend: Legend, domain: Domain, missing: Collection[Key]) -> Coding:
    """A domain that lists its levels. A level wins over any other meaning of a cell."""
    exact = {tidy(level): state for state, level in enumerate(domain.levels)}
    loose: dict[Key, list[int]] = defaultdict(list)
    for state, level in enumerate(domain.levels):
        loose[key(level)].append(state)
    states, stray = {}, []
    for code, cell in legend.items():
        if cell is None:
            states[code] = exact.get("", MISSING)
        elif tidy(cell) in exact:
            states[code] = exact[tidy(cell)]
        elif len(near := loose.get(key(cell), [])) == 1 and not (key(cell) in missing and cell == "NA"):
            states[code] = near[0]
        elif key(cell) in missing:
            states[code] = MISSING
        elif loose.keys() == {0, 1} and key(cell) in ("false", "true"):
            states[code] = loose[Decimal(key(cell) == "true")][0]
        else:
            stray.append(cell)
    if stray:
        whole = domain.kind == "integer"
        expected = f"a whole number from {domain.levels[0]} to {domain.levels[-1]}" if whole else None
        near_miss = None if whole or len(stray) > 1 else did_you_mean(stray[0], domain.levels)
        others = f"values that do not fit: {_listed(sorted(stray))}; " if len(stray) > 1 else ""
        mend = f"{others}if a value marks a missing cell, name it with --na; otherwise add it to the domain"
        raise BadCell(stray, f"is not {expected or 'one of ' + _listed(domain.levels)}", near_miss or mend)
    return Coding(states, domain)


def discover_levels(legend: Legend, missing: Collection[Key], rows_with: Callable[[], Floats]) -> Coding:
    """A bare `categorical`. `rows_with()[code]` says how common a code is."""
    cells = {code: tidy(cell) for code, cell in _present(legend, missing).items()}
    if not cells:
        raise BadCell(legend.values(), "is missing, like every cell of the column, so it has no levels")
    groups: dict[Key, list[int]] = defaultdict(list)
    for code, cell in cells.items():
        groups[cell if "," in cell and EITHER_WAY.fullmatch(cell) else key(cell)].append(code)
    if len(groups) > MAX_LEVELS:
        raise too_many_levels(legend)
    names = {code: _plain(cell) for code, cell in cells.items()}
    variants = [found for codes in groups.values() if len(found := sorted({names[c] for c in codes})) > 1]
    doubt = None
    if variants and len(groups) == 1:
        # Nothing but the spelling varies, so it carries the meaning, as in the genotypes AA, Aa and aa.
        groups = {name: [code for code in names if names[code] == name] for name in variants[0]}
        doubt = "similar-levels", f"has the levels {_listed(variants[0])}, which were kept apart"
    elif variants:
        alike = some_of((" = ".join(map(shown, found)) for found in sorted(variants)), 4)
        doubt = "similar-levels", f"was read with {alike}; to keep them apart, list the levels in braces"
    elif dotted := sorted(x for x in names.values() if x.endswith(".") and key(x[:-1]) in groups and not is_number(x)):
        doubt = "similar-levels", f"has the levels {_listed([dotted[0][:-1], dotted[0]])}, which were kept apart"
    frequency = rows_with() if variants else np.zeros(max(legend) + 1)
    ordered = [groups[each] for each in _in_order(groups)]
    levels = tuple(min((-frequency[code], names[code]) for code in codes)[1] for codes in ordered)
    states = {code: state for state, codes in enumerate(ordered) for code in codes}
    return Coding(dict.fromkeys(legend, MISSING) | states, Domain("categorical", levels), doubt=doubt)


def too_many_levels(legend: Legend) -> BadCell:
    return BadCell(
        legend.values(),
        f"is one of more than {MAX_LEVELS:,} different values in the column, which is the limit for levels",
        "leave out an identifier or free text with `except`; a measurement can be `given … : real`",
    )


def read_reals(numbers: Mapping[int, float], domain: Domain) -> Coding:
    values = sorted({number + 0.0 for number in numbers.values() if not math.isnan(number)})
    position = {value: state for state, value in enumerate(values)}
    states = {code: position.get(number, MISSING) for code, number in numbers.items()}
    return Coding(states, domain, reals=np.array(values, float))


def _plain(cell: str) -> str:
    """1.0 and +1 as 1; any other cell as it is."""
    number = key(cell)
    if isinstance(number, Decimal) and abs(number) < 10**15 and number == int(number):
        padded = cell.isdigit() or ("," in cell and EITHER_WAY.fullmatch(cell)) or "e" in cell.lower()[:2]
        return cell if padded else str(int(number))
    return cell


def _in_order(keys: Collection[Key]) -> list[Key]:
    """Numbers by their size, then text."""
    return sorted(keys, key=lambda each: (1, each) if isinstance(each, str) else (0, each))


def _listed(values: Collection[Cell] | Sequence[Cell]) -> str:
    return some_of(shown(value, 30) for value in values)
