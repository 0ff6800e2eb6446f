"""The pictorial half of Algorithm 1: a rig and a pose in, a frame out."""

from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import UInt8

from jaxanim.formats.checkpoint import kind_of
from jaxanim.picture.generator import Generator
from jaxanim.picture.hand_generator import HandGenerator
from jaxanim.picture.pixels import Planes, pack, unpack
from jaxanim.picture.repair import repair
from jaxanim.picture.rig import OUTLINE, Pose, Rig, by_owner, coverage, unrest
from jaxanim.picture.warp import warp
from jaxanim.runtime.devices import on_cpu


class Generators(struct.PyTreeNode):
    hands: HandGenerator | None = None
    """None draws lit capsules."""
    body: Generator | None = None
    """None leaves the warped layers as they are."""

    @classmethod
    def load(cls, path: Path | str | None = None) -> "Generators":
        """The shipped one for hands, and the one of either kind that `path` names; or with `"none"`, neither."""
        if str(path) == "none":
            return cls()
        if path is None or kind_of(path) == "hands":
            return cls(HandGenerator.load(path))
        return cls(HandGenerator.load(), Generator.load(path))

    @property
    def plate(self) -> UInt8[np.ndarray, "height width 3"] | None:
        return None if self.body is None or self.body.plate is None else np.asarray(self.body.plate)


def layers(rig: Rig, generator: HandGenerator | None, pose: Pose) -> Planes:
    """The warp, with the photo restored wherever nothing has moved: cutting alters edges, and this undoes it."""
    canvas, matte = warp(rig, generator, pose)
    # What is restored stays where it was, so it must be gone before it shows as a ghost. A limb hides more under it.
    gone = np.where(np.isin(np.arange(len(pose.keypoints)), rig.body.limb_joints[:, 1:]), 0.05, 0.018)
    still = (1 - by_owner(rig, unrest(rig, pose, 0.004, gone))) * (1 - coverage(canvas)[1])
    (*colour, covered), rest = unpack(canvas), unpack(rig.rest)
    colours = zip(colour, unpack(rig.photo), rest, strict=False)
    words = pack([*(now + still * (photo - then) for now, photo, then in colours), covered])
    if matte is None or rig.parts is None:
        return Planes(words)
    opacity, part, *_ = unpack(matte)
    return Planes(words, pack([opacity + still * (rig.parts[OUTLINE] - rest[3]), part]))


def draw_frame(rig: Rig, generators: Generators, pose: Pose) -> Planes:
    """The window with the person in this pose. In the photo's own pose it is the photo, bit for bit."""
    canvas = layers(rig, generators.hands, pose)
    return canvas._replace(words=repair(rig, generators.body, pose, canvas.words)) if generators.body else canvas


def _unless_padding(rig: Rig, generators: Generators, pose: Pose) -> Planes:
    blank = jnp.zeros_like(rig.photo)
    padding = Planes(blank, None if rig.parts is None else blank)
    return jax.lax.cond(jnp.isnan(pose.depth[0]), lambda: padding, lambda: draw_frame(rig, generators, pose))


def draw_frames(rig: Rig, generators: Generators, poses: Pose, at_once: bool = False) -> Planes:
    """One after another, or on an accelerator `at_once`. A pose of NaN is padding, which a CPU skips."""
    # Even under `vmap`, a CPU draws one by one: each picture has its own tiles to visit.
    one = partial(jax.custom_batching.sequential_vmap(_unless_padding) if on_cpu() else draw_frame, rig, generators)
    return jax.vmap(one)(poses) if at_once and not on_cpu() else jax.lax.map(one, poses)
