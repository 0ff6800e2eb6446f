"""Algorithm 1 of the paper, as one pure function."""

from pathlib import Path

import jax
from flax import struct
from jaxtyping import Array, Float, UInt8

from jaxanim.arrays import AnyArray
from jaxanim.control.advance import Cue, advance
from jaxanim.control.policy import Character, Policy, Portrait, load_controller
from jaxanim.motion.learned import Learned
from jaxanim.picture.draw import draw
from jaxanim.picture.generator import Generator
from jaxanim.picture.pixels import rgb
from jaxanim.picture.rig import Rig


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
        painter = None if str(generator) == "none" else Generator.load(generator)
        return jax.device_put(cls(*load_controller(policy, dynamics, body), painter))


class Actor(struct.PyTreeNode):
    """One person, ready to be animated."""

    portrait: Portrait
    rig: Rig
    torso: Float[AnyArray, "*batch"]
    """Pixels of the window per torso length of the state."""

    def keypoints(self, pose: Float[AnyArray, "joint 2"]) -> Float[AnyArray, "joint 2"]:
        """A pose in the window's pixels. The start pose lands exactly on the photo's keypoints."""
        return self.rig.keypoints + self.torso * (pose - self.portrait.pose)


class Footage(struct.PyTreeNode):
    frames: UInt8[Array, "*time side side 3"]
    keypoints: Float[Array, "*time joint 2"]
    """In the window's pixels."""
    end: Character
    """Pass it as `start` to go on from here."""


@jax.jit
def synthesize(models: Models, actor: Actor, start: Character, cues: Cue) -> Footage:
    """A frame for each cue, beginning with `start` itself. Open to `jit` and `vmap`."""
    figure = actor.portrait.figure

    def step(character: Character, cue: Cue) -> tuple[Character, tuple[Array, Array]]:
        keypoints = jax.numpy.asarray(actor.keypoints(character.state.pose))
        depth = figure.camera.view(character.state.memory.points)[:, 2]
        frame = draw(actor.rig, models.generator, keypoints, depth)
        return advance(models.policy, models.dynamics, figure, actor.portrait, character, cue), (
            frame,
            keypoints,
        )

    end, drawn = jax.lax.scan(step, start, cues)
    return Footage(rgb(drawn[0]), drawn[1], end)
