"""A photo cut into layers that can move apart: the filled background, the trunk, and three pieces for each limb."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.motion.body import Body
from jaxanim.rig import hands, twins
from jaxanim.rig.fill import smooth_fill, textured_fill
from jaxanim.rig.layer import EDGE_PX, Layer, opacity
from jaxanim.rig.limbs import Limb, covered_by, slack, trace_limb
from jaxanim.rig.marks import MARKED, SIDES, Marks, chain, check_body
from jaxanim.rig.matte import hand_masks, silhouette, soft_edge, wisps
from jaxanim.rig.raster import (
    Field,
    Mask,
    Picture,
    Point,
    Points,
    along,
    blur,
    depth_inside,
    distance_from,
    grow,
    ramp,
    resample,
    stroke,
    touching,
    unit,
)
from jaxanim.rig.trunk import LEG_REACH, core, trunk_layer, trunk_mask

WORKING_TORSO_PX = 180
"""Cutting is done at this scale, so it takes the same time for any photo. Textures keep the photo's own detail."""
_PATCH_PIXELS = 60_000
_FILLER = ThreadPoolExecutor(1)


@dataclass(frozen=True, eq=False)
class Cutout:
    """At the working scale: the photo's point p lies at `(p - corner) * scale`."""

    body: Body
    scale: float
    corner: Point
    marks: Marks
    """With each limb's joints centred in it."""
    radii: Float[np.ndarray, "effector 3"]
    claims: list[Mask]
    """The photo's pixels that each layer took."""
    filling: Future
    """The background takes longest, so it is filled on a thread while the caller goes on."""
    layers: list[Layer]
    """The trunk, then three pieces for each limb."""

    @property
    def background(self) -> Layer:
        return self.filling.result()

    def keypoints(self) -> Float[np.ndarray, "joint 2"]:
        """In the photo's pixels."""
        return self.marks.keypoints(self.body) / self.scale + self.corner


@dataclass(frozen=True)
class Outlined:
    """A part of the photo at the working scale, and the person's outline in it."""

    scale: float
    corner: Point
    image: Picture
    in_frame: Mask
    marks: Marks
    outline: Mask
    matte: Field
    hair: Field
    """The opacity of strands beyond the outline."""

    @classmethod
    def around(cls, photo: Picture, marks: Marks, points: Points) -> "Outlined":
        """These points, with room for fills and hands."""
        scale = WORKING_TORSO_PX / marks.torso
        corner, far = points.min(axis=0) - 0.65 * marks.torso, points.max(axis=0) + 0.65 * marks.torso
        width, height = np.ceil((far - corner) * scale).astype(int).tolist()
        frame = scale, corner, (width, height)
        image = resample(photo, *frame)
        in_frame = resample(np.full(photo.shape[:2], 255, np.uint8), *frame, cv2.BORDER_CONSTANT) > 127
        marks = marks.moved(scale, corner, resample(marks.mask, *frame))
        # Beyond the frame its edge pixels repeat. That continues a trunk or a sleeve, but a head must end.
        below_neck = along(image.shape, marks.point("neck"), np.array([0, 1.0])) > 0
        head = stroke(image.shape, marks.points["head"][None], 0.27 * marks.torso)
        outline = silhouette(image, marks) & (in_frame | below_neck | head)
        if marks.exact:
            return cls(scale, corner, image, in_frame, marks, outline, marks.mask, np.zeros_like(marks.mask))
        matte, hair = soft_edge(image, outline, 1.5 * EDGE_PX), wisps(image, outline, marks) * in_frame
        return cls(scale, corner, image, in_frame, marks, outline, matte, hair)


def _with_leftovers(limbs: list[Limb], leftovers: Mask, girth: float) -> list[Limb]:
    """Each piece takes the unclaimed pixels that are nearest to it."""
    depths = np.array([depth_inside(piece) for limb in limbs for piece in limb.pieces])
    nearest, distance = depths.argmax(axis=0), -depths.max(axis=0) / girth

    def grown(number: int, limb: Limb) -> Limb:
        near = leftovers & (distance < (LEG_REACH + 0.02 if limb.is_leg else 0.14))
        pieces = [touching(own | (near & (nearest == 3 * number + n)), own) for n, own in enumerate(limb.pieces)]
        return replace(limb, pieces=pieces)

    return [grown(*own) for own in enumerate(limbs)]


