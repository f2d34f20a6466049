"""`prior` and `fix` statements."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from itertools import product

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.errors import some_of
from lpsdsl.language import syntax
from lpsdsl.language.mistakes import MistakeLog, Rejection, for_all, nearest, rejection, shortened
from lpsdsl.language.numbers import ONCE, evaluate, whole
from lpsdsl.language.scope import Scope
from lpsdsl.language.terms import ExpandedTerm
from lpsdsl.symbolic.names import AMBIGUOUS, WeightNames, quoted, spelled
from lpsdsl.symbolic.ragged import PAD
from lpsdsl.symbolic.structure import Prior

PRIORS = {"normal": ("mean", "standard deviation"), "laplace": ("centre", "scale")}
_SCALES = (1e-100, 1e100)


class PriorsAndFixes:
    """Gathers priors and fixed values. `fix` lines are looked up together, a family at a time."""

    def __init__(self, scope: Scope, families: Mapping[str, syntax.Term], log: MistakeLog) -> None:
        self._scope = scope
        self._families = families
        self._log = log
        self.priors: dict[str, Prior] = {}
        # Where a `prior` line names each family, even a line that has a mistake.
        self.prior_places: dict[str, syntax.Name] = {}
        self._whole: dict[str, tuple[syntax.FixTarget, float]] = {}
        self._single: dict[str, list[tuple[syntax.FixTarget, float]]] = defaultdict(list)

    def add_prior(self, statement: syntax.PriorOn) -> None:
        for name in statement.families:
            with self._log.attempt(name):
                self._check_family(name)
                first = self.prior_places.setdefault(name.text, name)
                if first is not name:
                    raise rejection(f"`{name.text}` already has a prior, on line {self._line(first)}", name)
        prior = self._prior(statement.distribution)
        self.priors.update({name.text: prior for name in statement.families})

    def add_fix(self, statement: syntax.Fix) -> None:
        for_all(statement.targets, lambda target: self._check_family(target.family))
        value = float(evaluate(statement.value, self._scope.names))
        for target in statement.targets:
            if target.keys:
                self._single[target.family.text].append((target, value))
                continue
            first, earlier = self._whole.setdefault(target.family.text, (target, value))
            if earlier != value:
                raise self._fixed_twice(target, first)

    def fixed(self, term: ExpandedTerm) -> Floats:
        """The fixed value of each of the family's weights, or NaN. A line for one weight prevails."""
        family, names = term.statement.name.text, term.names
        values = np.full(len(names), self._whole[family][1] if family in self._whole else np.nan)
        if family not in self._single or term.is_guess:
            return values
        fixes = self._single[family]
        wanted = np.full((len(fixes), names.words.shape[1] + 1), PAD, np.int32)
        readable = []
        for row, (target, _) in enumerate(fixes):
            with self._log.attempt(target):
                words = [self._word(key, names) for key in target.keys][: wanted.shape[1]]
                wanted[row, : len(words)] = words
                readable.append(row)
        firsts: dict[int, syntax.FixTarget] = {}
        for row, weight in zip(readable, names.find(wanted)[readable].tolist(), strict=True):
            target, value = fixes[row]
            if self._log.is_full:
                break
            with self._log.attempt(target):
                if weight < 0:
                    raise self._not_found(target, names, weight, wanted[row])
                if firsts.setdefault(weight, target) is not target and values[weight] != value:
                    raise self._fixed_twice(target, firsts[weight])
                values[weight] = value
        return values

    def _line(self, node: syntax.Node) -> int:
        return self._scope.source.span(node).line

    def _check_family(self, name: syntax.Name) -> None:
        term = self._families.get(name.text)
        if term is None and name.text in self._scope.names.lost:
            raise Rejection
        if term is None:
            mend = nearest(name.text, self._families) or f"the terms are {some_of(self._families) or 'missing'}"
            raise rejection(f"no term is called `{self._scope.source.quote(name)}`", name, mend)
        if term.start > name.start:
            raise rejection(f"`{name.text}` is used before it is declared", name, f"see line {self._line(term)}")

    def _prior(self, call: syntax.Call) -> Prior:
        kind = call.name.text
        if kind not in PRIORS:
            mend: str | None = nearest(kind, PRIORS) or "a prior is normal(0, 1) or laplace(0, 1)"
            raise rejection(f"unknown prior `{self._scope.source.quote(call.name)}`", call.name, mend)
        first, second = PRIORS[kind]
        if len(call.arguments) != 2 or call.clauses:
            raise rejection(f"`{kind}` takes a {first} and a {second}", call, f"for example: {kind}(0, 1)")
        centre, scale = for_all(call.arguments, lambda node: float(evaluate(node, self._scope.names)))
        if not _SCALES[0] <= scale <= _SCALES[1]:
            needed = "be positive" if scale <= 0 else "lie between 1e-100 and 1e100"
            mend = "`fix` holds a weight at one value" if scale < 1 else None
            raise rejection(f"a {second} must {needed}, but this is {scale:g}", call.arguments[1], mend)
        return Prior("normal" if kind == "normal" else "laplace", centre, scale)

    def _word(self, key: syntax.Key, names: WeightNames) -> int:
        """The key's number among the family's words, or one that no word has."""
        spellings = [self._spellings(node) for node in (key.word, key.level) if node is not None]
        texts = ("=".join(parts) for parts in product(*spellings))
        return next((names.known_words[text] for text in texts if text in names.known_words), len(names.vocabulary))

    def _spellings(self, node: syntax.Node) -> list[str]:
        """How a weight's name may spell what the node says, the likeliest first."""
        scope, text = self._scope, syntax.literal(node)
        if isinstance(node, syntax.Lagged):
            steps = 1 if node.steps is None else int(whole(node.steps, scope.names, ONCE, "a lag"))
            return [f"lag({inner}{f',{steps}' * (steps > 1)})" for inner in self._spellings(node.subject)]
        if isinstance(node, syntax.Subscript):
            label = scope.variables[scope.resolve(node, ONCE)[0]].label
            return [quoted(label), spelled(label)]
        if text is None:
            mend = 'put a label or level with other signs in "quotes"'
            raise rejection("a weight is named by labels, levels and numbers", node, mend)
        return [quoted(text), spelled(text)] if isinstance(node, syntax.Text) else [text, spelled(text)]

    def _fixed_twice(self, target: syntax.FixTarget, first: syntax.FixTarget) -> Rejection:
        name = self._scope.source.quote(target)
        return rejection(f"`{name}` is already fixed at another value, on line {self._line(first)}", target)

    def _is_reference_level(self, key: syntax.Key) -> bool:
        variable = self._scope.by_label.get(syntax.literal(key.word) or "")
        if variable is None or key.level is None or not self._scope.algebra.is_categorical[variable]:
            return False
        domain = self._scope.variables[variable].domain
        return domain.has_reference and syntax.literal(key.level) == domain.levels[0]

    def _not_found(self, target: syntax.FixTarget, names: WeightNames, outcome: int, words: Ints) -> Rejection:
        written = self._scope.source.quote(target)
        if outcome == AMBIGUOUS:
            return rejection(f"`{written}` could mean several weights", target, "write its labels in their order")
        if any(map(self._is_reference_level, target.keys)):
            mend = "the first level is the reference, and has none"
        elif len(names) == 0:
            mend = f"`{names.family}` has no weights"
        else:
            shared = np.isin(names.words, words[words != PAD]).sum(axis=1)
            alike = [names[int(weight)] for weight in np.flatnonzero(shared == shared.max())[:500]]
            mend = nearest(written.replace(", ", ","), alike) or f"names look like `{shortened(alike[0])}`"
        return rejection(f"there is no weight `{written}`", target, mend)
