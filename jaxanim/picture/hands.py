"""Drawing a hand from its 21 points, and painting it on the canvas."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxanim.arrays import AnyArray, dot, length, smoothstep, take
from jaxanim.motion.hand import KNUCKLE, MIRRORS, WRIST, WRIST_RADIUS, normalised, palm_length
from jaxanim.picture.capsules import PALM_PX, SPRITE, Framing, Skin, Sprite, cuffed, guides, lit_capsules, softened
from jaxanim.picture.hand_generator import HandGenerator
from jaxanim.picture.pixels import Planes, lookup, pack, paint, unpack
from jaxanim.picture.plane import bone_frame, unit
from jaxanim.picture.rig import FIRST_LIMB_PART, Pose, Rig, coverage, covered

_FOREARM_DEPTH = 0.5
"""How much of the forearm's depth counts for its direction."""
_PINCH_RANGE, _PINCHED, _ALIGNED = (0.9, 1.4), (0.5, 0.0), (0.3, 0.7)
"""How much a wrist may be narrowed; how far up the palm that reaches; and how far the palm must lie along the arm."""


def drawn_hand(
    generator: HandGenerator | None,
    points: Float[AnyArray, "21 3"],
    forearm: Float[AnyArray, "3"],
    skin: Skin,
    sleeved: Float[AnyArray, ""] | float = 0.0,
) -> Sprite:
    """A right hand, all in its sprite's frame. With no generator, as lit capsules."""
    seen = guides(points, forearm, skin.light)
    sprite = generator(seen[None], skin.tone[None])[0] if generator else lit_capsules(seen, skin.tone)
    return softened(cuffed(sprite, points, forearm, seen, sleeved), skin.pixel)


def paint_hand(
    rig: Rig,
    generator: HandGenerator | None,
    pose: Pose,
    side: Int[Array, ""],
    behind: Float[Array, ""],
    canvas: Planes,
) -> Planes:
    """It is `behind` the body by a share. A CPU skips a hand that is not drawn."""
    _, elbow, wrist = jnp.asarray(rig.body.limb_joints)[side]
    mirror, opacity = jnp.asarray(MIRRORS)[side], pose.expression.drawn[side]

    def painted() -> Planes:
        hand = pose.expression.hands[side] * mirror[None]
        palm, skin = jnp.maximum(palm_length(hand), 1e-3), take(rig.skins, side)
        flat = (pose.keypoints[wrist] - pose.keypoints[elbow]) / rig.torso
        forearm = normalised(mirror * jnp.append(flat, _FOREARM_DEPTH * (pose.depth[wrist] - pose.depth[elbow])))
        framing = Framing.of(hand / palm, forearm)
        skin = skin.replace(light=framing.axes @ (mirror[:2] * skin.light), pixel=skin.pixel / palm)
        given = framing.placed(hand / palm), framing.turned(forearm[None])[0], skin, rig.sleeved[side]
        texture = pack(list(255 * opacity * drawn_hand(generator, *given)))[None]
        centre = pose.keypoints[wrist] + rig.torso * palm * framing.centre * mirror[:2]
        axes = framing.axes * mirror[None, :2] * PALM_PX / (rig.torso * palm)

        # Its wrist is as wide as the person's own, unless the forearm is seen end on.
        root, direction = pose.keypoints[wrist] + rig.torso * pose.expression.hands[side, WRIST, :2], unit(flat + 1e-4)
        pinch = jnp.clip(WRIST_RADIUS * palm * rig.torso / rig.radii[side, 2], *_PINCH_RANGE) - 1
        pinch *= smoothstep(*_ALIGNED, dot(hand[KNUCKLE, :2] - hand[WRIST, :2], direction * mirror[:2]) / palm)

        def to_sprite(x: Array, y: Array) -> list[Array]:
            return [axis[0] * (x - centre[0]) + axis[1] * (y - centre[1]) for axis in axes]

        def shader(x: Array, y: Array, words: Array) -> tuple:
            along, aside = bone_frame(root, direction, x, y)
            aside *= pinch * smoothstep(*_PINCHED, along / (rig.torso * palm))
            across, down = to_sprite(x - aside * direction[1], y + aside * direction[0])
            *colour, alpha = lookup(texture, 0, across + (SPRITE - 1) / 2, down + (SPRITE - 1) / 2)
            body, limb = coverage(words)
            shown = (1 - behind * body) * (jnp.maximum(jnp.abs(across), jnp.abs(down)) < SPRITE / 2)
            alpha *= shown / 255
            mixed = [(1 - alpha) * old + shown * new for old, new in zip(unpack(words), colour, strict=False)]
            return covered(mixed, body, jnp.maximum(limb, alpha)), alpha, FIRST_LIMB_PART + side

        def reaches(x: Array, y: Array, margin: float) -> Array:
            return jnp.maximum(*map(jnp.abs, to_sprite(x, y))) < SPRITE / 2 + margin * length(axes[0])

        return paint(canvas, shader, reaches)

    return jax.lax.cond(opacity > 0, painted, lambda: canvas)
