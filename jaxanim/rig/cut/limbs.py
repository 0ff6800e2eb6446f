"""Tracing a limb: where its joints sit within it, and where its edges run, even across the trunk."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from jaxanim.rig.cut.layer import STATIONS
from jaxanim.rig.cut.matte import grab_cut, hand_masks
from jaxanim.rig.cut.outlined import Outlined
from jaxanim.rig.marks import chain
from jaxanim.rig.raster import (
    Field,
    Mask,
    Picture,
    Point,
    Points,
    across,
    blur,
    grow,
    magnitude,
    polygon,
    sample,
    stroke,
    touching,
    unit,
)

_RADII = {"wrist": (0.16, 0.125, 0.08), "ankle": (0.25, 0.17, 0.11)}
"""A typical limb at its three joints, in girths."""
_OFFSETS = np.arange(0, 0.36, 0.008)
"""Where an edge is looked for, in girths from the bone."""
_LIGHT_DISCOUNTED = np.array([0.45, 1, 1], np.float32)


@dataclass(frozen=True)
class Limb:
    names: tuple[str, ...]
    pivots: Float[np.ndarray, "4 2"]
    """Shoulder, elbow, wrist and knuckle, or their likes in a leg, centred in the limb."""
    radii: Float[np.ndarray, "3"]
    """Pixels, at the first three."""
    pieces: list[Mask]
    """Upper arm, forearm and hand. Neighbours share a disc at their joint, so any bend stays round."""
    freedom: Float[np.ndarray, "2"]
    """The share of each long piece's edges that lie against the background."""

    @property
    def is_leg(self) -> bool:
        return self.names[0].endswith("hip")

    @property
    def is_raised(self) -> bool:
        """Above the level, and clear of the body."""
        return bool(unit(self.pivots[1] - self.pivots[0])[1] < -0.15 and self.freedom[0] > 0.4)


def covered_by(limbs: list[Limb]) -> Mask:
    return np.any([piece for limb in limbs for piece in limb.pieces], axis=0)


def _centred(depth: Field, joint: Point, bone: Point, radius: float, girth: float) -> Point:
    """Detected joints often lie off the limb's middle. Free edges on one or both sides show where that is."""
    normal, steps = across(bone), _OFFSETS[_OFFSETS < 0.3]
    outside = sample(depth, joint + girth * np.outer([1, -1], steps)[..., None] * normal) < 0
    free = outside.any(axis=1) & ~outside[:, 0]
    reaches = steps[outside.argmax(axis=1)]
    shifts = reaches / 2 if free.all() else free * np.clip(reaches - radius, -0.05, 0.07)
    return joint + normal * girth * (shifts[0] - shifts[1])


def _cheapest_path(costs: Float[np.ndarray, "station offset"]) -> np.ndarray:
    places = np.arange(costs.shape[1])
    swerve = 0.2 * np.abs(places[:, None] - places) ** 1.3
    total, choices = costs[0], []
    for cost in costs[1:]:
        options = total + swerve
        choices.append(options.argmin(axis=1))
        total = options.min(axis=1) + cost
    path = [total.argmin()]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    return np.array(path[::-1])


def _edges(
    colours: Picture, outline: Mask, ends: Points, radii: tuple[float, ...], girth: float
) -> Float[np.ndarray, "2 station 2"]:
    """Both edges of one bone's flesh: strong changes of colour near the expected width, or the outline itself."""
    shares = np.linspace(0, 1, max(int(50 * np.linalg.norm(ends[1] - ends[0]) / girth), 6))
    centres, normal = ends[0] + shares[:, None] * (ends[1] - ends[0]), across(ends[1] - ends[0])
    usual = np.interp(shares, [0, 1], radii)
    evidence, free_edges = [], []
    for sign in (1, -1):
        probes = centres[:, None] + sign * girth * _OFFSETS[:, None] * normal
        change = np.linalg.norm(np.gradient(sample(colours, probes), axis=1), axis=-1)
        inside = sample(outline.astype(np.float32), probes)
        left = np.maximum.accumulate(inside, axis=1) - inside
        leaving = np.maximum(-np.gradient(inside, axis=1), 0)
        evidence.append(np.minimum(change / 7, 1) + 2 * leaving - 0.6 * np.cumsum(left, axis=1))
        free_edges.append(np.where((left > 0.5).any(axis=1), _OFFSETS[(left > 0.5).argmax(axis=1)], np.nan))
    edges = []
    for side, sign in enumerate((1, -1)):
        opposite = free_edges[1 - side]
        expected = np.where(np.isnan(opposite), usual, np.clip(1.5 * usual - 0.5 * opposite, 0.8 * usual, 1.3 * usual))
        firmness = np.where(np.isnan(free_edges[side]), 0.55, 0.03)
        prior = firmness[:, None] * ((_OFFSETS - gaussian_filter1d(expected, 2)[:, None]) / 0.05) ** 2
        offsets = gaussian_filter1d(_OFFSETS[_cheapest_path(prior - evidence[side])], 2)
        edges.append(centres + sign * girth * offsets[:, None] * normal)
    return np.stack(edges)


