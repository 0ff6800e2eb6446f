"""The person's outline: the detector's rough mask, pulled onto the photo's edges."""

import cv2
import numpy as np

from jaxanim.rig.cut.fill import smooth_fill
from jaxanim.rig.marks import SIDES, Marks
from jaxanim.rig.raster import (
    Field,
    Mask,
    Picture,
    along,
    blur,
    box_of,
    depth_inside,
    distance_from,
    grow,
    magnitude,
    ramp,
    stroke,
    touching,
    unit,
)


def grab_cut(image: Picture, sure: Mask, likely: Mask, possible: Mask) -> Mask:
    """Decide the pixels that are `possible` but not `sure` by their colour and their neighbours."""
    box = box_of(possible | sure, 16)
    labels = np.select([sure, possible & likely, possible], [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD]).astype("u1")
    part = labels[box].copy()
    if 20 < (part & 1).sum() < part.size - 20:
        cv2.setRNGSeed(0)
        models = np.zeros((1, 65)), np.zeros((1, 65))
        cv2.grabCut(np.ascontiguousarray(image[box]), part, (0, 0, 0, 0), *models, 2, cv2.GC_INIT_WITH_MASK)
    labels[box] = part
    return (labels & 1) > 0


def hand_masks(marks: Marks, side: str) -> tuple[Mask, Mask]:
    """Pixels that are surely hand, and those that may be."""
    shape, girth = marks.mask.shape, marks.girth
    if side in marks.fingers:
        chains = [marks.fingers[side][[0, *range(first, first + 4)]] for first in range(1, 21, 4)]
        bones = np.any([stroke(shape, chain, 0.008 * girth) for chain in chains], axis=0)
        return bones, grow(bones, 0.075 * girth)
    wrist, knuckle = marks.points[f"{side}_wrist"], marks.points[f"{side}_hand"]
    bones = stroke(shape, np.stack([wrist, knuckle]), 0.012 * girth) & (marks.mask > 0.5)
    return bones, stroke(shape, np.stack([wrist, wrist + 0.38 * girth * unit(knuckle - wrist)]), 0.14 * girth)


def silhouette(image: Picture, marks: Marks) -> Mask:
    rough, girth = marks.mask > 0.5, marks.girth
    if marks.exact:
        return rough
    depth, shape = depth_inside(rough), rough.shape
    bones, hands = np.any([hand_masks(marks, side) for side in SIDES], axis=0)
    arms = np.zeros(shape, bool)
    for side in SIDES:
        shoulder, elbow, wrist = (marks.points[f"{side}_{part}"] for part in ("shoulder", "elbow", "wrist"))
        arms |= stroke(shape, np.stack([(shoulder + elbow) / 2, elbow, wrist]), 0.5)
        if f"{side}_foot" in marks.points:  # it often leaves out a shoe
            foot = np.stack([marks.points[f"{side}_ankle"], marks.points[f"{side}_foot"]])
            bones, hands = bones | stroke(shape, foot, 0.04 * girth), hands | stroke(shape, foot, 0.14 * girth)
    beside_arms = grow(arms, 0.26 * girth) & ~grow(arms, 0.04 * girth)  # the detector fills gaps to the trunk
    sure = ((depth > 0.07 * girth) & ~beside_arms) | (bones & rough)
    cut = grab_cut(image, sure, rough | bones, (depth > -0.05 * girth) | hands)
    above_chin = along(shape, marks.point("neck"), marks.point("head") - marks.point("neck")) > 0.25 * girth
    cut |= above_chin & (depth > 0.012 * girth)
    return touching(blur(cut, 0.008 * girth) > 0.5, sure | bones)


def mixture(image: Picture, inner: Picture, outer: Picture) -> tuple[Field, Field]:
    """Where each pixel's colour lies from `outer` to `inner`, and the squared distance between those."""
    contrast = magnitude(inner - outer) ** 2
    return np.clip(np.einsum("...c,...c", image - outer, inner - outer) / (contrast + 1), 0, 1), contrast


def soft_edge(image: Picture, outline: Mask, reach: float) -> Field:
    """Opacity, from where each edge pixel's colour lies between the colours just inside and just outside."""
    depth = depth_inside(outline)
    share, contrast = mixture(image, smooth_fill(image, depth > reach), smooth_fill(image, depth < -reach))
    plain = ramp(blur(depth, 1.0), -0.5, 1.5)
    trust = 0.8 * contrast / (contrast + 40**2) * ramp(np.abs(depth), reach, reach / 2)
    return ramp(blur(plain + trust * (share - plain), 0.5), 0.15, 0.95)


def wisps(image: Picture, outline: Mask, marks: Marks) -> Field:
    """The opacity of hair beyond the outline, where the background is plain enough to tell the two apart."""
    depth, reach = depth_inside(outline), 0.13 * marks.torso
    outside = depth < -reach
    share, contrast = mixture(image, smooth_fill(image, depth > 3), smooth_fill(image, outside))
    clutter = smooth_fill((image - blur(image, 0.4 * reach)) ** 2, depth < -1.5 * reach).sum(axis=-1)
    near_head = ramp(distance_from(outline.shape, marks.points["head"]) / marks.torso, 0.55, 0.45)
    above_neck = ramp(along(outline.shape, marks.point("neck"), np.array([0, -1.0])) / marks.torso, 0.1, 0.2)
    trust = ramp(contrast / (clutter + 30), 25, 80) * near_head * above_neck * ramp(depth, -reach, -0.7 * reach)
    hair = ramp(share, 0.12, 0.95) * trust
    return (hair * touching(grow(hair > 0.1, 3) | outline, outline)).astype(np.float32)
