"""The devices that share a batch. Programs are written for the whole batch, and XLA partitions them."""

from dataclasses import dataclass

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxanim.arrays import Tree
from jaxanim.errors import InputError

AXIS = "batch"


@dataclass(frozen=True)
class Fleet:
    """Hashable, so it can be a static argument. Between calls everything is whole on every device."""

    mesh: Mesh

    @classmethod
    def of(cls, count: int | None = None, every_host: bool = False) -> "Fleet":
        """The first `count` devices of this host, or of each host; by default all."""
        if not 1 <= (count or 1) <= jax.local_device_count():
            raise InputError(f"{count} devices were asked for, and there are {jax.local_device_count()}.")
        hosts = range(jax.process_count()) if every_host else [jax.process_index()]
        return cls(Mesh(np.array([own for host in hosts for own in jax.local_devices(host)[:count]]), AXIS))

    def __repr__(self) -> str:
        return f"Fleet({self.size})"

    @property
    def size(self) -> int:
        return self.mesh.size

    def put(self, tree: Tree) -> Tree:
        """From the host, a copy on each device."""
        return jax.device_put(tree, NamedSharding(self.mesh, PartitionSpec()))

    def split(self, tree: Tree, axis: int = 0) -> Tree:
        """Under `jit`: each device takes a part of this axis."""
        return jax.lax.with_sharding_constraint(tree, NamedSharding(self.mesh, PartitionSpec(*[None] * axis, AXIS)))

    def whole(self, tree: Tree) -> Tree:
        """Under `jit`: each device gets all of it."""
        return jax.lax.with_sharding_constraint(tree, NamedSharding(self.mesh, PartitionSpec()))
