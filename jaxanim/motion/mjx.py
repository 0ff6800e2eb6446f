"""The true body on MJX, with the same signature as the learned model."""

import contextlib
import io

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Figure, State, at_rest, moved
from jaxanim.motion.simulator import SUBSTEPS, proportions, standard_model
from jaxanim.runtime import patches
from jaxanim.runtime.devices import on_cpu

with contextlib.redirect_stdout(io.StringIO()):  # it prints about Warp if that is not installed
    from mujoco import mjx


class MJX(struct.PyTreeNode):
    body: Body = struct.field(pytree_node=False)
    impl: str = struct.field(pytree_node=False, default="jax")
    """Or "warp", for MuJoCo Warp."""

    def start(self, figure: Figure, angles: Float[AnyArray, "dof"]) -> State:
        return at_rest(self.body, figure, angles)

    def step(self, figure: Figure, state: State, torque: Float[AnyArray, "dof"]) -> State:
        with jax.ensure_compile_time_eval():
            model = mjx.put_model(standard_model(self.body), impl=self.impl)
            blank = mjx.make_data(standard_model(self.body), impl=self.impl)
        sizes = proportions(self.body, figure.scales)
        model = model.replace(**{name: getattr(model, name).at[1:].set(sizes[name]) for name in sizes})

        def substep(_: Array, motion: tuple[Array, Array]) -> tuple[Array, Array]:
            data = mjx.step(model, blank.replace(qpos=motion[0], qvel=motion[1], ctrl=jnp.asarray(torque)))
            return data.qpos, data.qvel

        unfused = patches.unfused_quaternions() if on_cpu() else contextlib.nullcontext()
        with jax.numpy_rank_promotion("allow"), unfused:  # MJX relies on rank promotion
            angles, velocity = jax.lax.fori_loop(0, SUBSTEPS, substep, (state.memory.angles, state.memory.velocity))
        return moved(self.body, figure, state, angles, velocity)
