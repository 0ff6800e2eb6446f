"""From a measured limb to its three layers."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from jaxanim.rig.cut.fill import shift_fill, smooth_fill
from jaxanim.rig.cut.layer import EDGE_PX, STATIONS, Layer, opacity
from jaxanim.rig.cut.limbs import SHARES, Limb
from jaxanim.rig.cut.working import TORSO_PX, Working
from jaxanim.rig.parts import Part
from jaxanim.rig.raster import (
    Field,
    Mask,
    Picture,
    across,
    along,
    blur,
    box_of,
    closed,
    depth_inside,
    distance_from,
    grow,
    ramp,
    stroke,
    touching,
    unit,
)

_FRINGE_PX = 4
"""Strands of hair, and the shadow of a strap, reach this far beyond their labels."""
BARE = 0.55
"""A hand with less skin than this share is in a glove or a cuff."""
_STANDING = 0.85
"""The cosine from the vertical beyond which a thigh hangs."""
_UNDER_SEAT, _UNDER_SKIRT = (0.03, 0.14), (-0.2, -0.06)
"""Where a hanging leg fades in, in torso lengths below the pelvis or the hem."""
_BARELY_SEEN, _SHORTENED = 0.15, 0.5
"""A piece gives way to its twin if this share of it shows, or if it looks this much shorter and would smear."""
_SCANT = 0.35
"""A piece of which less shows also takes cloth from the rest of its sleeve."""
_FLESH = ((0, 0.35, 1), (1.25, 1.1))
"""Along an upper arm: where it is thickest, and its radius there and at its end, over the elbow's."""
_HEM_PX, _FEW = 6, 0.2
"""How far a hem may slant, and the share of a limb's width that is too little to be its own skin."""
_RIM = 0.8
"""The share of a joint's radius from which a piece is opaque."""
_STRETCH_PX, _FILL_CELL_PX = 12, 4


def _tube(limb: Limb, n: int) -> Field:
    """The opacity of a long piece. Its ends are round, but a cuff is flatter."""
    shape, (base, tip) = limb.pieces[n].shape, limb.pivots[n : n + 2]
    size, flatness = max(limb.lengths[n], 1.0), 2 if n and not limb.is_leg else 1
    box, alpha = box_of(stroke(shape, limb.pivots[n : n + 2], limb.profiles[n].max()), 3), np.zeros(shape, np.float32)
    progress, sideways = (along(shape, base, axis)[box] for axis in (tip - base, across(tip - base)))
    first, second = (np.interp(progress / size, SHARES, side) for side in limb.profiles[n])
    gap = np.hypot(sideways - (first - second) / 2, progress.clip(max=0) + flatness * (progress - size).clip(0))
    alpha[box] = ramp((first + second) / 2 - gap, -0.5, 1)
    return alpha


def _banded(image: Picture, known: Mask, cloth: Mask, progress: Field, alpha: Field) -> Picture:
    """Paint for a long piece. Hems, cuffs and stripes run around a limb, so what is known is carried across it.

    The `cloth`'s folds and patterns are copied from nearby.
    """
    box, paint = box_of(known | (alpha > 0), 4), image.astype(np.float32)
    stations, known = (progress[box] - progress[box].min()).astype(int), known[box]
    counts = np.bincount(stations[known], minlength=stations.max() + 1)
    sums = np.array([np.bincount(stations[known], channel, len(counts)) for channel in image[box][known].T])
    # A station that shows little takes its colour from a long stretch.
    near = [gaussian_filter1d(row / 1, _STRETCH_PX, truncate=20) for row in (*sums, counts)]
    trust = ramp(counts, 0, counts.max() / 2)
    means = trust * sums / counts.clip(1) + (1 - trust) * np.array(near[:3]) / near[3].clip(1e-100)
    bands = blur(means.T.astype(np.float32)[stations], 1.0)
    detail, clothed = (
        image[box] - bands,
        np.bincount(stations[known & ~cloth[box]], minlength=len(counts)) <= counts / 2,
    )
    paint[box] = bands + smooth_fill(detail, known) * ramp(depth_inside(known), -_STRETCH_PX, 0)[..., None]
    if (known & cloth[box]).sum() > _FEW * known.sum():
        woven = bands + shift_fill(detail, known & cloth[box], alpha[box] > 0, _FILL_CELL_PX)
        paint[box][clothed[stations]] = woven[clothed[stations]]
    return paint


def _intruders(work: Working, known: Mask, progress: Field) -> Mask:
    """A sleeve ends all the way around a limb, so cloth beside bare skin, or skin beside cloth, is not this limb's."""
    stations = (progress - progress.min()).astype(int)
    counts, bare = (np.bincount(stations[mask], minlength=stations.max() + 1) for mask in (known, known & work.skin))
    share = (gaussian_filter1d(bare / 1, _HEM_PX) / gaussian_filter1d(counts + 1e-3, _HEM_PX))[stations]
    return grow(known & np.where(work.skin, share < _FEW, share > 1 - 2 * _FEW), 1)


