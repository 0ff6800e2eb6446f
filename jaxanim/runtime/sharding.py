"""The devices that share a batch. XLA partitions a program for the whole batch, or `map` runs one for a share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxanim.errors import InputError

AXIS = "batch"


@dataclass(frozen=True)
class Sharding:
    """Hashable, so it can be a static argument. Between calls everything is whole on every device."""

    mesh: Mesh

    @classmethod
    def of(cls, count: int | None = None, every_host: bool = False) -> "Sharding":
        """The first `count` devices of this host, or of each host; by default all."""
        if not 1 <= (count or 1) <= jax.local_device_count():
            raise InputError(f"{count} devices were asked for, and there are {jax.local_device_count()}.")
        hosts = range(jax.process_count()) if every_host else [jax.process_index()]
        return cls(Mesh(np.array([device for host in hosts for device in jax.local_devices(host)[:count]]), AXIS))

    def __repr__(self) -> str:
        return f"Sharding({self.size})"

    @property
    def size(self) -> int:
        return self.mesh.size

    def put[Tree](self, tree: Tree) -> Tree:
        """From the host, a copy on each device."""
        return jax.device_put(tree, NamedSharding(self.mesh, PartitionSpec()))

    def split[Tree](self, tree: Tree, axis: int = 0) -> Tree:
        """Under `jit`: each device takes a part of this axis."""
        return jax.lax.with_sharding_constraint(tree, NamedSharding(self.mesh, PartitionSpec(*[None] * axis, AXIS)))

    def map(self, function: Callable[[Any, Any], tuple[Any, Any]], common: object, batch: object) -> tuple[Any, Any]:
        """Under `jit`: `function(common, share)` on each device's share of the batch's first axis.

        It returns means over its share, such as a loss's gradient, and results that keep that axis. The means are
        averaged in one exchange: left to XLA, devices would wait for each other at every layer and time step.
        If the batch does not divide evenly, each device does all of it.
        """

        def each(common: object, share: object) -> tuple:
            means, results = function(common, share)
            values, unravel = ravel_pytree(means)
            return unravel(jax.lax.pmean(values, AXIS)), results

        even = not any(len(leaf) % self.size for leaf in jax.tree.leaves(batch))
        specs = PartitionSpec(), PartitionSpec(AXIS if even else None)
        # With the check, a gradient would already be summed over the devices.
        return jax.shard_map(each, mesh=self.mesh, in_specs=specs, out_specs=specs, check_vma=False)(common, batch)

    def whole[Tree](self, tree: Tree) -> Tree:
        """Under `jit`: each device gets all of it."""
        return jax.lax.with_sharding_constraint(tree, NamedSharding(self.mesh, PartitionSpec()))


def row_on_host(array: jax.Array, number: int) -> np.ndarray:
    """From the device that holds it, without gathering the others' rows. On a CPU it is not even copied."""
    shard = next(shard for shard in array.addressable_shards if number in range(len(array))[shard.index[0]])
    return np.asarray(shard.data)[number - (shard.index[0].start or 0), ...]
