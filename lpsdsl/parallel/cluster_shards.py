"""Shards on the workers of a Dask cluster.

Each is the result of a task, and nothing is scattered. So if a worker is lost, the scheduler runs the tasks again that
made its shards, back to the reading of the files. A pass sends its arguments once, and gets one sum from each shard.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import getitem
from typing import Any

from lpsdsl.errors import FitError
from lpsdsl.parallel.cluster import Cluster
from lpsdsl.parallel.memory import reuse_freed_memory
from lpsdsl.parallel.tasks import WorkersLostError, in_turn


class ClusterShards:
    """It keeps the connection to the cluster open for as long as it lives."""

    def __init__(self, cluster: Cluster, futures: Sequence[Any]) -> None:
        self.cluster, self._futures = cluster, futures
        cluster.holders.add(self)

    @classmethod
    def made_by(cls, cluster: Cluster, function: Callable[[Any], Any], items: Sequence[Any]) -> ClusterShards:
        calls = [pickle.dumps((function, [item])) for item in items]
        return cls(cluster, [cluster.client.submit(_called, call, key=cluster.key("read")) for call in calls])

    def __len__(self) -> int:
        return len(self._futures)

    def map(self, function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        with _watched(self.cluster):
            yield from self.cluster.in_order(self._submitted(function, arguments))

    def derived(self, function: Callable[..., Any], *arguments: Any) -> ClusterShards:
        with _watched(self.cluster):
            return ClusterShards(self.cluster, self._submitted(function, arguments))

    def shuffled(
        self, function: Callable[..., Any], merge: Callable[[list[Any]], Any], count: int, arguments: Sequence[Any]
    ) -> ClusterShards:
        client, key = self.cluster.client, self.cluster.key
        calls = [pickle.dumps((function, [argument])) for argument in arguments]
        with _watched(self.cluster):
            dealt = client.map(_called, calls, self._futures, key=key("deal"), pure=False)
            pieces = [client.map(getitem, dealt, [k] * len(dealt), key=key("piece"), pure=False) for k in range(count)]
            return ClusterShards(self.cluster, client.map(merge, pieces, key=key("shard"), pure=False))

    def _submitted(self, function: Callable[..., Any], arguments: Sequence[Any]) -> list[Any]:
        cluster = self.cluster
        staying = {i: cluster.kept(each) for i, each in enumerate(arguments) if hasattr(each, "stays_on_workers")}
        call = pickle.dumps((function, [None if i in staying else each for i, each in enumerate(arguments)]))
        shared = cluster.client.submit(bytes, call, key=cluster.key("arguments"))
        return cluster.client.map(
            _called, [shared] * len(self), self._futures, [staying] * len(self), key=cluster.key("pass"), pure=False
        )


@contextmanager
def _watched(cluster: Cluster) -> Iterator[None]:
    """Other tasks can be done here once a cluster is lost, but not those whose rows it held."""
    try:
        with cluster.watched():
            yield
    except WorkersLostError as error:
        raise FitError(f"{error}, and the rows were kept there. Start the cluster again, and then the fit") from None


def _called(call: bytes, shard: Any = None, staying: dict[int, Any] | None = None) -> Any:
    reuse_freed_memory()
    function, arguments = pickle.loads(call)
    for place, argument in (staying or {}).items():
        arguments[place] = argument
    return next(in_turn(lambda _: function(*arguments) if shard is None else function(shard, *arguments), [None]))