def _foreign(view: Outlined, limb: Limb, n: int) -> Mask:
    """Pixels of a piece that are unlike its free edge: the trunk's, where it covers the arm's inner side."""
    piece, girth = limb.pieces[n], view.marks.girth
    depth = depth_inside(view.outline)
    edge = piece & (depth > EDGE_PX) & (depth < 0.07 * girth)
    if n == 2 or limb.is_leg or not 0.3 < limb.freedom[n] < 0.8 or not edge.any():
        return np.zeros_like(piece)
    colours = cv2.cvtColor(view.image, cv2.COLOR_RGB2LAB) * np.array([0.3, 1, 1], np.float32)
    unlike = blur(np.linalg.norm(colours - smooth_fill(colours, edge), axis=-1), 1.0)
    return grow(unlike > 14 + 2 * np.quantile(blur(unlike, 2.0)[edge], 0.8), 2) & ~edge


def _limb_layers(view: Outlined, limb: Limb, in_front: Mask) -> list[Layer]:
    layers = []
    for n, piece in enumerate(limb.pieces):
        pivot, radius = limb.pivots[n], limb.radii[n]
        # Within the joint's disc a piece fades in over its parent, which has the same disc.
        progress = along(piece.shape, pivot, limb.pivots[n + 1] - pivot)
        rim = ramp(distance_from(piece.shape, pivot), 0.8 * radius, radius) * ramp(progress, -0.4 * radius, 0)
        fade = np.maximum(ramp(progress, -0.5 * radius, 0.5 * radius), rim)
        covered = in_front if n else in_front | limb.pieces[1] | limb.pieces[2]
        covered = covered & (distance_from(piece.shape, limb.pivots[1]) > 1.5 * limb.radii[1])
        known = grow(piece, -EDGE_PX) & ~grow(covered, EDGE_PX) & view.in_frame
        known &= ~_foreign(view, limb, n)
        if known.sum() < 0.15 * piece.sum():
            known = grow(piece, -1)
        alpha = fade * opacity(piece, view.outline, view.matte, 1.5 if n < 2 else 1.0)
        if n < 2 and not limb.is_leg:  # a bent elbow's corners would be lumps on a straight arm
            share = (progress / max(np.linalg.norm(limb.pivots[n + 1] - pivot), 1)).clip(0, 1)
            widest = limb.radii[1] * (1.15 + 0.9 * share if n else 1.15 + 3 * (1 - share))
            alpha *= ramp(widest + depth_inside(stroke(piece.shape, limb.pivots[n : n + 2], 0.5)), -1, 1)
        layers.append(Layer.cut(view.image, alpha, known, limb.pivots[n : n + 2]))
    return layers if limb.is_leg else [replace(layers[0], slack=slack(limb)), *layers[1:]]


def _arm_layers(view: Outlined, arms: list[Limb], replaced: np.ndarray) -> list[list[Layer]]:
    """With stand-ins for what the photo shows badly."""
    image, marks = view.image, view.marks
    nearer = min(arms, key=lambda arm: marks.depth[arm.names[2]])
    own = [
        _limb_layers(view, arm, (other.pieces[1] | other.pieces[2]) & (arm is not nearer))
        for arm, other in zip(arms, arms[::-1], strict=True)
    ]
    found = [hands.condition(image, view.in_frame, marks, SIDES[n], arm.pieces[2]) for n, arm in enumerate(arms)]
    layers = [list(pieces) for pieces in own]
    for n, (side, arm) in enumerate(zip(SIDES, arms, strict=True)):
        for piece in np.flatnonzero(replaced[n]):
            layers[n][piece] = replace(own[1 - n][piece], mirrored=True)
        if found[n] != "whole":
            if found[1 - n] == "whole" and hands.is_open(marks, SIDES[1 - n]):
                hand = replace(own[1 - n][2], mirrored=True)
            else:
                hand = hands.drawn_hand(image, marks, side, arm.pivots[2], unit(arm.pivots[2] - arm.pivots[1]))
            layers[n][2] = replace(hand, unseen=found[n] == "hidden")
    return layers


