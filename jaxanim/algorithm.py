"""Algorithm 1 of the paper: `synthesize`, and its two halves, `move` and `draw`. All are pure and compiled."""

from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, UInt8

from jaxanim.arrays import AnyArray, interpolate, take
from jaxanim.control.advance import Cue, perform
from jaxanim.control.policy import Character, Policy, Portrait, load_controller, motor_torque
from jaxanim.motion.learned import Learned
from jaxanim.picture.draw import draw_frames
from jaxanim.picture.generator import Generator
from jaxanim.picture.pixels import rgb
from jaxanim.picture.rig import Rig
from jaxanim.rig.actor import Actor
from jaxanim.runtime.sharding import Sharding


class Models(struct.PyTreeNode):
    policy: Policy
    dynamics: Learned
    generator: Generator | None
    """None draws the warped layers alone."""

    @classmethod
    def load(
        cls,
        policy: Path | str | None = None,
        generator: Path | str | None = None,
        dynamics: Path | str | None = None,
        body: str | None = None,
    ) -> "Models":
        """The shipped weights, unless folders are named. `generator="none"` leaves the generator out."""
        network = None if str(generator) == "none" else Generator.load(generator)
        return jax.device_put(cls(*load_controller(policy, dynamics, body), network))


class Motion(struct.PyTreeNode):
    """At the start of each control step, in torso lengths from the pelvis."""

    pose: Float[AnyArray, "*time joint 2"]
    depth: Float[AnyArray, "*time joint"]
    torque: Float[AnyArray, "*time dof"]
    """What the motors apply during that step, in N·m."""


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
    motion, end = move(models.policy, models.dynamics, actor.portrait, start, cues, jnp.int32(until))
    if times is not None:
        motion = jax.tree.map(partial(interpolate, places=times), motion)
    keypoints = jnp.asarray(actor.to_pixels(motion.pose))
    return Footage(draw(models.generator, actor.rig, keypoints, motion.depth, sharding), keypoints, end)


@jax.jit
def move(
    policy: Policy, dynamics: Learned, portrait: Portrait, start: Character, cues: Cue, until: Int[AnyArray, ""]
) -> tuple[Motion, Character]:
    """Policy, push and dynamics, scanned over the cues; and the character after `until` of them."""
    end, before = perform(policy, dynamics, portrait.figure, portrait, start, cues)
    characters = jax.tree.map(lambda steps, last: jnp.concatenate([steps, last[None]]), before, end)
    depth = jax.vmap(portrait.figure.camera.view)(before.state.memory.points)[..., 2]
    torque = jax.vmap(partial(motor_torque, dynamics.body))(characters.action[1:])
    return Motion(before.state.pose, depth, torque), take(characters, until)


@partial(jax.jit, static_argnames="sharding")
def draw(
    generator: Generator | None,
    rig: Rig,
    keypoints: Float[AnyArray, "frame joint 2"],
    depth: Float[AnyArray, "frame joint"],
    sharding: Sharding | None = None,
) -> UInt8[Array, "frame side side 3"]:
    """The rig's window for each pose, given in its pixels."""
    if sharding is None:
        return rgb(draw_frames(rig, generator, keypoints, depth))

    def share(common: tuple[Rig, Generator | None], poses: tuple[AnyArray, AnyArray]) -> tuple[None, Array]:
        return None, rgb(draw_frames(*common, *poses, at_once=True))

    return sharding.map(share, (rig, generator), (keypoints, depth))[1]
