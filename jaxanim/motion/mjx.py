"""The true body on MJX, with the same signature as the learned model."""

import contextlib
import io
from collections.abc import Iterator
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray
from jaxanim.devices import on_cpu
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Figure, State, at_rest, moved
from jaxanim.motion.simulator import SUBSTEPS, proportions, standard_model

with contextlib.redirect_stdout(io.StringIO()):  # it prints about Warp, which is not used here
    from mujoco import mjx
    from mujoco.mjx._src import math as mjx_math


@contextlib.contextmanager
def _unfused_quaternions() -> Iterator[None]:
    """While tracing for a CPU, have MJX multiply quaternions by a matrix product, which XLA does not fuse.

    XLA's CPU backend fuses a chain of MJX's own products into one loop that recomputes each factor four times.
    Over the twelve hinges from pelvis to wrist, that makes a step 2,000 times slower.
    """
    if not on_cpu():
        yield
        return
    with jax.ensure_compile_time_eval():
        table = np.array([mjx_math.quat_mul(first, second) for first in np.eye(4) for second in np.eye(4)], "f4")
    with mock.patch.object(mjx_math, "quat_mul", lambda first, second: jnp.outer(first, second).ravel() @ table):
        yield


class MJX(struct.PyTreeNode):
    body: Body = struct.field(pytree_node=False)

    def start(self, figure: Figure, angles: Float[AnyArray, "dof"]) -> State:
        return at_rest(self.body, figure, angles)

    def step(self, figure: Figure, state: State, torque: Float[AnyArray, "dof"]) -> State:
        with jax.ensure_compile_time_eval():
            model = mjx.put_model(standard_model(self.body), impl="jax")
            blank = mjx.make_data(standard_model(self.body), impl="jax")
        own = proportions(self.body, figure.scales)
        model = model.replace(**{name: getattr(model, name).at[1:].set(own[name]) for name in own})

        def substep(_: Array, motion: tuple[Array, Array]) -> tuple[Array, Array]:
            data = mjx.step(model, blank.replace(qpos=motion[0], qvel=motion[1], ctrl=jnp.asarray(torque)))
            return data.qpos, data.qvel

        with jax.numpy_rank_promotion("allow"), _unfused_quaternions():  # MJX relies on rank promotion
            angles, velocity = jax.lax.fori_loop(0, SUBSTEPS, substep, (state.memory.angles, state.memory.velocity))
        return moved(self.body, figure, state, angles, velocity)
