"""Algorithm 1 of the paper: `synthesize`, and its two halves, `move` and `draw`. All are pure and compiled."""

from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, UInt8

from jaxanim.arrays import AnyArray, interpolate, take
from jaxanim.control.acting import Features, act, drifted
from jaxanim.control.advance import Cue, perform
from jaxanim.control.goal import visible_targets
from jaxanim.control.policy import Character, Policy, Portrait, load_controller, motor_torque
from jaxanim.motion.expression import Expression
from jaxanim.motion.learned import Learned
from jaxanim.picture.draw import Generators, draw_frames
from jaxanim.picture.pixels import rgb
from jaxanim.picture.rig import Pose, Rig
from jaxanim.rig.actor import Actor
from jaxanim.runtime.sharding import Sharding


class Models(struct.PyTreeNode):
    policy: Policy
    dynamics: Learned
    generators: Generators

    @classmethod
    def load(
        cls,
        policy: Path | str | None = None,
        generator: Path | str | None = None,
        dynamics: Path | str | None = None,
        body: str | None = None,
    ) -> "Models":
        """The shipped weights, unless folders are named. `generator="none"` leaves the generators out."""
        return jax.device_put(cls(*load_controller(policy, dynamics, body), Generators.load(generator)))


class Motion(struct.PyTreeNode):
    """At the start of each control step, in torso lengths from the pelvis."""

    pose: Float[AnyArray, "*time joint 2"]
    depth: Float[AnyArray, "*time joint"]
    torque: Float[AnyArray, "*time dof"]
    """What the motors apply during that step, in N·m."""
    expression: Expression


class Footage(struct.PyTreeNode):
    frames: UInt8[Array, "*time side side 3"]
    keypoints: Float[Array, "*time joint 2"]
    """In the window's pixels."""
    end: Character
    """Pass it as `start` to go on from here."""


@partial(jax.jit, static_argnames="sharding")
def synthesize(
    models: Models,
    actor: Actor,
    start: Character,
    cues: Cue,
    times: Float[AnyArray, "frame"] | None = None,
    sharding: Sharding | None = None,
) -> Footage:
    """A frame for each cue, beginning with `start` itself. Open to `jit` and `vmap`.

    With `times`, frames show those moments instead, counted in control steps from `start`, and `end` is at the
    whole step that the last one lies in. A NaN time pads a short chunk. `sharding` shares the frames among devices.
    """
    assert actor.rig is not None
    until = len(cues.noise) if times is None else jnp.nanmax(times).astype(int)
    motion, end = move(models.policy, models.dynamics, actor.portrait, actor.features, start, cues, jnp.int32(until))
    if times is not None:
        motion = jax.tree.map(partial(interpolate, places=times), motion)
    keypoints = jnp.asarray(actor.to_pixels(motion.pose))
    poses = Pose(keypoints, motion.depth, motion.expression)
    return Footage(draw(models.generators, actor.rig, poses, sharding), keypoints, end)


@jax.jit
def move(
    policy: Policy,
    dynamics: Learned,
    portrait: Portrait,
    features: Features,
    start: Character,
    cues: Cue,
    until: Int[AnyArray, ""],
) -> tuple[Motion, Character]:
    """Policy, push and dynamics, scanned over the cues, then hands and head; and the character after `until` cues."""
    assert start.acting and cues.acting
    body, physical = dynamics.body, (start.replace(acting=None), cues.replace(acting=None))
    end, before = perform(policy, dynamics, portrait.figure, portrait, *physical)
    characters = jax.tree.map(lambda steps, last: jnp.concatenate([steps, last[None]]), before, end)
    pose, depth = characters.state.pose, jax.vmap(portrait.figure.camera.view)(characters.state.memory.points)[..., 2]
    torque = jax.vmap(partial(motor_torque, body))(characters.action[1:])
    photo, points = jnp.column_stack([portrait.pose, portrait.depth]), jnp.dstack([pose, depth])
    bound = jax.vmap(visible_targets)(cues.goal)[:, -1, :2]
    acting, expression = act(body, features, photo, points, bound, start.acting, cues.acting)
    pose, depth, expression = take((drifted(body, pose, acting.drift), depth, expression), np.s_[:-1])
    return Motion(pose, depth, torque, expression), take(characters.replace(acting=acting), until)


@partial(jax.jit, static_argnames="sharding")
def draw(
    generators: Generators, rig: Rig, poses: Pose, sharding: Sharding | None = None
) -> UInt8[Array, "frame side side 3"]:
    """The rig's window for each pose, given in its pixels."""
    if sharding is None:
        return rgb(draw_frames(rig, generators, poses))

    def share(common: tuple[Rig, Generators], poses: Pose) -> tuple[None, Array]:
        return None, rgb(draw_frames(*common, poses, at_once=True))

    return sharding.map(share, (rig, generators), poses)[1]
