"""Algorithm 1 of the paper: `synthesize`, and its two halves, `move` and `draw`. All are pure and compiled."""

from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, UInt8

from jaxanim.arrays import AnyArray, interpolate, take
from jaxanim.control.acting import Features, act
from jaxanim.control.advance import Cue, perform
from jaxanim.control.character import Character, Portrait, muscle_torque
from jaxanim.control.controller import Controller, PolicySource, controller
from jaxanim.control.goal import visible_targets
from jaxanim.motion.expression import Expression
from jaxanim.motion.learned import Learned
from jaxanim.picture.draw import Generators, draw_frames
from jaxanim.picture.rig import Pose, Rig
from jaxanim.rig.actor import Actor
from jaxanim.runtime.sharding import Sharding


class Models(struct.PyTreeNode):
    policy: Controller
    dynamics: Learned
    generators: Generators

    @classmethod
    def load(
        cls,
        policy: PolicySource = None,
        generator: Path | str | None = None,
        dynamics: Path | str | None = None,
        body: str | None = None,
    ) -> "Models":
        """The shipped weights, unless folders or a function are given. `generator="none"` draws with no network."""
        return jax.device_put(cls(*controller(policy, dynamics, body), Generators.load(generator)))


class Motion(struct.PyTreeNode):
    """At the start of each control step, in torso lengths from where the photo has the pelvis."""

    pose: Float[AnyArray, "*time joint 2"]
    points: Float[AnyArray, "*time joint 3"]
    """The same keypoints in 3D, along the camera's axes."""
    torque: Float[AnyArray, "*time dof"]
    """What the motors apply during that step, in N·m."""
    expression: Expression

    @property
    def depth(self) -> Float[AnyArray, "*time joint"]:
        return self.points[..., 2]


class Footage(struct.PyTreeNode):
    frames: UInt8[Array, "*time side side 3"]
    keypoints: Float[Array, "*time joint 2"]
    """In the window's pixels."""
    end: Character
    """Pass it as `start` to go on from here."""
    mattes: UInt8[Array, "*time side side 2"] | None = None
    """The person's opacity and parts, if the rig has parts."""
    motion: Motion | None = None
    """At each frame."""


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
    poses, motion, end = _posed(models, actor, start, cues, times)
    frames, mattes = draw(models.generators, actor.rig, poses, sharding)
    return Footage(frames, jnp.asarray(poses.keypoints), end, mattes, motion)


@jax.jit
def pose_together(
    models: Models, actors: Actor, starts: Character, cues: Cue, times: Float[AnyArray, "frame"]
) -> tuple[list[Pose], list[Motion], Character]:
    """A cast, stacked along the first axis, moved as one batch. Each one's poses are ready for `draw`."""
    poses, motion, ends = jax.vmap(_posed, (None, 0, 0, 0, None))(models, actors, starts, cues, times)
    people = range(len(cues.noise))
    return [take(poses, person) for person in people], [take(motion, person) for person in people], ends


def _posed(
    models: Models, actor: Actor, start: Character, cues: Cue, times: Float[AnyArray, "frame"] | None
) -> tuple[Pose, Motion, Character]:
    until = len(cues.noise) if times is None else jnp.nanmax(times).astype(int)
    motion, end = move(models.policy, models.dynamics, actor.portrait, actor.features, start, cues, jnp.int32(until))
    if times is not None:
        motion = jax.tree.map(partial(interpolate, places=times), motion)
    return Pose(actor.to_pixels(motion.pose), motion.depth, motion.expression), motion, end


@jax.jit
def move(
    policy: Controller,
    dynamics: Learned,
    portrait: Portrait,
    features: Features,
    start: Character,
    cues: Cue,
    until: Int[AnyArray, ""],
) -> tuple[Motion, Character]:
    """Policy, push and dynamics, scanned over the cues, then hands and head; and the character after `until` cues.

    The motion is known up to the step after that. Later cues are skipped.
    """
    assert start.acting and cues.acting
    body, physical, count = dynamics.body, (start.replace(acting=None), cues.replace(acting=None)), until + 2
    characters = perform(policy, dynamics, portrait.figure, portrait, *physical, count)
    pose, points = characters.state.pose, jax.vmap(portrait.figure.camera.view)(characters.state.memory.points)
    torque = jax.vmap(partial(muscle_torque, body))(take(characters, np.s_[:-1]), characters.action[1:])
    photo, seen = jnp.column_stack([portrait.pose, portrait.depth]), jnp.dstack([pose, points[..., 2]])
    targets = jax.vmap(visible_targets)(cues.goal)
    acting, expression = act(body, features, photo, seen, targets, start.acting, cues.acting, count)
    shown = pose + acting.offsets, points.at[..., :2].add(acting.offsets), expression
    pose, points, expression = take(jax.vmap(_homed, (None, 0, 0))(portrait, shown, acting.home), np.s_[:-1])
    return Motion(pose, points, torque, expression), take(characters.replace(acting=acting), until)


def _homed(portrait: Portrait, shown: tuple, share: Array) -> tuple:
    """Blended into the photo's pose. The hands keep their points, since the photo's own then show."""
    _, points, expression = shown
    home = portrait.pose, points.at[:, 2].set(portrait.depth), Expression.plain().replace(hands=expression.hands)
    return jax.tree.map(lambda now, then: (1 - share) * now + share * then, shown, home)


@partial(jax.jit, static_argnames="sharding")
def draw(
    generators: Generators, rig: Rig, poses: Pose, sharding: Sharding | None = None
) -> tuple[UInt8[Array, "frame side side 3"], UInt8[Array, "frame side side 2"] | None]:
    """The rig's window for each pose, given in its pixels; and its matte, if the rig has parts."""

    def share(common: tuple[Rig, Generators], poses: Pose) -> tuple[None, tuple]:
        return None, draw_frames(*common, poses, at_once=sharding is not None)

    return (sharding.map(share, (rig, generators), poses) if sharding else share((rig, generators), poses))[1]
