"""The pictorial half of Algorithm 1: a rig and a pose in, a frame out."""

from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, UInt8

from jaxanim.formats.checkpoint import kind_of
from jaxanim.picture.generator import Generator
from jaxanim.picture.hand_generator import HandGenerator
from jaxanim.picture.pixels import Planes, in_tiles, lookup, nearest, pack, rgb, unpack
from jaxanim.picture.repair import repair
from jaxanim.picture.rig import INVENTED, OUTLINE, Pose, Rig, coverage, unrest
from jaxanim.picture.warp import warp
from jaxanim.runtime.devices import on_cpu

_RESTORED = (0.02, 0.06)
"""Over these torso lengths of a bone's motion, what was restored about it fades."""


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


def _restored(share: Array, now: Array, photo: Array, rest: Array) -> Array:
    """It never passes the photo's own value, as it would where an edge is a pixel out."""
    return jnp.clip(now + share * (photo - rest), jnp.minimum(now, photo), jnp.maximum(now, photo))


def layers(rig: Rig, generator: HandGenerator | None, pose: Pose) -> Planes:
    """The warp, with the photo restored wherever little has moved: cutting alters edges, and this undoes it."""
    rig, pose = jax.tree.map(jnp.asarray, (rig, pose))
    stillness, moves = 1 - unrest(rig, pose, *_RESTORED), pose.keypoints - rig.keypoints
    table = jnp.column_stack([stillness, (moves + moves[np.append(0, rig.body.parents)]) / 2]).T

    def restore(tile: Planes, x: Array, y: Array) -> Planes:
        owner = (nearest(rig.photo[None], 0, x, y) >> 24) & (INVENTED - 1)
        still, across, down = (row.at[owner].get(mode="promise_in_bounds") for row in table)
        # What is restored goes with its bone, or the least sway would show it as a ghost.
        still, places = still * (1 - coverage(tile.words)[1]), (x - across, y - down)
        (*colour, covered), photo, rest = (
            unpack(tile.words),
            *(lookup(plane[None], 0, *places) for plane in (rig.photo, rig.rest)),
        )
        words = pack([*map(partial(_restored, still), colour, photo, rest), covered])
        if tile.matte is None or rig.parts is None:
            return Planes(words)
        opacity, part, *_ = unpack(tile.matte)
        return Planes(words, pack([_restored(still, opacity, lookup(rig.parts, OUTLINE, *places)[0], rest[3]), part]))

    return in_tiles(warp(rig, generator, pose), restore, lambda *_: jnp.asarray(rig.restored))


def draw_frame(rig: Rig, generators: Generators, pose: Pose) -> Planes:
    """The window with the person in this pose. In the photo's own pose it is the photo, bit for bit."""
    canvas = layers(rig, generators.hands, pose)
    return canvas._replace(words=repair(rig, generators.body, pose, canvas.words)) if generators.body else canvas


def _unless_padding(rig: Rig, generators: Generators, pose: Pose) -> Planes:
    blank = jnp.zeros_like(rig.photo)
    padding = Planes(blank, None if rig.parts is None else blank)
    return jax.lax.cond(jnp.isnan(pose.depth[0]), lambda: padding, lambda: draw_frame(rig, generators, pose))


def draw_frames(
    rig: Rig, generators: Generators, poses: Pose, at_once: bool = False
) -> tuple[UInt8[Array, "frame side side 3"], UInt8[Array, "frame side side 2"] | None]:
    """One after another, or on an accelerator `at_once`. A pose of NaN is padding, which a CPU skips."""

    def one(pose: Pose) -> tuple[Array, Array | None]:
        # Even under `vmap`, a CPU draws one by one: each picture has its own tiles to visit.
        drawing = jax.custom_batching.sequential_vmap(_unless_padding) if on_cpu() else draw_frame
        words, matte = jax.lax.optimization_barrier(drawing(rig, generators, pose))
        return rgb(words), None if matte is None else rgb(matte)[..., :2]

    return jax.vmap(one)(poses) if at_once and not on_cpu() else jax.lax.map(one, poses)