def _background(view: Outlined, limbs: list[Limb], plate: Picture | None) -> Layer:
    marks, shape = view.marks, view.outline.shape
    zones = np.any([hand_masks(marks, side)[1] for side in SIDES], axis=0)
    zones |= np.any(
        [stroke(shape, leg.pivots[2:], 0.17 * marks.girth) for leg in limbs if leg.is_leg] or [zones], axis=0
    )
    head = view.outline & (along(shape, marks.point("neck"), np.array([0, 1.0])) < -0.15 * marks.torso)
    hole = view.outline | (marks.mask > 0.5) | zones | (view.hair > 0.1) | grow(head, 0.04 * marks.girth)
    hole = grow(hole, 0.04 * marks.girth)
    if plate is None:
        above_hips = along(shape, marks.point("pelvis"), np.array([0, 1.0])) < 0
        seen_behind = above_hips | grow(covered_by(limbs), 0.2 * marks.girth)
        paint = textured_fill(view.image, ~hole & view.in_frame, hole & seen_behind & view.in_frame, _PATCH_PIXELS)
    else:
        paint = resample(plate, view.scale, view.corner, (shape[1], shape[0]))
    return Layer.cut(
        view.image,
        np.ones(shape, np.float32),
        ~hole | ~view.in_frame & ~grow(view.in_frame, 3),
        np.zeros((2, 2)),
        paint,
    )


def cut_out(body: Body, photo: Picture, marks: Marks, plate: Picture | None = None) -> Cutout:
    """`plate` is the same view without the person, if there is one."""
    check_body(marks, body)
    names = [*MARKED, *(name for effector in body.effectors for name in chain(effector))]
    thighs = marks.point("pelvis") + [0, 0.45 * marks.torso]
    view = Outlined.around(photo, marks, np.stack([*(marks.points[name] for name in names), thighs]))
    image, outline, marks = view.image, view.outline, view.marks
    limbs = [trace_limb(image, outline, marks, effector) for effector in body.effectors]
    replaced = twins.replaced(image, view.in_frame, marks, limbs[:2])
    for n, arm in enumerate(limbs[:2]):
        # What a replaced arm seemed to hold of the face, or of a trunk that is before it, stays where it is.
        kept = core(marks) & (
            twins.is_behind(marks, arm) | (along(image.shape, marks.point("neck"), np.array([0, 1.0])) < 0)
        )
        if SIDES[n] not in marks.fingers or twins.is_behind(marks, arm):
            pieces = zip(arm.pieces, [*replaced[n], SIDES[n] not in marks.fingers], strict=True)
            limbs[n] = replace(arm, pieces=[piece & ~(kept & bad) for piece, bad in pieces])
    trunk = trunk_mask(outline, marks, limbs)
    limbs = _with_leftovers(limbs, outline & ~trunk & ~covered_by(limbs), marks.girth)
    cut = _arm_layers(view, limbs[:2], replaced) + [_limb_layers(view, leg, covered_by(limbs[:2])) for leg in limbs[2:]]
    points = dict(marks.points)
    for limb, (_, _, end) in zip(limbs, cut, strict=True):
        points |= dict(zip(limb.names[1:], limb.pivots[1:], strict=True))
        if end.mirrored or not end.own.any():  # a stand-in lies along the forearm
            reach = np.linalg.norm(end.bone[1] - end.bone[0]) * unit(limb.pivots[2] - limb.pivots[1])
            points[limb.names[3]] = limb.pivots[2] + reach
    upright = trunk_layer(image, outline, view.matte, trunk, marks, limbs)
    upright = replace(
        upright, alpha=np.maximum(upright.alpha, view.hair * ~grow(covered_by(limbs), 0.15 * marks.girth))
    )
    return Cutout(
        body,
        view.scale,
        view.corner,
        replace(marks, points=points),
        np.stack([limb.radii for limb in limbs]),
        [trunk, *(piece for limb in limbs for piece in limb.pieces)],
        _FILLER.submit(_background, view, limbs, plate),
        [upright, *(layer for pieces in cut for layer in pieces)],
    )