def _slack(arm: Limb) -> Float[np.ndarray, "2 station"]:
    """How far the sleeve stands off the upper arm, outwards and inwards, over the arm's own radius."""
    shares = np.linspace(0, 1, STATIONS)
    flesh = np.interp(shares, _FLESH[0], [arm.radii[0], *np.multiply(_FLESH[1], arm.radii[1])])
    sides = np.array([np.interp(shares, SHARES, side) for side in arm.profiles[0]])
    return np.clip(sides[:: -1 if arm.part == Part.LEFT_ARM else 1] / flesh - 1, 0, 1) * (shares > 0)


def _fade(limb: Limb, n: int) -> Field:
    """Within its joint's disc a piece fades in over its parent, which has the same disc."""
    pivot, radius, shape = limb.pivots[n], limb.radii[n], limb.pieces[n].shape
    progress = along(shape, pivot, limb.pivots[n + 1] - pivot) / radius
    rim = ramp(distance_from(shape, pivot) / radius, _RIM, 1) * ramp(progress, -0.5, 0)
    return np.maximum(ramp(progress, -0.5, 0.5), rim)


def limb_layers(work: Working, limb: Limb) -> list[Layer]:
    """Each piece takes its colours from this limb alone: from itself, or if that is hidden, from the rest."""
    flesh, shape = work.shows(limb.part) & work.in_frame, work.parts.shape
    pure = grow(flesh, -EDGE_PX) & ~grow(work.shows(Part.HAIR, Part.CARRIED), _FRINGE_PX)
    joints = [stroke(shape, limb.pivots[n : n + 1], limb.radii[n]) for n in range(3)]
    layers = []
    for n, others in enumerate((limb.pieces[1] | limb.pieces[2], limb.pieces[0] | limb.pieces[2])):
        alpha, bone = _tube(limb, n), limb.pivots[n : n + 2]
        if n == 0:  # a shoulder keeps its own slope
            alpha *= np.maximum(
                work.matte, ramp(along(shape, bone[0], bone[1] - bone[0]), limb.radii[0] / 2, 2 * limb.radii[0])
            )
        known = pure & (alpha > 0.5) & (~grow(others, EDGE_PX) | grow(joints[1] | joints[2] & bool(n), 2 * EDGE_PX))
        known &= ~_intruders(work, known, along(shape, bone[0], bone[1] - bone[0]))
        sleeve = pure & ~limb.pieces[2] & ~work.skin if known.sum() < _SCANT * alpha.sum() else known
        sleeve = known if (known & work.skin).sum() > BARE * known.sum() else known | sleeve
        source = next((mask for mask in (sleeve, pure & ~limb.pieces[2], flesh) if mask.any()), joints[0])
        paint = _banded(work.image, source, ~work.skin, along(shape, bone[0], bone[1] - bone[0]), alpha)
        layers.append(Layer.cut(work.image, _fade(limb, n) * alpha, known, bone, paint))
    end = touching(
        limb.pieces[2] | joints[2] & flesh, grow(joints[2], limb.radii[2]) | stroke(shape, limb.pivots[2:], 1)
    )
    if not limb.is_leg and (end & work.skin).sum() > BARE * end.sum():  # what shows between the fingers is no hand
        end &= closed(work.skin & end, EDGE_PX) | grow(joints[2], EDGE_PX)
    alpha = _fade(limb, 2) * opacity(end, work.outline, work.matte)
    layers.append(Layer.cut(work.image, alpha, grow(end | joints[2] & flesh, -1), limb.pivots[2:]))
    return layers if limb.is_leg else [replace(layers[0], slack=_slack(limb)), *layers[1:]]


def leg_layers(work: Working, leg: Limb, skirt: float) -> list[Layer]:
    """The seat or the skirt is the trunk's, so a hanging leg begins just above the lower edge of that."""
    layers, (hip, knee) = limb_layers(work, leg), leg.pivots[:2]
    if unit(knee - hip)[1] < _STANDING:
        return layers
    shown = ramp(work.below("pelvis") - skirt, *(_UNDER_SKIRT if skirt else _UNDER_SEAT))
    return [replace(layer, alpha=layer.alpha * shown) for layer in layers]


def arm_layers(work: Working, arms: list[Limb]) -> list[list[Layer]]:
    """As a last resort, a long piece is its twin's mirror image."""
    cut = [limb_layers(work, arm) for arm in arms]
    layers = [list(pieces) for pieces in cut]
    for side, n in np.ndindex(2, 2):
        (ours, theirs), (length, other) = (
            (cut[side][n], cut[1 - side][n]),
            (arms[side].lengths[n], arms[1 - side].lengths[n]),
        )
        hidden = ours.share_seen < _BARELY_SEEN or (arms[side].names[1] in work.marks.hidden and ours.share_seen < 0.5)
        if (
            hidden or length < _SHORTENED * min(other, TORSO_PX / 2)
        ) and theirs.share_seen * other > 2 * ours.share_seen * length:
            layers[side][n] = replace(theirs, mirrored=True)
    return layers
