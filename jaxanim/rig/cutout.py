"""A photo cut into layers that can move apart: the filled background, the body, and three pieces for each arm."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.rig import hands
from jaxanim.rig.fill import smooth_fill, textured_fill
from jaxanim.rig.limbs import Arm, trace_arm
from jaxanim.rig.marks import SIDES, Marks
from jaxanim.rig.matte import hand_masks, silhouette, soft_edge
from jaxanim.rig.raster import (
    Field,
    Mask,
    Picture,
    Point,
    along,
    blur,
    depth_inside,
    distance_from,
    grow,
    polygon,
    ramp,
    resample,
    stroke,
    touching,
    unit,
)

WORKING_TORSO_PX = 180
"""Cutting is done at this scale, so it takes the same time for any photo. Textures keep the photo's own detail."""
_EDGE_PX = 2.0
"""Edge pixels mix two things' colours, so this many take their colour from further in."""


@dataclass(frozen=True)
class Layer:
    alpha: Field
    own: Field
    """1 where the photo's pixel is this layer's; 0 where `paint` stands in for it."""
    paint: Picture


@dataclass(frozen=True, eq=False)
class Cutout:
    """At the working scale: the photo's point p lies at `(p - corner) * scale`."""

    scale: float
    corner: Point
    marks: Marks
    """With each arm's joints centred in it."""
    radii: Float[np.ndarray, "effector 3"]
    background: Layer
    layers: list[Layer]
    """The body, then upper arm, forearm and hand of each side."""


def _layer(image: Picture, alpha: Field, known: Mask, paint: Picture | None = None) -> Layer:
    own = ramp(blur(known, 0.7), 0.55, 0.95)
    if paint is None:
        x, y, width, height = cv2.boundingRect(grow(alpha > 0, 4).astype(np.uint8))
        box, paint = np.s_[y : y + height, x : x + width], image.copy()
        if known[box].any():
            paint[box] = smooth_fill(image[box], known[box]).round()
    return Layer(alpha.astype(np.float32), own, paint.round().clip(0, 255).astype(np.uint8))


def _trunk(outline: Mask, marks: Marks, arms: list[Arm]) -> Mask:
    """The person without arms, completed where they covered it."""
    shape, girth = outline.shape, marks.girth
    covered = np.any([piece for arm in arms for piece in arm.pieces], axis=0)
    left, right, pelvis = marks.points["left_shoulder"], marks.points["right_shoulder"], marks.point("pelvis")
    sideways, down = girth * unit(left - right), pelvis - marks.point("neck")
    flanks = [
        [shoulder, shoulder + 0.3 * down - 0.03 * out, pelvis - 0.3 * down + 0.4 * out, pelvis + 0.4 * out]
        for shoulder, out in ((left, sideways), (right, -sideways))
    ]
    core = polygon(shape, np.array(flanks[0] + flanks[1][::-1])) & outline
    caps = np.any([stroke(shape, arm.pivots[:1], arm.radii[0]) for arm in arms], axis=0) & outline
    near = grow(covered, 0.14 * girth)
    trunk = (outline & ~covered) | core | caps
    trunk &= ~near | grow(grow(trunk, -0.06 * girth), 0.065 * girth)  # drops slivers of sleeve that the trace missed
    trunk = touching(trunk, core | ~near)
    trunk |= grow(grow(trunk, 0.5 * girth), -0.5 * girth) & covered & (along(shape, left, down) > -0.1 * girth)
    head = stroke(shape, marks.points["head"][None], 0.17 * marks.torso)
    rounded = blur(trunk | (head & outline), 0.04 * girth) > 0.5
    return np.where(grow(covered, 0.05 * girth), rounded & outline, trunk)


def _with_leftovers(arms: list[Arm], leftovers: Mask) -> list[Arm]:
    """Each piece takes the unclaimed pixels that are nearest to it."""
    nearest = np.argmax([depth_inside(piece) for arm in arms for piece in arm.pieces], axis=0)
    return [
        replace(
            arm,
            pieces=[
                touching(piece | (leftovers & (nearest == 3 * side + n)), piece) for n, piece in enumerate(arm.pieces)
            ],
        )
        for side, arm in enumerate(arms)
    ]


def _opacity(mask: Mask, outline: Mask, matte: Field, softness: float) -> Field:
    """The matte along the outline; a smooth edge where the mask parts from the rest of the person."""
    widened = mask | (grow(mask, 2 * _EDGE_PX) & ~outline)
    return np.minimum(ramp(blur(widened, softness), 0.5 - 0.4 / softness, 0.5 + 0.4 / softness), matte)


def _arm_layers(image: Picture, outline: Mask, matte: Field, arm: Arm, in_front: Mask, in_frame: Mask) -> list[Layer]:
    layers = []
    for n, piece in enumerate(arm.pieces):
        pivot, radius = arm.pivots[n], arm.radii[n]
        # Within the joint's disc a piece fades in over its parent, which has the same disc.
        progress = along(piece.shape, pivot, arm.pivots[n + 1] - pivot)
        rim = ramp(distance_from(piece.shape, pivot), 0.8 * radius, radius) * ramp(progress, -0.4 * radius, 0)
        fade = np.maximum(ramp(progress, -0.5 * radius, 0.5 * radius), rim)
        covered = in_front if n else in_front | arm.pieces[1] | arm.pieces[2]
        covered = covered & (distance_from(piece.shape, arm.pivots[1]) > 1.5 * arm.radii[1])
        known = grow(piece, -_EDGE_PX) & ~grow(covered, _EDGE_PX) & in_frame
        if known.sum() < 0.15 * piece.sum():
            known = grow(piece, -1)
        layers.append(_layer(image, fade * _opacity(piece, outline, matte, 1.5 if n < 2 else 1.0), known))
    return layers


