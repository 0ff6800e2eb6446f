"""A hand's 21 points as lit capsules in a small square sprite: what the hand generator sees, and its stand-in."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float

from jaxanim.arrays import AnyArray, dot, length, settled, smoothstep
from jaxanim.motion.hand import KNUCKLE, WRIST, WRIST_RADIUS, bones_of, normalised, turn_of
from jaxanim.picture.pixels import grid, mix

SPRITE, SPRITE_PALMS = 96, 2.45
"""A sprite's side, in its own pixels and in palm lengths."""
PALM_PX = SPRITE / SPRITE_PALMS
GUIDES = 10
_ARM = 21
"""A point on the forearm, after the hand's own."""
_STUB, _STUB_FADE = 0.45, (0.34, 0.08)
"""In palm lengths: how much forearm is modelled, and over which part of that the sprite fades in."""
_CUFF, _CUFF_SHADOW, _IN_LINE = (0.02, -0.06), 0.25, (0.0, 0.5)
_FINGER_RADII = (
    (0.19, 0.135, 0.112, 0.092),
    (0.118, 0.104, 0.092, 0.08),
    (0.118, 0.106, 0.094, 0.082),
    (0.112, 0.099, 0.089, 0.078),
    (0.104, 0.089, 0.08, 0.071),
)
_CAPSULES = np.array(
    [
        *(
            (1 + 4 * finger + bone, 2 + 4 * finger + bone, *radii[bone : bone + 2])
            for finger, radii in enumerate(_FINGER_RADII)
            for bone in range(3)
        ),
        *((WRIST, knuckle, 0.24, 0.13) for knuckle in (5, 9, 13, 17)),
        (WRIST, 1, 0.24, 0.19),
        (2, 5, 0.1, 0.11),
        (_ARM, WRIST, 0.28, WRIST_RADIUS),
    ],
    np.float32,
)
"""The two ends of each, and its radius there: the fingers' bones, the palm, the thumb's web and the forearm."""
_FINGER_BONES = 15
_DEPTH_STEPS, _OUTSIDE = 256, 8.0
_WARMTH = np.array([0.85, 1.05, 1.12], np.float32)
"""Light that has passed through skin is red, so shadows are warmer than what is lit."""
_SHARPEST_BLUR, _BLUR_PER_PIXEL = 0.3, 0.55
Sprite = Float[Array, "*batch 4 96 96"]
"""Colour from 0 to 1, already multiplied by the opacity; and the opacity."""


class Skin(struct.PyTreeNode):
    """How a person's hands look in their photo."""

    tone: Float[AnyArray, "*batch 3"]
    light: Float[AnyArray, "*batch 2"]
    """How much brighter it is where it faces right, and down."""
    pixel: Float[AnyArray, "*batch"]
    """The finest detail that the picture shows, in palm lengths."""


class Framing(struct.PyTreeNode):
    """Where a right hand's sprite lies: about its middle, turned so that the fingers point up."""

    centre: Float[AnyArray, "2"]
    axes: Float[AnyArray, "2 2"]
    """The sprite's x and y, as rows."""

    @classmethod
    def of(cls, points: Float[AnyArray, "21 3"], forearm: Float[AnyArray, "3"]) -> "Framing":
        """In palm lengths. `forearm` is a unit vector towards the wrist."""
        up = (points[KNUCKLE] - points[WRIST] + forearm / 2)[:2]
        x, y = up / length(up)
        axes = jnp.array([[-y, x], [-x, -y]])
        flat = jnp.vstack([points, points[WRIST] - _STUB_FADE[0] * forearm])[:, :2] @ axes.T
        return cls((flat.min(axis=0) + flat.max(axis=0)) / 2 @ axes, axes)

    def turned(self, vectors: Float[AnyArray, "count 3"]) -> Float[Array, "count 3"]:
        return jnp.hstack([vectors[:, :2] @ self.axes.T, vectors[:, 2:]])

    def placed(self, points: Float[AnyArray, "21 3"]) -> Float[Array, "21 3"]:
        return self.turned(points - jnp.append(self.centre, points[:, 2].mean())[None])


def _places() -> tuple[Array, Array]:
    x, y = ((axis - (SPRITE - 1) / 2) / PALM_PX for axis in grid(SPRITE))
    return x, y


def _surface(capsule: list[Array], x: Array, y: Array) -> list[Array]:
    """How far along it; the offset from its axis; its radius; and the depth of its axis there."""
    x0, y0, z0, dx, dy, dz, first, last = capsule
    share = jnp.clip(((x - x0) * dx + (y - y0) * dy) * (1 / (dx * dx + dy * dy + 1e-4)), 0, 1)
    return [share, x - x0 - share * dx, y - y0 - share * dy, mix(first, last, share), z0 + share * dz]


