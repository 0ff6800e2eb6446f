"""The person without head and limbs, completed where those covered them."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.ndimage import distance_transform_edt, gaussian_filter1d

from jaxanim.rig.cut.fill import shift_fill, smooth_fill
from jaxanim.rig.cut.layer import EDGE_PX, Layer, opacity
from jaxanim.rig.cut.limbs import Limb
from jaxanim.rig.cut.working import TORSO_PX, Working
from jaxanim.rig.parts import ARMS, LEGS, Part
from jaxanim.rig.raster import (
    Field,
    Mask,
    Picture,
    Point,
    blur,
    box_of,
    closed,
    distance_outside,
    grow,
    magnitude,
    ramp,
    specks,
    stroke,
    touching,
)

_SLIVER, _SHADOW, _SCRAP = 0.035 * TORSO_PX, 0.025 * TORSO_PX, (0.16 * TORSO_PX) ** 2
"""Beside an arm: the radius of what is too thin to be trunk, how far its shadow falls, and the area of a scrap."""
_LEANEST = 0.2 * TORSO_PX
"""From the spine to a flank that cannot be seen."""
_JAW = 0.06 * TORSO_PX
"""The trunk keeps the neck from this far below the chin. Anything higher would show beside a tilted head."""
_SLACK_PX = 3
"""How far a smooth flank may pass inside what is seen of it, or outside what hid it."""
_RELAXATIONS = np.repeat([24, 12, 6, 3], 12)
_EDGE_SMOOTHING_PX = 4
_BESIDE_PX = (14, 6)
_FILL_CELL_PX, _FILL_NEARNESS = 3, 5
_BAG, _SKIN, _TROUSERS, _SLEEVE = range(1, 5)
_LEVELNESS = 2.5
"""Garments meet along level hems, so a gap takes the one beside it sooner than one above or below."""
_RIM_PX, _USUAL_PX, _SOURCE_PX = 7, 10, 40
"""The width of a gap's rim, the distance over which its colour is averaged, and how far away cloth is taken from."""
_SPREADS, _GRAIN = 3, 15
"""Cloth is the rim's kind within this many times the rim's own spread of colour, and these grey levels."""


def _flank(seen: Mask, cover: Mask, outwards: Field, least: Float[np.ndarray, "row"]) -> Float[np.ndarray, "row"]:
    """In each row, how far from the spine the trunk ends: a taut string that stays within what covers it."""
    low = np.maximum(np.where(seen, outwards, -np.inf).max(axis=1), least)
    high = np.where((outwards > low[:, None]) & ~cover, outwards, np.inf).min(axis=1) - 1
    rows = np.flatnonzero(np.isfinite(low))
    bounds, flank = (low[rows] - _SLACK_PX, np.maximum(high, low)[rows]), low[rows]
    for sigma in _RELAXATIONS if rows.size else ():
        flank = gaussian_filter1d(flank, sigma, mode="nearest").clip(*bounds)
    low[rows] = flank
    return low


def _completed(work: Working, seen: Mask, cover: Mask) -> Mask:
    """What is seen, and what lies within its flanks under `cover`."""
    (x0, y0), (x1, y1), (height, width) = work.marks.point("neck"), work.marks.point("pelvis"), seen.shape
    rows = np.arange(height)
    aside = (np.arange(width) - np.interp(rows, [y0, y1], [x0, x1])[:, None]).astype(np.float32)
    spine = cover[rows, np.abs(aside).argmin(axis=1)] | seen.any(axis=1)
    least = np.where((rows > y0) & ((rows < y1) | ~work.in_frame.any(axis=1) & spine), _LEANEST, -np.inf)
    left, right = (_flank(seen, cover, sign * aside, least)[:, None] for sign in (1, -1))
    return seen | cover & (aside <= left) & (-aside <= right)


def _cloth(image: Picture, known: Mask, gaps: Mask) -> Picture:
    """Only what looks like the gap's own rim is copied: stripes go on, but a print, a tie or a shirt beneath do not."""
    rim = known & grow(gaps, _RIM_PX)
    if not rim.any():
        return smooth_fill(image, known)
    usual = smooth_fill(
        blur(image * rim[..., None].astype(np.float32), _USUAL_PX) / (blur(rim, _USUAL_PX)[..., None] + 1e-6), rim
    )
    oddness = magnitude(image - usual)
    spread = blur(smooth_fill(oddness[..., None].repeat(3, axis=-1), rim)[..., 0], _USUAL_PX)
    source = rim | known & ~grow(known & (oddness > _SPREADS * spread + _GRAIN), 1)
    return shift_fill(image, source, gaps, _FILL_CELL_PX, _FILL_NEARNESS)


