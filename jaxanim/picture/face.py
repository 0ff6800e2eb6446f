"""A face turned, and its eyes moved and shut, by warping the photo's own pixels. All in the photo's window."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, length, settled, smoothstep
from jaxanim.motion.face import EYES, JAW, NOSE_TIP, PUPILS
from jaxanim.picture.pixels import mix
from jaxanim.picture.plane import bone_frame, unit

_DOME, _DOME_DROP, _DOME_DEPTH = (1.3, 1.85), 0.2, 0.55
_NOSE, _NOSE_DEPTH, _NECK_DEPTH = (0.4, 0.55), 0.22, 0.3
"""In half widths of the face: the head as a dome, with its radii, its middle below the ears and its height; the nose
likewise; and how far the outline lies before the neck's pivot."""
_LID_AT_POINTS = 8 / 9
"""A lid is a parabola, and its two points lie a third of the way from its middle."""
_CORNERS, _LASHES, _LID_SKIN, _OVERLAP = 1.12, 0.09, 0.42, 0.1
GAZE = np.array([0.36, 0.13], np.float32)
"""In half widths of an eye: where the lids end, the lashes' thickness, the skin that stretches over it, how far it
overlaps the lower lid, and how far the iris goes across and down."""
_INVERTING_STEPS = 8
_LASH_SHADE = 0.55
Places = tuple[Array, Array]


def _bump(frame: Places, radii: tuple[float, float], size: Array) -> Array:
    return smoothstep(1.0, 0.0, ((frame[0] / radii[0]) ** 2 + (frame[1] / radii[1]) ** 2) / size**2)


class Relief(struct.PyTreeNode):
    """How far each part of a head stands out, and so how far it slides as the head turns."""

    centre: Float[Array, "2"]
    nose: Float[Array, "2"]
    across: Float[Array, "2"]
    size: Float[Array, ""]
    slide: Float[Array, "2"]
    """Of what stands out by `size`."""

    @classmethod
    def of(cls, face: Float[AnyArray, "70 2"], turn: Float[AnyArray, "2"]) -> "Relief":
        first, last = face[JAW[0]], face[JAW[-1]]
        across, size = unit(last - first), length(last - first, 1e-2) / 2
        down = across[::-1] * np.array([-1, 1])
        centre = ((first + last) / 2 + face[NOSE_TIP]) / 2 + _DOME_DROP * size * down / 2
        slide = size * (jnp.sin(turn[0]) * across + jnp.sin(turn[1]) * down)
        return cls(centre, jnp.asarray(face[NOSE_TIP]), across, size, slide)

    @property
    def shift(self) -> Float[Array, "2"]:
        """Of the whole head."""
        return _NECK_DEPTH * self.slide

    def to_photo(self, x: Array, y: Array) -> Places:
        def slid(height: Array) -> Places:
            return x - height * self.slide[0], y - height * self.slide[1]

        def dome(places: Places) -> Array:
            return settled(_DOME_DEPTH * _bump(bone_frame(self.centre, self.across, *places), _DOME, self.size))

        height = dome(slid(dome((x, y))))
        nose = _bump(bone_frame(self.nose, self.across, *slid(height + _NOSE_DEPTH)), _NOSE, self.size)
        return slid(height + _NOSE_DEPTH * nose)

    def from_photo(self, points: Float[Array, "count 2"]) -> Float[Array, "count 2"]:
        def closer(_: Array, guess: Array) -> Array:
            return guess + points - jnp.stack(self.to_photo(*guess.T), axis=1)

        return jax.lax.fori_loop(0, _INVERTING_STEPS, closer, points)


def _lids(eye: Float[AnyArray, "6 2"]) -> tuple[Array, Array, Array, Array, Array]:
    """Its middle, its direction and its half width; and in those, the heights of its upper and its lower lid."""
    middle, direction, size = (eye[0] + eye[3]) / 2, unit(eye[3] - eye[0]), length(eye[3] - eye[0], 1e-2) / 2
    drops = bone_frame(middle, direction, jnp.asarray(eye[:, 0]), jnp.asarray(eye[:, 1]))[1] / (size * _LID_AT_POINTS)
    return jnp.asarray(middle), direction, size, -drops[1:3].mean(), drops[4:].mean()


def eyes_to_photo(
    face: Float[AnyArray, "70 2"], gaze: Float[AnyArray, "2"], closure: Float[AnyArray, ""], x: Array, y: Array
) -> tuple[Places, Places, Array, Array]:
    """Where the open eye is read from; and the upper lid, with how much that covers and how much light it gets."""
    both = [_lids(face[eye]) for eye in EYES]
    second = bone_frame((both[0][0] + both[1][0]) / 2, both[0][1], x, y)[0] > 0

    def nearer(number: int, *index: int) -> Array:
        return jnp.where(second, both[1][number][index], both[0][number][index])

    middle, direction = ([nearer(number, axis) for axis in (0, 1)] for number in (0, 1))
    size, upper, lower = nearer(2), nearer(3), nearer(4)
    u, v = (settled(part / size) for part in bone_frame(middle, direction, x, y))  # type: ignore[arg-type]
    arch = jnp.maximum(1 - (u / _CORNERS) ** 2, 0)
    top, drop = -upper * arch, settled(closure * (upper + lower + _OVERLAP) * arch)

    def moved(across: Array | float, down: Array) -> Places:
        return x + size * (across * direction[0] - down * direction[1]), y + size * (
            across * direction[1] + down * direction[0]
        )

    # The lashes come down whole, and the skin above them stretches.
    stretch = jnp.clip((v - top + _LASHES + _LID_SKIN) / (_LID_SKIN + drop), 0, 1)
    covered = jnp.clip((top + drop - v) * size + 0.5, 0, 1) * jnp.minimum(drop * size * 2, 1)
    lashes = smoothstep(2.5 * _LASHES, 0.0, top + drop - v) * jnp.minimum(2 * drop, 1)
    inside = smoothstep(-2 * _LASHES, 0.0, jnp.minimum(v - top, lower * arch - v)) * jnp.maximum(1 - u * u, 0)
    rolled = inside * smoothstep(0.0, 2 * _LASHES, jnp.minimum(v - top, lower * arch - v))
    return (
        moved(-gaze[0] * GAZE[0] * inside, -gaze[1] * GAZE[1] * rolled),
        moved(0.0, -drop * stretch),
        covered,
        1 - _LASH_SHADE * lashes,
    )


def with_eyes(face: Float[AnyArray, "70 2"], gaze: Float[AnyArray, "2"], closure: Float[AnyArray, ""]) -> Array:
    """The points, with the pupils and the upper lids moved."""
    face = jnp.asarray(face)
    for eye, pupil in zip(EYES, PUPILS, strict=True):
        _, direction, size, *_ = _lids(face[eye])
        shift = size * (gaze[0] * GAZE[0] * direction + gaze[1] * GAZE[1] * direction[::-1] * np.array([-1, 1]))
        face = face.at[eye[1:3]].set(mix(face[eye[1:3]], face[eye[:3:-1]], jnp.asarray(closure))).at[pupil].add(shift)
    return face