def guides(
    points: Float[AnyArray, "21 3"], forearm: Float[AnyArray, "3"], light: Float[AnyArray, "2"]
) -> Float[Array, "10 96 96"]:
    """For a right hand, in palm lengths from the sprite's middle. The first two are its outline and its shading."""
    x, y = _places()
    points = jnp.asarray(points)
    ends = jnp.vstack([points, points[WRIST] - _STUB * forearm])[_CAPSULES[:, :2].astype(int)]
    table = jnp.hstack([ends[:, 0], ends[:, 1] - ends[:, 0], _CAPSULES[:, 2:]])

    def nearer(nearest: Array, numbered: tuple[Array, Array]) -> tuple[Array, None]:
        _, across, down, radius, depth = _surface(list(numbered[1]), x, y)
        room = radius * radius - across * across - down * down
        # Outside them all, the closest one counts. Its number rides in the low digits, so one minimum finds both.
        rank = jnp.where(room > 0, depth - jnp.sqrt(jnp.abs(room)), _OUTSIDE - room / radius)
        return jnp.minimum(nearest, (rank * _DEPTH_STEPS).astype(jnp.int32) * 32 + numbered[0]), None

    numbers = jnp.arange(len(table), dtype=jnp.int32)
    which = jax.lax.scan(nearer, jnp.full(x.shape, 2**30, jnp.int32), (numbers, table))[0] & 31
    backs = jnp.vstack(
        [bones_of(points)[0][..., 2].reshape(-1, 3), jnp.tile(turn_of(points)[:, 2], (len(table) - _FINGER_BONES, 1))]
    )
    columns = [column.at[which].get(mode="promise_in_bounds") for column in jnp.hstack([table, backs]).T]
    share, across, down, radius, depth = map(settled, _surface(columns[:8], x, y))
    distance = jnp.sqrt(across * across + down * down + 1e-8)
    across, down = (settled(offset / jnp.maximum(distance, radius)) for offset in (across, down))
    out = jnp.sqrt(jnp.maximum(1 - across * across - down * down, 0))
    is_finger = which < _FINGER_BONES
    return jnp.stack(
        [
            jnp.clip((radius - distance) * PALM_PX / 4, -1.5, 0) + 0.5 * (distance < radius),
            0.3 * (out - 0.8) + light[0] * across + light[1] * down,
            across,
            down,
            out,
            depth - radius * out,
            across * columns[8] + down * columns[9] - out * columns[10],
            jnp.where(is_finger, (which % 3 + share) / 1.5, share - 1),
            jnp.where(is_finger, which // 3 / 2 - 1, 0),
            jnp.where(is_finger, which < 3, -1.0 - (which == len(table) - 1)),
        ]
    )


def is_forearm(seen: Float[AnyArray, "10 96 96"]) -> Bool[AnyArray, "96 96"]:
    return seen[-1] < -1


def sprite(tone: Float[AnyArray, "3"], shades: Float[Array, "3 96 96"], opacity: Float[Array, "96 96"]) -> Sprite:
    """`shades` are the logarithms of what multiplies the tone."""
    return jnp.concatenate([jnp.minimum(tone[:, None, None] * jnp.exp(shades), 1) * opacity[None], opacity[None]])


def shading(seen: Float[AnyArray, "10 96 96"]) -> Float[Array, "3 96 96"]:
    return jnp.asarray(_WARMTH[:, None, None] * seen[1:2])


def lit_capsules(seen: Float[AnyArray, "10 96 96"], tone: Float[AnyArray, "3"]) -> Sprite:
    return sprite(tone, shading(seen), jnp.clip(1 + 4 * jnp.asarray(seen[0]), 0, 1))


def cuffed(
    drawn: Sprite,
    points: Float[AnyArray, "21 3"],
    forearm: Float[AnyArray, "3"],
    seen: Float[AnyArray, "10 96 96"],
    sleeved: Float[AnyArray, ""] | float = 0.0,
) -> Sprite:
    """It fades out along a bare forearm, and ends at a sleeve, in whose shadow it lies."""
    x, y = _places()
    back = ((points[WRIST, 0] - x) * forearm[0] + (points[WRIST, 1] - y) * forearm[1]) / length(forearm[:2], 0.3)
    shown = jnp.where(sleeved, smoothstep(*_CUFF, back), smoothstep(*_STUB_FADE, back))
    light = 1 - sleeved * _CUFF_SHADOW * smoothstep(-_STUB_FADE[0], _CUFF[0], back)
    # A palm that is bent back over the forearm lies before it.
    in_line = smoothstep(*_IN_LINE, dot(normalised(points[KNUCKLE, :2] - points[WRIST, :2]), normalised(forearm[:2])))
    share = jnp.where(is_forearm(seen), 1, in_line * (seen[-1] < 0))
    return drawn * (1 + share[None] * (jnp.stack([*[shown * light] * 3, shown]) - 1))


def softened(drawn: Sprite, pixel: Float[AnyArray, ""]) -> Sprite:
    """No sharper than a picture whose pixels are this many palm lengths wide."""
    sigma = jnp.maximum(_BLUR_PER_PIXEL * jnp.sqrt(jnp.maximum((pixel * PALM_PX) ** 2 - 1, 0)), _SHARPEST_BLUR)
    gaps = np.subtract.outer(np.arange(SPRITE), np.arange(SPRITE)).astype(np.float32)
    kernel = jnp.exp(jnp.maximum(-0.5 * (gaps / sigma) ** 2, -20))  # smaller would be denormal, and slow
    kernel /= kernel.sum(axis=1, keepdims=True)
    return jnp.einsum("ij,cjk,lk->cil", kernel, settled(drawn), kernel)
