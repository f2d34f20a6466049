"""A class model as tables: within a class, its visible variables fall into small independent blocks.

A block is one item, or several that direct effects join. Its *context* is the given variables that act on it, and a
*cell* is one state of the block at one value of its context. The first block has no variables, and holds what is left:
the class's own weight. A row's log weight in a class is then the sum of one cell from each block.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.elimination.ordering import connected_groups, edges_of, graph_of
from lpsdsl.patterns import Rows, state_dtype
from lpsdsl.schema import MAX_LEVELS

# Blocks of several items; one item may have as many levels as it likes.
_MOST_JOINT_STATES = 256
# A mixture's Hessian is formed whole.
_MOST_WEIGHTS = 3_000
_MOST_CELLS = 1 << 23
# Up to this size a design is an array, since each operation on a sparse matrix has a large fixed cost.
_MOST_DENSE = 1 << 16


@dataclass(frozen=True, eq=False)
class ItemBlock:
    variables: Ints
    sizes: tuple[int, ...]
    context: Ints

    @property
    def states(self) -> int:
        return math.prod(self.sizes)


@dataclass(frozen=True, eq=False)
class Tables:
    """The log weight of every cell in every class is `design @ θ + offset`, reshaped to (cells, classes).

    Block b has the cells from `starts[b]`, context by context; `contexts[b]` numbers the context of each stratum.
    In every block but the first, the first state of each context has the log weight 0.
    """

    blocks: list[ItemBlock]
    classes: int
    contexts: list[Ints]
    starts: Ints
    design: Any
    offset: Floats

    def at(self, theta: Floats) -> Floats:
        return (self.design @ theta + self.offset).reshape(-1, self.classes)


_blocks: WeakKeyDictionary[Kernels, list[ItemBlock] | None] = WeakKeyDictionary()
_last_tables: WeakKeyDictionary[Kernels, tuple[list[bytes], Tables | None]] = WeakKeyDictionary()


def blocks_of(kernels: Kernels) -> list[ItemBlock] | None:
    """None unless the model has one hidden variable, and small blocks."""
    if kernels not in _blocks:
        # A total or a rule joins all its variables.
        joined = kernels.structure.tables or kernels.structure.rules
        suits = len(kernels.hidden) == 1 and kernels.size <= _MOST_WEIGHTS and not joined
        _blocks[kernels] = _split(kernels) if suits else None
    return _blocks[kernels]


def _split(kernels: Kernels) -> list[ItemBlock] | None:
    scopes = kernels.columns.scopes
    visible = np.where(np.isin(scopes, kernels.visible), scopes, -1)
    groups = connected_groups(graph_of(kernels.visible.tolist(), edges_of(-np.sort(-visible))))
    blocks = []
    for group in [[], *groups]:
        # The first block holds every item's first state, where a score or a spin is not 0, so any covariate acts on it.
        acting = scopes[np.isin(visible, group).any(axis=1)] if group else scopes
        sizes = tuple(kernels.sizes[group].tolist())
        blocks.append(ItemBlock(np.array(group, np.intp), sizes, np.intersect1d(acting, kernels.given)))
    small = all(block.states <= (MAX_LEVELS if len(block.sizes) == 1 else _MOST_JOINT_STATES) for block in blocks)
    return blocks if small else None


def tables_of(kernels: Kernels, strata: Rows) -> Tables | None:
    """For these distinct values of the given variables. The last answer is kept, since a fit asks many times."""
    if (blocks := blocks_of(kernels)) is None:
        return None
    key = [strata.states[:, kernels.given].astype(np.int32).tobytes(), *(x.tobytes() for x in strata.reals.values())]
    last = _last_tables.get(kernels)
    if last is None or last[0] != key:
        last = _last_tables[kernels] = key, _tabulated(kernels, blocks, strata)
    return last[1]


def _tabulated(kernels: Kernels, blocks: list[ItemBlock], strata: Rows) -> Tables | None:
    """Reads the tables off the joint model, on rows that differ from the first states in one block only."""
    from scipy.sparse import csr_array, vstack

    classes = int(kernels.sizes[kernels.hidden[0]])
    distinct = [distinct_rows(strata.states[:, block.context]) for block in blocks]
    starts = np.cumsum([0, *(len(first) * block.states for block, (first, _) in zip(blocks, distinct, strict=True))])
    if starts[-1] * classes > _MOST_CELLS:
        return None
    plain = strata.widened(kernels.sizes)
    plain[:, kernels.modelled] = 0
    probes, bases = [], []
    for block, (first, _), start in zip(blocks, distinct, starts * classes, strict=False):
        shape = (len(first), *block.sizes, classes)
        context, *states, state_of_class = np.indices(shape, state_dtype(max(shape))).reshape(len(shape), -1)
        probe = plain[first[context]]
        probe[:, kernels.hidden[0]] = state_of_class
        for variable, state in zip(block.variables, states, strict=True):
            probe[:, variable] = state
        probes.append(probe)
        bases.append(start + context.astype(np.intp) * block.states * classes + state_of_class)
    rows, features, values = Rows(np.concatenate(probes), strata.reals), [], []
    for part in chunks(len(rows), kernels.size + len(kernels.variables), 1 << 21):
        logs = kernels.joint.on(rows.take(part)).at(np.zeros(kernels.size))
        features += [csr_array(jacobian.T) for _, jacobian in logs.jacobian()]
        values.append(logs.values)
    design, offset = vstack(features, format="csr"), np.concatenate(values)
    count, base = len(probes[0]), np.concatenate(bases[1:])
    design = vstack([design[:count], design[count:] - design[base]], format="csr")
    offset[count:] -= offset[base]
    design = design.toarray() if budget().can_keep(math.prod(design.shape), _MOST_DENSE) else design
    return Tables(blocks, classes, [rank for _, rank in distinct], starts, design, offset)