def _body_layer(image: Picture, outline: Mask, matte: Field, trunk: Mask, marks: Marks, arms: list[Arm]) -> Layer:
    girth = marks.girth
    covered = np.any([piece for arm in arms for piece in arm.pieces], axis=0)
    shoulders = np.any([distance_from(trunk.shape, arm.pivots[0]) < 0.22 * girth for arm in arms], axis=0)
    lower = np.any([piece for arm in arms for piece in arm.pieces[1:]], axis=0)
    hidden = (grow(covered, 0.03 * girth) & ~shoulders) | grow(lower, 0.04 * girth)  # with the arms' shadows
    known = trunk & grow(outline, -_EDGE_PX) & ~hidden
    # Prints and buttons would smear into streaks, so the fill draws on the cloth's usual colour.
    usual = cv2.medianBlur(smooth_fill(image, known).astype(np.uint8), int(0.35 * girth) | 1)
    ordinary = np.linalg.norm(image - usual.astype(np.float32), axis=-1) < 45
    paint = smooth_fill(image, known & (ordinary | ~grow(hidden, 0.15 * girth)))
    layer = _layer(image, _opacity(trunk, outline, matte, 1.2), known, paint)
    return replace(layer, own=layer.own * ramp(blur(~hidden, 0.015 * girth), 0.5, 1))


def _working_frame(marks: Marks) -> tuple[float, Point, tuple[int, int]]:
    """Scale, corner and size of a picture that holds the person down to the thighs, with room for fills and hands."""
    scale = WORKING_TORSO_PX / marks.torso
    points = np.stack([*marks.points.values(), marks.point("pelvis") + [0, 0.45 * marks.torso]])
    low, high = points.min(axis=0) - 0.65 * marks.torso, points.max(axis=0) + 0.65 * marks.torso
    width, height = np.ceil((high - low) * scale).astype(int).tolist()
    return scale, low, (width, height)


def cut_out(photo: Picture, marks: Marks, plate: Picture | None = None) -> Cutout:
    """`plate` is the same view without the person, if there is one."""
    scale, corner, size = _working_frame(marks)
    image = resample(photo, scale, corner, size)
    in_frame = resample(np.full(photo.shape[:2], 255, np.uint8), scale, corner, size, cv2.BORDER_CONSTANT) > 127
    marks = marks.moved(scale, corner, resample(marks.mask, scale, corner, size))
    # Beyond the frame its edge pixels repeat. That continues a trunk or a sleeve, but a head must end.
    below_neck = along(image.shape, marks.point("neck"), np.array([0, 1.0])) > 0
    outline = silhouette(image, marks) & (
        in_frame | below_neck | stroke(image.shape, marks.points["head"][None], 0.27 * marks.torso)
    )
    matte = marks.mask if marks.exact else soft_edge(image, outline, 1.5 * _EDGE_PX)
    arms = [trace_arm(image, outline, marks, side) for side in SIDES]
    trunk = _trunk(outline, marks, arms)
    covered = np.any([piece for arm in arms for piece in arm.pieces], axis=0)
    arms = _with_leftovers(arms, outline & ~trunk & ~covered & grow(covered, 0.14 * marks.girth))

    layers, points = [_body_layer(image, outline, matte, trunk, marks, arms)], dict(marks.points)
    nearer = min(SIDES, key=lambda side: marks.depth[f"{side}_wrist"])
    for side, arm, other in zip(SIDES, arms, arms[::-1], strict=True):
        in_front = (other.pieces[1] | other.pieces[2]) & (side != nearer)
        layers += _arm_layers(image, outline, matte, arm, in_front, in_frame)
        points |= {
            f"{side}_{part}": pivot for part, pivot in zip(("elbow", "wrist", "hand"), arm.pivots[1:], strict=True)
        }
        if hands.is_hidden(image, in_frame, marks, side, arm.pieces[2]):
            wrist, direction = arm.pivots[2], unit(arm.pivots[2] - arm.pivots[1])
            length, thumb = hands.HAND_LENGTH * marks.torso, 1.0 if side == "right" else -1.0
            paint, alpha = hands.paint_hand(
                image.shape, wrist, direction, thumb, length, hands.skin_colour(image, marks)
            )
            fade = ramp(along(image.shape, wrist, direction), -0.05 * length, 0.08 * length)
            layers[-1] = _layer(image, alpha * fade, np.zeros_like(outline), paint)
            points[f"{side}_hand"] = wrist + 0.5 * length * direction

    zones = np.any([hand_masks(marks, side)[1] for side in SIDES], axis=0)
    hole = grow(outline | (marks.mask > 0.5) | zones, 0.04 * marks.girth)
    if plate is None:
        seen_behind = (along(hole.shape, marks.point("pelvis"), np.array([0, 1.0])) < 0) | grow(
            covered, 0.2 * marks.girth
        )
        paint = textured_fill(image, ~hole & in_frame, hole & seen_behind & in_frame)
    else:
        paint = resample(plate, scale, corner, size)
    background = _layer(image, np.ones(hole.shape, np.float32), ~hole, paint)
    return Cutout(
        scale,
        corner,
        replace(marks, points=points),
        np.stack([arm.radii for arm in arms]),
        background,
        layers,
    )
