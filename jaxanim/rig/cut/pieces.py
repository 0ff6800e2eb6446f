"""From a traced limb to its three layers."""

from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import gaussian_filter1d, median_filter

from jaxanim.rig.cut.fill import smooth_fill
from jaxanim.rig.cut.layer import EDGE_PX, Layer, opacity
from jaxanim.rig.cut.limbs import Limb, slack, widths
from jaxanim.rig.cut.outlined import Outlined
from jaxanim.rig.raster import (
    Field,
    Mask,
    Picture,
    across,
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

_LEANEST = 0.85
"""Of the flesh that a limb's joints imply. A piece that looks leaner is partly hidden, and is painted out to this."""
_STANDING = 0.85
"""The cosine from the vertical beyond which a thigh hangs."""
_CUFF = 0.115
"""The most that a wrist's radius can be, in girths."""
_SCRAP = 0.16
"""Bumps and notches in a limb's outline that are shorter than half this many girths are faults of the cut."""


def _foreign(view: Outlined, limb: Limb, n: int) -> Mask:
    """Pixels of a piece that are unlike its free edge: the trunk's, where it covers the arm's inner side."""
    piece, girth, foreign = limb.pieces[n], view.marks.girth, np.zeros_like(view.outline)
    edge = piece & (view.depth > EDGE_PX) & (view.depth < 0.07 * girth)
    if limb.is_leg or not 0.3 < limb.freedom[n] < 0.8 or not edge.any():
        return foreign
    box = box_of(piece, 4)
    colours, edge = view.lab[box] * np.array([0.3, 1, 1], np.float32), edge[box]
    unlike = blur(magnitude(colours - blur(smooth_fill(colours, edge), 0.02 * girth)), 1.0)
    foreign[box] = grow(unlike > 10 + 1.8 * np.quantile(unlike[edge], 0.7), 2) & ~edge
    return foreign


def _scraps(view: Outlined, known: Mask, progress: Field) -> Mask:
    """Short patches of another colour at the edge of a plain limb: bits of a strap, the trunk or the background."""
    box, girth, scraps = box_of(known, 4), view.marks.girth, np.zeros_like(known)
    known, stations = known[box], np.round(progress[box] / 3).astype(int)
    colours = view.lab[box] * np.array([0.4, 1, 1], np.float32)
    unlike = np.zeros(known.shape, np.float32)
    for station in np.unique(stations[known]):
        band = known & (stations == station)
        unlike[band] = magnitude(colours[band] - np.median(colours[band], axis=0))
    odd = grow(unlike > 14 + 1.6 * np.quantile(unlike[known], 0.8), 1)
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(touching(odd, ~known).astype(np.uint8))
    scraps[box] = grow((labels > 0) & (sizes[:, 2:4].max(axis=1) < 0.35 * girth)[labels], 1)
    return scraps


def _profile(limb: Limb, n: int, shares: Float[np.ndarray, "station"], girth: float) -> Float[np.ndarray, "2 station"]:
    """A long piece's width on each side of its bone, without scraps."""
    sides = median_filter(widths(limb, n, shares), (1, round(_SCRAP * girth) | 1), mode="nearest")
    sides = np.maximum(sides, _LEANEST * np.interp(shares, [0, 1], limb.radii[n : n + 2]))
    shoulder, elbow, _ = limb.radii
    # The corners of a bent elbow or a square shoulder would be lumps in other poses.
    if not limb.is_leg and n:
        sides = sides.clip(max=np.minimum(elbow * (1.1 + 0.9 * shares), (_CUFF + 0.3 * (1 - shares)) * girth))
    elif not limb.is_leg:
        sides = sides.clip(max=np.minimum(elbow * (1.1 + 3 * (1 - shares)), shoulder * (0.95 + 2 * shares)))
    elif not n:  # so would a hip's, which is the trunk's to draw
        sides = sides.clip(max=sides[:, [len(shares) * 2 // 5]] * np.interp(shares, [0, 0.4, 0.5], [0.7, 1, 2]))
    return gaussian_filter1d(sides, 0.015 * girth, mode="nearest")


def _sleeve(limb: Limb, n: int, girth: float) -> Field:
    """The opacity of a long piece. Its ends are round, but a cuff is flatter."""
    shape, (base, tip) = limb.pieces[n].shape, limb.pivots[n : n + 2]
    size, flatness = max(float(np.linalg.norm(tip - base)), 1.0), 2 if n and not limb.is_leg else 1
    shares = np.linspace(0, 1, round(size) + 1)
    sides = _profile(limb, n, shares, girth)
    box, alpha = box_of(stroke(shape, limb.pivots[n : n + 2], sides.max()), 3), np.zeros(shape, np.float32)
    progress, sideways = (along(shape, base, axis)[box] for axis in (tip - base, across(tip - base)))
    first, second = (np.interp(progress / size, shares, side) for side in sides)
    gap = np.hypot(sideways - (first - second) / 2, progress.clip(max=0) + flatness * (progress - size).clip(0))
    alpha[box] = ramp((first + second) / 2 - gap, -0.6, 0.9)
    return alpha


def _banded(image: Picture, known: Mask, progress: Field, alpha: Field) -> Picture:
    """Paint for a long piece. Hems, cuffs and stripes run around a limb, so what is known is carried across it."""
    box, paint = box_of(known | (alpha > 0), 4), image.astype(np.float32)
    stations, known = (progress[box] - progress[box].min()).astype(int), known[box]
    counts = np.bincount(stations[known])
    seen = np.flatnonzero(counts >= min(counts.max(), 3))
    means = [np.bincount(stations[known], channel)[seen] / counts[seen] for channel in image[box][known].T]
    bands = blur(np.dstack([np.interp(stations, seen, mean) for mean in means]), 0.7)
    paint[box] = bands + smooth_fill(image[box] - bands, known) * ramp(depth_inside(known), -8, 0)[..., None]
    return paint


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
        known = grow(piece, -EDGE_PX if n < 2 else -1) & ~grow(covered, EDGE_PX) & view.in_frame
        if n < 2 and known.any():
            known &= ~_foreign(view, limb, n) & ~_scraps(view, known, progress)
        if known.sum() < 0.15 * piece.sum():
            known = grow(piece, -1)
        alpha = _sleeve(limb, n, view.marks.girth) if n < 2 else opacity(piece, view.outline, view.matte, 1.0)
        paint = _banded(view.image, known, progress, alpha) if n < 2 and known.any() else None
        layers.append(Layer.cut(view.image, fade * alpha, known, limb.pivots[n : n + 2], paint))
    return layers if limb.is_leg else [replace(layers[0], slack=slack(limb)), *layers[1:]]


def leg_layers(view: Outlined, leg: Limb, arms: Mask, skirt: float | None) -> list[Layer]:
    """The seat or the skirt is the trunk's, so a hanging leg begins just above the lower edge of that."""
    layers, (hip, knee), torso = _limb_layers(view, leg, arms), leg.pivots[:2], view.marks.torso
    if unit(knee - hip)[1] < _STANDING:
        return layers
    drop = along(arms.shape, view.marks.point("pelvis"), np.array([0, 1.0]))
    shown = ramp((drop - skirt) / torso, -0.2, -0.06) if skirt else ramp(drop / torso, 0.03, 0.14)
    return [replace(layer, alpha=layer.alpha * shown) for layer in layers]


def arm_layers(view: Outlined, arms: list[Limb], replaced: Bool[np.ndarray, "arm 2"]) -> list[list[Layer]]:
    """Each long piece that is `replaced` is its twin's mirror image."""
    nearer = min(arms, key=lambda arm: view.marks.depth[arm.names[2]])
    cut = [
        _limb_layers(view, arm, (other.pieces[1] | other.pieces[2]) & (arm is not nearer))
        for arm, other in zip(arms, arms[::-1], strict=True)
    ]
    layers = [list(pieces) for pieces in cut]
    for arm, piece in np.argwhere(replaced):
        layers[arm][piece] = replace(cut[1 - arm][piece], mirrored=True)
    return layers