def _paint(work: Working, known: Mask, gaps: Mask, bag: Mask) -> Picture:
    """Each gap takes its pixels from one garment: the top, the trousers or a bag; or from skin, if that is nearest."""
    garments = np.select(
        [work.shows(Part.CARRIED), work.shows(*ARMS), work.skin, work.shows(*LEGS)], [_BAG, _SLEEVE, _SKIN, _TROUSERS]
    )
    box, paint = box_of(gaps | known, 2), work.image.astype(np.float32)
    if not known.any():
        return paint
    nearest = distance_transform_edt(
        ~(known & ~work.shows(*ARMS))[box], (_LEVELNESS, 1), return_distances=False, return_indices=True
    )
    owners = garments.copy()
    owners[box] = garments[box][tuple(nearest)]
    owners[grow(known & work.shows(*ARMS), 3 * EDGE_PX)], owners[bag] = _SLEEVE, _BAG
    for garment in np.unique(owners[gaps]):
        place = gaps & (owners == garment)
        around = box_of(place, _SOURCE_PX)
        if (source := (known & (garments == garment))[around]).any():
            paint[around][place[around]] = _cloth(work.image[around], source, place[around])[place[around]]
    return np.where(gaps[..., None], paint, work.image)


def _smooth_edge(mask: Mask) -> Field:
    """Opacity that falls from 1 to 0 over two pixels, along the mask's blurred outline."""
    return ramp((blur(mask, _EDGE_SMOOTHING_PX) - 0.5) * _EDGE_SMOOTHING_PX * np.sqrt(2 * np.pi), -1, 1)


def trunk_layer(work: Working, arms: list[Limb], body: Mask, worn: Mask, chin: Point) -> tuple[Layer, Mask]:
    """`body` is what the photo shows of it. With the layer come the pixels that it takes."""
    shape, flesh = body.shape, work.shows(*ARMS)
    moving, spine = (
        flesh | work.shows(Part.CARRIED) & ~worn,
        np.stack([work.marks.point(name) for name in ("pelvis", "neck")]),
    )
    caps = np.any([stroke(shape, arm.pivots[:1], arm.radii[0]) for arm in arms], axis=0) & grow(work.outline, 1)
    below_chin = (np.arange(shape[0]) > chin[1] + _JAW)[:, None]
    neck = work.shows(Part.FACE) & below_chin
    near = grow(moving, 2 * _SLIVER)
    seen = body & (~near | grow(grow(body | work.shows(Part.HAIR) | worn, -_SLIVER), _SLIVER + 1))
    seen &= ~specks(seen, _SCRAP) | touching(seen, stroke(shape, spine, _LEANEST))
    cover = work.outline & ~seen & below_chin
    armpits = np.any([stroke(shape, arm.pivots[:1], _SLIVER) for arm in arms], axis=0) & caps
    trunk = _completed(work, seen | armpits | neck, cover) | caps
    # A bag that an arm half hid goes on to the body.
    bulk = grow(grow(worn, -_SLIVER), _SLIVER)
    behind = closed(trunk | bulk, _LEANEST) & flesh & grow(bulk, _LEANEST) & ~trunk
    behind &= bulk.any(axis=1, keepdims=True)
    trunk = touching(trunk | worn | behind, stroke(shape, spine, 1) | ~near & seen)
    lower = np.any([piece for arm in arms for piece in arm.pieces[1:]], axis=0)
    hidden = grow(moving, _SHADOW) & ~caps | grow(lower, _SHADOW) | grow(work.shows(Part.HAIR), EDGE_PX)
    hidden |= specks(work.skin & body & grow(lower, 4 * _SHADOW), _SCRAP) & grow(lower, 3 * _SHADOW)  # stray fingers
    known = trunk & (seen | caps | neck | worn & ~flesh) & grow(work.outline, -EDGE_PX) & ~hidden
    known |= worn & ~hidden & ~grow(known, 2 * EDGE_PX)  # a thin strap is all edge
    alpha = opacity(trunk, work.outline, work.matte)
    # Beside an arm the outline is no guide: the gap between the two is thin, and often taken for either.
    beside = (
        ramp(distance_outside(moving), *_BESIDE_PX)
        * ramp(work.below("neck"), 0, 0.1)
        * ramp(distance_outside(worn), 0, _BESIDE_PX[1])
    )
    alpha += beside * (_smooth_edge(trunk) - alpha)
    layer = Layer.cut(
        work.image, alpha, known, spine, _paint(work, known, grow(alpha > 0, 2 * EDGE_PX) & ~known, behind)
    )
    return replace(layer, seen=layer.seen * ramp(blur(~hidden, EDGE_PX), 0.5, 1)), trunk & ~moving