def _hand(view: Outlined, colours: Picture, side: str) -> Mask:
    image, marks, outline, depth = view.image, view.marks, view.outline, view.depth
    (bones, zone), girth = hand_masks(marks, side), marks.girth
    hand = zone & outline
    if (zone & ~outline).sum() < 0.2 * zone.sum() or (hand & (depth > 0.13 * girth)).any():  # it lies on the body
        hand = touching(blur(grab_cut(image, grow(bones, 0.015 * girth) & outline, hand, hand), 1.0) > 0.5, bones)
    if side in marks.fingers and (bones & outline).any():  # shadows and cloth between the fingers are not skin
        unlike = magnitude((colours - np.median(colours[bones & outline], axis=0)) * _LIGHT_DISCOUNTED)
        hand &= blur(unlike < 20 + 1.5 * np.median(unlike[bones & outline]), 1.0) > 0.5
        if (beyond := grow(zone, 3) & ~grow(outline, 1)).any():  # nor is the background that they enclose
            apart = magnitude((colours - np.median(colours[beyond], axis=0)) * _LIGHT_DISCOUNTED)
            hand &= grow(bones, 1) | (apart > unlike)
    return hand


def trace_limb(view: Outlined, effector: str) -> Limb:
    marks, outline, depth = view.marks, view.outline, view.depth
    shape, girth = outline.shape, marks.girth
    (side, kind), names = effector.split("_"), chain(effector)
    joints, usual = np.stack([marks.points[name] for name in names]), _RADII[kind]
    for joint in (1, 2):
        joints[joint] = _centred(depth, joints[joint], joints[joint] - joints[joint - 1], usual[joint], girth)
    colours = blur(view.lab, 0.006 * girth)
    upper, lower = (_edges(colours, outline, joints[n : n + 2], usual[n : n + 2], girth) for n in (0, 1))
    joints[1], joints[2] = (upper[:, -1] + lower[:, 0]).mean(axis=0) / 2, lower[:, -1].mean(axis=0)
    widths = [np.linalg.norm(pair[0] - pair[1]) for pair in (upper[:, -1], lower[:, 0], lower[:, -1])]
    cap = np.clip(sample(depth, joints[None, :1]).item(), 0.8 * usual[0] * girth, (usual[0] + 0.06) * girth)
    radii = np.array([cap, (widths[0] + widths[1]) / 4, widths[2] / 2]).clip(0.05 * girth)
    discs = [stroke(shape, joints[n : n + 1], radii[n]) for n in range(3)]
    end = _hand(view, colours, side) if kind == "wrist" else stroke(shape, joints[2:], 0.15 * girth)
    flesh = [polygon(shape, np.vstack([edges[0], edges[1][::-1]])) for edges in (upper, lower)]
    pieces = [flesh[0] | discs[0] | discs[1], flesh[1] | discs[1] | discs[2], end | discs[2]]
    freedom = np.array([(sample(depth, edges) < 0.03 * girth).mean() for edges in (upper, lower)])
    return Limb(names, joints, radii, [piece & outline for piece in pieces], freedom)


def widths(limb: Limb, n: int, shares: Float[np.ndarray, "station"]) -> Float[np.ndarray, "2 station"]:
    """A long piece's pixels on each side of its bone, clockwise first, at these shares of its length."""
    base, tip = limb.pivots[n : n + 2]
    centres, piece = base + shares[:, None] * (tip - base), limb.pieces[n].astype(np.float32)
    steps = np.arange(0.5, 4 * limb.radii[1])[:, None] * across(tip - base)
    return np.array([sample(piece, centres[:, None] + sign * steps).sum(axis=1) for sign in (1, -1)])


def slack(arm: Limb) -> Float[np.ndarray, "2 station"]:
    """How far the sleeve stands off the upper arm, outwards and inwards, over the arm's own radius."""
    shares = np.linspace(0, 1, STATIONS)
    flesh = np.interp(shares, [0, 0.35, 1], [arm.radii[0], 1.25 * arm.radii[1], 1.1 * arm.radii[1]])
    sides = widths(arm, 0, shares)[:: -1 if arm.names[0].startswith("left") else 1]
    return np.clip(sides / flesh - 1, 0, 1) * (shares > 0)
