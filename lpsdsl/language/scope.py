"""From names and subscripts to the variables that they mean."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.language import syntax
from lpsdsl.language.mistakes import Rejection, nearest, rejection, shortened
from lpsdsl.language.numbers import ONCE, Index, Passes, whole
from lpsdsl.language.program import Group, Program
from lpsdsl.language.time import check_hidden_lag
from lpsdsl.schema import MAX_LAG, Variable
from lpsdsl.symbolic.algebra import Algebra
from lpsdsl.symbolic.names import lag_label, quoted, written


class Scope:
    """A program with its variables, which are known by their positions in declaration order.

    A model is also checked without its data (`is_trial`). The groups in `guessed` then hold stand-ins,
    and `met_guess` records that the statement in hand has used one. A lag that is not among the variables
    gives up its statement and is noted in `lags_wanted`, as its steps and the position of the variable.
    """

    def __init__(
        self,
        program: Program,
        variables: Sequence[Variable],
        edges: Mapping[str, Sequence[Sequence[str]]],
        guessed: Collection[str] | None = None,
    ) -> None:
        self.source = program.source
        self.variables = tuple(variables)
        self.edges = edges
        self.algebra = Algebra(variables)
        self.is_trial = guessed is not None
        self.guessed = guessed or ()
        self.met_guess = False
        self.lags_wanted: set[tuple[int, int]] = set()
        self._in_time = program.time is not None
        members = defaultdict(list)
        for position, variable in enumerate(variables):
            members[variable.group].append(position)
        self._members = {name: np.array(positions, np.int32) for name, positions in members.items()}
        self.names = replace(program.names, open_sizes={name: len(positions) for name, positions in members.items()})

    @cached_property
    def by_label(self) -> dict[str, int]:
        return {variable.label: position for position, variable in enumerate(self.variables)}

    def begin(self, statement: syntax.Node) -> None:
        """Start on a statement. `size` reads no variable, so it is noted here if it reads a stand-in."""
        sizes = (node for node in syntax.walk(statement) if syntax.is_call(node, "size")) if self.guessed else ()
        self.met_guess = any(syntax.literal(node) in self.guessed for size in sizes for node in syntax.walk(size))

    def label(self, variable: int) -> str:
        named = self.variables[variable]
        return shortened(named.label if named.group in self.guessed else written(named))

    def members(self, group: Group) -> Ints:
        self.met_guess |= group.name in self.guessed
        members = self._members.get(group.name, np.empty(0, np.int32))
        return self._lags(members, np.array(group.steps)) if group.steps else members

    def _lags(self, variables: Ints, steps: Ints) -> Ints:
        pairs, which = np.unique(np.column_stack(np.broadcast_arrays(steps, variables)), axis=0, return_inverse=True)
        places = [self.by_label.get(lag_label(self.variables[v].label, k)) for k, v in pairs.tolist()]
        if not all(place is not None and self.variables[place].lag for place in places):
            self.lags_wanted.update((k, v) for k, v in pairs.tolist())
            raise Rejection
        return np.array(places, np.int32)[which.ravel()]

    def _steps(self, node: syntax.Lagged, variables: Ints, passes: Passes) -> Ints:
        if not self._in_time:
            mend = "add a line such as `time day by person`, or `time` alone for one series in the order of the file"
            raise rejection("`lag` needs to know how the rows follow each other", node, mend)
        steps = np.array(1) if node.steps is None else whole(node.steps, self.names, passes, "a lag")
        if ((steps < 1) | (steps > MAX_LAG)).any():
            raise rejection(f"a lag is 1 to {MAX_LAG:,} occasions", node.steps or node)
        for variable in (self.variables[v] for v in np.unique(variables)):
            if variable.lag:
                raise rejection("a lag cannot be lagged again", node, "count the occasions instead: lag(x, 2)")
            if variable.role == "hidden":
                check_hidden_lag(self.variables, variable, int(steps.max(initial=1)), node)
        return steps

    def axes(self, group: Group) -> tuple[range, ...]:
        return (range(1, len(self.members(group)) + 1),) if group.is_open else group.axes

    def array(self, node: syntax.Node) -> Group | None:
        """The array that a bare name or its lag means, if it means one."""
        if isinstance(node, syntax.Lagged):
            group = self.array(node.subject)
            return group and replace(group, steps=int(self._steps(node, self.members(group), ONCE)))
        meaning = self.names.visible_at(node) if isinstance(node, syntax.Name) else None
        return meaning if isinstance(meaning, Group) and meaning.is_array else None

    def is_variable(self, node: syntax.Node, passes: Passes) -> bool:
        """Whether the node has the form of a variable; `resolve` may yet refuse it."""
        if not isinstance(node, syntax.Name):
            return isinstance(node, syntax.Subscript | syntax.Lagged)
        if node.text in passes.indices:
            return passes.indices[node.text].is_variable
        return isinstance(self.names.visible_at(node), Group)

    def index_over(self, variables: Ints) -> Index:
        """A loop index that runs over these variables: their positions, if they are of one array."""
        group = self.names.meanings.get(self.variables[variables[0]].group) if len(variables) else None
        if isinstance(group, Group) and group.is_array:
            members = self.members(group)
            if members[0] <= variables.min() and variables.max() <= members[-1]:
                first = group.axes[0].start if len(group.axes) == 1 else 1
                return Index(variables - members[0] + np.int64(first), variables)
        return Index(None if len(variables) else variables, variables)

    def resolve(self, node: syntax.Node, passes: Passes) -> Ints:
        """The variable that a name, a subscript or a lag means in each pass."""
        if isinstance(node, syntax.Lagged):
            variables = self.resolve(node.subject, passes)
            return self._lags(variables, self._steps(node, variables, passes))
        if not isinstance(node, syntax.Name | syntax.Subscript):
            raise rejection("a variable is needed here", node)
        name = node if isinstance(node, syntax.Name) else node.name
        if index := passes.indices.get(name.text):
            if name is node and index.variables is not None:
                return index.variables
            raise rejection(f"`{name.text}` is a loop index, but a variable is needed here", node)
        group = self.names.lookup(name, passes.indices)
        if not isinstance(group, Group):
            raise rejection(f"`{name.text}` is a constant, but a variable is needed here", node)
        if isinstance(node, syntax.Subscript):
            if not group.is_array:
                raise rejection(f"`{name.text}` is a single variable, and takes no index", node)
            return np.broadcast_to(self._member(group, node, passes), passes.count)
        if group.is_array:
            first = ", ".join(str(axis.start) for axis in self.axes(group))
            mend = f"write {name.text}[{first}] for one of them, each({name.text}) for a weight on each, "
            mend += f"or sum({name.text}) for their total"
            raise rejection(f"`{name.text}` is an array of variables, but one is needed here", node, mend)
        return np.broadcast_to(self.members(group), passes.count)

    def _member(self, group: Group, node: syntax.Subscript, passes: Passes) -> Ints:
        members, axes, first = self.members(group), self.axes(group), node.indices[0]
        if len(node.indices) == 1 and isinstance(first, syntax.Text):
            return self._labelled(group, first)
        index = passes.indices.get(first.text) if isinstance(first, syntax.Name) else None
        if len(node.indices) == 1 and index and index.variables is not None:
            if index.numbers is None:
                strangers = index.variables[~np.isin(index.variables, members)]
                if len(strangers) == 0:
                    return index.variables
                cause = f"`{self.source.quote(first)}` reaches `{self.label(strangers[0])}`, "
                mend = f"write `{self.source.quote(first)}` alone: it stands for the variable"
                raise rejection(f"{cause}which is not in `{group.name}`", node, mend, on_data=True)
            if len(axes) > 1:
                axes = (range(1, math.prod(map(len, axes)) + 1),)
        if len(node.indices) != len(axes):
            needed = "one index" if len(axes) == 1 else f"{len(axes)} indices"
            raise rejection(f"`{group.name}` takes {needed}, not {len(node.indices)}", node)
        place = np.zeros((), np.int64)
        for axis, expression in zip(axes, node.indices, strict=True):
            values = self._index(group, expression, passes)
            outside = (values < axis.start) | (values >= axis.stop)
            if outside.any():
                raise self._out_of_range(group, axis, expression, values, passes)
            place = place * len(axis) + values - axis.start
        return members[place]

    def _index(self, group: Group, node: syntax.Node, passes: Passes) -> Ints:
        if group.is_open and isinstance(node, syntax.Name) and node.text in self.by_label:
            known = node.text in passes.indices or node.text in self.names.declared
            if not known:
                mend = f"a column's name goes in quotes: {group.name}[{quoted(node.text)}]"
                raise rejection(f"unknown name `{node.text}`", node, mend)
        return whole(node, self.names, passes, "an index")

    def _labelled(self, group: Group, label: syntax.Text) -> Ints:
        members = self.members(group)
        variable = self.by_label.get(label.text)
        if variable is not None and self.variables[variable].group == group.name:
            return np.array(variable, np.int32)
        if group.is_open and self.is_trial:
            raise Rejection
        mend = nearest(label.text, (self.variables[member].label for member in members))
        raise rejection(f"`{group.name}` has no member {shortened(quoted(label.text))}", label, mend)

    def _out_of_range(self, group: Group, axis: range, node: syntax.Node, values: Ints, passes: Passes) -> Rejection:
        at = int(np.argmax((values < axis.start) | (values >= axis.stop)))
        value = int(values.flat[at])
        used = dict.fromkeys(name.text for name in syntax.names_in(node))
        numbers = {name: passes.indices[name].numbers for name in used if name in passes.indices}
        when = ", ".join(f"{name} = {each[at]}" for name, each in numbers.items() if each is not None)
        extent = f"starts at {axis.start}" if value < axis.start else f"ends at {axis.stop - 1}"
        cause = f"index {value} is out of range{f' when {when}' if when else ''}: `{group.name}` {extent}"
        following = {0: "(i + 1) % N", 1: "i % N + 1"}.get(axis.start, f"(i + 1 - {axis.start}) % N + {axis.start}")
        mend = f"narrow the loop, or add an `if`; the next site on a ring is {following}" if when else None
        return rejection(cause, node, mend, on_data=bool(when) or (group.is_open and value > 0))
