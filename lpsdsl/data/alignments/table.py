"""An alignment as a table, and its letters as the states of a model's variables."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.data.alignments.formats import GAP, Letters, read_alignment
from lpsdsl.data.alignments.reweighting import sequence_weights
from lpsdsl.data.blocks import Block
from lpsdsl.data.cells import shown
from lpsdsl.data.columns import Binding
from lpsdsl.data.sources.content import Content
from lpsdsl.data.table import Header, Places, Remarks, Table
from lpsdsl.errors import DataError, counted, some_of
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.read_options import ReadOptions
from lpsdsl.schema import Domain, Site, Variable

_OPTIONS = ("focus", "reweight", "ignore_gaps")
_FOREIGN = -2
# Losing more of the sequences than this suggests the wrong alphabet.
_USUAL_LOSS = 0.1

Vet = Callable[[tuple[Variable, ...]], object]


class AlignmentTable(Table):
    """With a focus the columns are named by its residues, as `M1`; without one, `s1`, `s2`, …

    A model that `expected` other names takes them by position.
    """

    unit = "line"

    def __init__(self, content: Content, form: str, options: ReadOptions, expected: Iterable[str]) -> None:
        _check_options(content.name, options)
        self.options, remarks = options, Remarks()
        self.alignment = alignment = read_alignment(content, form, options.encoding, options.focus, remarks)
        focus = alignment.focus
        letters = [""] * len(alignment.numbers) if focus is None else alignment.letters[focus].tobytes().decode()
        self.sites = [Site(number, letter) for number, letter in zip(alignment.numbers, letters, strict=True)]
        names = tuple(f"{site.letter or 's'}{site.number}" for site in self.sites)
        wanted = {name for name in expected if "*" not in name}
        named = not wanted or (focus is not None and wanted <= set(names))
        if not named and len(wanted) != len(names):
            mend = "name the same --focus as in the fit" if focus is None else "is --focus the right sequence?"
            raise DataError(
                f"{content.name} has {counted(len(names), 'column')} to read, but the model has {len(wanted):,} sites"
                f"\n  the sequences must be aligned to the model's sites; {mend}"
            )
        super().__init__(content.name, Header(names) if named else Header.unnamed(len(names)), remarks)

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        codes = self.alignment.letters[:, list(columns)].view(np.int8)
        yield Block.of_codes(codes, {code: chr(code) for code in range(128)}), self.alignment.lines

    def rows(
        self, bindings: Sequence[Binding], remarks: Remarks, in_order: bool, vet: Vet | None = None
    ) -> tuple[tuple[Variable, ...], Rows, Floats]:
        """The completed variables, the sequences and their weights.

        A letter that is no level is MISSING. Unless the sequences are wanted `in_order`, its sequence has no weight.
        """
        letters = self.alignment.letters
        variables = [variable for variable, _ in bindings]
        states = np.full((len(letters), len(bindings)), MISSING, np.int8)
        read = {i: column for i, (_, column) in enumerate(bindings) if column is not None}
        for i, column in read.items():
            variables[i] = self._completed(variables[i], column, remarks)
            states[:, i] = _states_by_letter(variables[i])[letters[:, column]]
        if any(_reads_t_as_u(variables[i].domain) and ord("T") in letters[:, j] for i, j in read.items()):
            remarks.note("T is read as U")
        foreign = states == _FOREIGN
        odd, states[foreign] = foreign.any(axis=1), MISSING
        self._remark_on_letters(odd, letters[:, list(read.values())][foreign[:, list(read)]], remarks, in_order)
        if any(variable.ignores_gaps for variable in variables):
            remarks.note("gaps are ignored: a gap is neither predicted nor a predictor")
        weights = np.ones(len(states))
        if not in_order:
            if vet:
                vet(tuple(variables))
            weights[odd], weights[~odd] = 0, self._weights(states[~odd][:, list(read)], remarks)
        return tuple(variables), Rows(states), weights

    def _completed(self, variable: Variable, column: int, remarks: Remarks) -> Variable:
        domain, site = variable.domain, self.sites[column]
        if domain.kind != "categorical" or any(len(level) > 1 for level in domain.levels):
            raise DataError(
                f"{self.name} is an alignment, but the levels of {shown(variable.label)} are not letters\n"
                "  declare its sites as `visible s[*] : protein`, or `rna`, or `potts {A, C, G, T}`"
            )
        if known := variable.site:
            if self.options.ignore_gaps and not known.gaps_ignored:
                raise DataError("this model has weights for gaps; give --ignore-gaps with the data it is compiled with")
            letters = {known.letter, site.letter}
            same_letter = len(letters) == 1 or (letters == {"T", "U"} and _reads_t_as_u(domain))
            if all(letters) and not (known.number == site.number and same_letter):
                message = f"The focus in {self.name} is not the model's. Its columns are taken as the sites, in order."
                remarks.warn("other-focus", message)
            return variable
        levels = domain.levels or tuple(map(chr, np.unique(self.alignment.letters[:, column])))
        if self.options.ignore_gaps:
            if domain.has_reference:
                raise DataError("--ignore-gaps needs `protein`, `rna` or `potts`, where every letter has its weights")
            levels, site = tuple(level for level in levels if level != GAP), replace(site, gaps_ignored=True)
        return replace(variable, domain=replace(domain, levels=levels), site=site)

    def _remark_on_letters(self, odd: Flags, foreign: Letters, remarks: Remarks, in_order: bool) -> None:
        if not odd.any():
            return remarks.note(f"all {counted(len(odd), 'sequence')} kept")
        alignment, first = self.alignment, int(odd.argmax())
        which = f"letters that the model lacks ({some_of(shown(chr(code)) for code in np.unique(foreign))})"
        example = f"the first is {shown(alignment.names[first])}, on line {alignment.lines[first]}"
        mend = "Is the model's domain the right one, `protein` or `rna`?"
        if in_order:
            message = f"{odd.sum():,} of {counted(len(odd), 'sequence')} have {which}, read as missing; {example}."
            return remarks.warn("unknown-letters", message)
        if odd.all():
            raise DataError(f"every sequence of {self.name} has {which}\n  {mend}")
        remarks.note(f"{(~odd).sum():,} of {counted(len(odd), 'sequence')} kept; {odd.sum():,} left out for {which}")
        if odd.mean() > _USUAL_LOSS:
            message = f"{odd.mean():.0%} of the sequences are left out for {which}; {example}. {mend}"
            remarks.warn("unknown-letters", message)
        elif alignment.focus is not None and odd[alignment.focus]:
            remarks.warn("unknown-letters", f"The focus itself is left out, with the others that have {which}.")

    def _weights(self, states: Ints, remarks: Remarks) -> Floats:
        if (identity := self.options.reweight) is None:
            return np.ones(len(states))
        weights = sequence_weights(states, identity)
        remarks.note(f"reweighted at {100 * identity:g}% identity, they count as {weights.sum():,.1f}")
        if identity < 0.5:
            message = (
                f"--reweight takes the share of sites that agree. For plmc's -t {identity:g}, give {1 - identity:g}."
            )
            remarks.warn("low-identity", message)
        return weights


def _reads_t_as_u(domain: Domain) -> bool:
    return "U" in domain.levels and "T" not in domain.levels


def _states_by_letter(variable: Variable) -> Ints:
    table = np.full(256, _FOREIGN, np.int8)
    for state, level in enumerate(variable.domain.levels):
        if level.isascii() and level:
            table[ord(level.upper())] = state
    if _reads_t_as_u(variable.domain):
        table[ord("T")] = table[ord("U")]
    if variable.ignores_gaps:
        table[ord(GAP)] = MISSING
    return table


def _flags(names: Sequence[str]) -> str:
    return some_of("--" + name.replace("_", "-") for name in names)


def _check_options(name: str, options: ReadOptions) -> None:
    if others := [option for option in options.given if option not in (*_OPTIONS, "encoding")]:
        raise DataError(f"{name} is an alignment, which takes {_flags(_OPTIONS)}, but not {_flags(others)}")
    if options.focus is not None and not isinstance(options.focus, str):
        raise DataError(f"--focus takes the name of a sequence, not {options.focus!r}")
    identity = options.reweight
    if identity is not None and (
        isinstance(identity, bool) or not (isinstance(identity, numbers.Real) and 0 < float(identity) <= 1)
    ):
        raise DataError(f"--reweight takes a share of sites above 0 and up to 1, such as 0.8, not {identity}")


def check_alignments(tables: Sequence[Table], options: ReadOptions) -> None:
    """An alignment stands alone, and its options go with nothing else."""
    aligned = [table.name for table in tables if isinstance(table, AlignmentTable)]
    if aligned and len(tables) > 1:
        raise DataError(f"{aligned[0]} is an alignment, which is read alone; join the sequences in one file")
    if not aligned and (misplaced := [name for name in _OPTIONS if getattr(options, name) not in (None, False)]):
        raise DataError(f"{tables[0].name} is no alignment, so it does not take {_flags(misplaced)}")
