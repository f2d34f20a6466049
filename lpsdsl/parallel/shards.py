"""Where the shards of long data are kept, and how a function reaches each of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

from lpsdsl.arrays import chunks
from lpsdsl.parallel.memory import return_freed_memory
from lpsdsl.parallel.threads import side_by_side, thread_count


class Shards(Protocol):
    """Each method calls `function(shard, *arguments)` on one BLAS thread, so that it does not matter where."""

    def __len__(self) -> int: ...

    def map(self, function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        """The results, in the order of the shards."""

    def derived(self, function: Callable[..., Any], *arguments: Any) -> Shards:
        """The results as shards, which stay where they are made."""

    def shuffled(
        self, function: Callable[..., Any], merge: Callable[[list[Any]], Any], count: int, arguments: Sequence[Any]
    ) -> Shards:
        """Shard i gets `arguments[i]`, and gives `count` pieces. New shard k is the `merge` of all the k-th pieces."""


def added(sums: Iterable[Any]) -> Any:
    """Of numbers, of arrays, or of tuples of those. The first is overwritten."""
    total = None
    for part in sums:
        if total is None or part is None:
            total = part if total is None else total
        elif isinstance(part, tuple):
            total = tuple(map(added, zip(total, part, strict=True)))
        else:
            total += part
    return total


class LocalShards:
    """In this process, and worked on by threads. If `passing`, a shuffle frees each shard as soon as it can."""

    def __init__(self, shards: Sequence[Any], passing: bool = False) -> None:
        self._shards, self._passing = list(shards), passing

    def __len__(self) -> int:
        return len(self._shards)

    def map(self, function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        # A result can be a large matrix, so only a few wait at a time.
        for some in chunks(len(self), 1, 4 * thread_count()):
            with side_by_side() as mapper:
                results = mapper(lambda shard: function(shard, *arguments), self._shards[some])
            yield from results

    def derived(self, function: Callable[..., Any], *arguments: Any) -> LocalShards:
        return LocalShards(list(self.map(function, *arguments)))

    def shuffled(
        self, function: Callable[..., Any], merge: Callable[[list[Any]], Any], count: int, arguments: Sequence[Any]
    ) -> LocalShards:
        def split(number: int) -> Any:
            shard, self._shards[number] = self._shards[number], None if self._passing else self._shards[number]
            return function(shard, arguments[number])

        def merge_pieces(number: int) -> Any:
            return merge([by_number.pop(number) for by_number in pieces])

        with side_by_side() as mapper:
            pieces = [dict(enumerate(each)) for each in mapper(split, range(len(self)))]
            shards = LocalShards(list(mapper(merge_pieces, range(count))))
        return_freed_memory()
        return shards
