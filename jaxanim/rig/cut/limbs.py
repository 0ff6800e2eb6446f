"""Measuring a limb: where its joints sit within it, and how wide it is, also where it is hidden."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import gaussian_filter1d, median_filter

from jaxanim.rig.cut.working import TORSO_PX, Working
from jaxanim.rig.marks import SIDES, chain
from jaxanim.rig.parts import ARMS, LEGS, Part
from jaxanim.rig.raster import Mask, Points, across, along, distance_to, grow, sample, stroke

SHARES = np.linspace(0, 1, 33)
"""The stations along a bone at which its width is known."""
_USUAL = {"wrist": (0.1, 0.08, 0.05), "ankle": (0.17, 0.11, 0.07)}
"""A typical limb's radius at its three joints, in torso lengths."""
_LEANEST, _LEANEST_HIDDEN, _LEANEST_TWIN = 0.75, 1.05, 0.95
"""No limb is narrower than these shares: of the typical one; and, where the trunk may hide it, of that and its twin."""
_OFFSETS = np.arange(-0.36 * TORSO_PX, 0.36 * TORSO_PX)
"""Where an edge is looked for, in pixels from the bone."""
_BEYOND_PX = 3
_JOINED = {"wrist": 0.3, "ankle": 0.35}
"""The share of the first bone along which a limb is one with the trunk."""
_LARGEST_SHIFT, _SHIFT_PRIOR = 0.12 * TORSO_PX, 1.5
"""Of a joint towards the limb's middle; and how many stations' worth of evidence holds it where it was detected."""
_BUMP_STATIONS, _SMOOTH_STATIONS = 7, 1.5
_FLARE = 0.9
"""How fast a limb may widen away from a joint, whose corners would be lumps in other poses."""
_ON_THE_PERSON, _BONE, _HANGING = 0.7, 0.45 * TORSO_PX, 0.05
"""The least share of a bone that lies on the person; the length of one that is placed anew; and its bias downwards."""
_BEARINGS = np.array([(np.cos(turn), np.sin(turn)) for turn in np.linspace(0, 2 * np.pi, 48)])
_FURTHER = {1: (0, 1, 1.3), 2: (0, 0.3)}
"""Where the rest of the limb then lies, in lengths of that bone."""
_HAND_REACH = 0.5 * TORSO_PX
Profile = Float[np.ndarray, "2 station"]
"""Pixels from the bone to each edge, clockwise first."""


@dataclass(frozen=True)
class Limb:
    part: Part
    names: tuple[str, ...]
    pivots: Float[np.ndarray, "4 2"]
    """Shoulder, elbow, wrist and knuckle, or their likes in a leg, centred in the limb."""
    pieces: list[Mask]
    """What the photo shows of the upper arm, the forearm and the hand."""
    profiles: Float[np.ndarray, "2 2 station"]
    """Of the first two."""
    free: Bool[np.ndarray, "2 station"]
    """Where each of them has background on both sides."""
    misplaced: bool
    """Whether a joint was given off the person."""

    @property
    def is_leg(self) -> bool:
        return self.part in LEGS

    @property
    def radii(self) -> Float[np.ndarray, "3"]:
        """Pixels, at the first three pivots."""
        upper, lower = self.profiles.mean(axis=1)
        return np.array([upper[0], (upper[-1] + lower[0]) / 2, lower[-1]])

    @property
    def lengths(self) -> Float[np.ndarray, "2"]:
        return np.linalg.norm(np.diff(self.pivots[:3], axis=0), axis=1)


def _pieces(mask: Mask, joints: Points) -> list[Mask]:
    """Each pixel goes with its nearest bone. A hand or a foot is all that lies beyond its joint."""
    shape = mask.shape
    end = np.stack([joints[2], joints[2] + 2 * (joints[3] - joints[2])])
    gaps = [distance_to(shape, [line]) for line in (joints[:2], joints[1:3], end)]
    beyond = (along(shape, joints[2], joints[2] - joints[1]) > 0) & (gaps[1] <= gaps[0] + 1)
    nearest = np.where(beyond, 2, np.argmin(gaps, axis=0))
    return [mask & (nearest == 0), mask & (nearest == 1), mask & (nearest == 2) & (gaps[2] < _HAND_REACH)]


def _edges(work: Working, flesh: Mask, bone: Points, sides: Mask) -> tuple[Profile, np.ndarray, np.ndarray]:
    """Where the flesh ends on each side, or NaN; whether `sides` lies beyond; and whether nothing does."""
    centres = bone[0] + SHARES[:, None] * (bone[1] - bone[0])
    probes = (centres[:, None] + _OFFSETS[:, None] * across(bone[1] - bone[0])).astype(np.float32)
    inside, beside, empty = (
        cv2.remap(mask.view(np.uint8), probes[..., 0], probes[..., 1], cv2.INTER_NEAREST) > 0
        for mask in (flesh, sides, ~work.outline & work.in_frame)
    )
    places, stations = np.arange(len(_OFFSETS)), np.arange(len(SHARES))
    seeds = np.where(inside, np.abs(_OFFSETS), np.inf).argmin(axis=1)[:, None]
    first = np.where(~inside & (places < seeds), places, 0).max(axis=1)
    last = np.where(~inside & (places > seeds), places, places[-1]).min(axis=1)
    found = inside.any(axis=1) & (np.abs(_OFFSETS[seeds[:, 0]]) < _LARGEST_SHIFT)
    beyond = np.stack([last + _BEYOND_PX, first - _BEYOND_PX]).clip(0, places[-1])
    edges = np.where(found, [_OFFSETS[last] - 0.5, -_OFFSETS[first] - 0.5], np.nan)
    return edges, beside[stations, beyond] & found, empty[stations, beyond] & found


def _onto_the_person(work: Working, part: Part, joints: Points) -> Points:
    """A joint that lies on the background is wrong. Its bone is turned to where it covers the most of this limb."""
    joints, person = joints.copy(), (grow(work.outline, _BEYOND_PX) | ~work.in_frame).astype(np.float32)
    for n in (1, 2):
        bone = joints[n - 1] + SHARES[:, None] * (joints[n] - joints[n - 1])
        if sample(person, bone[None]).mean() < _ON_THE_PERSON:
            unexplained = work.shows(part) & ~stroke(person.shape, joints[:n], _LARGEST_SHIFT)
            lines = joints[n - 1] + _BONE * SHARES[:, None] * _BEARINGS[:, None]
            fits = sample(unexplained + person / 2, lines).mean(axis=1) + _HANGING * _BEARINGS[:, 1]
            joints[n:] = lines[fits.argmax(), -1] + np.outer(_FURTHER[n], _BONE * _BEARINGS[fits.argmax()])
    return joints


def _measure(work: Working, part: Part, joints: Points) -> tuple[list[Mask], list[tuple]]:
    """An edge is the limb's own if the background or the body lies beyond it. Hair, a strap or a limb may cover it."""
    pieces = _pieces(work.shows(part) & work.in_frame, joints)
    sides = work.in_frame & (work.shows(0, *LEGS) if part in LEGS else work.shows(0, Part.TRUNK, *LEGS))
    sides &= ~work.shows(part)
    # Neighbours share their joint, or a bend would look like a notch in each.
    shared = work.shows(part) & work.in_frame & stroke(sides.shape, joints[1:2], _LARGEST_SHIFT)
    found = [_edges(work, pieces[n] | shared, joints[n : n + 2], sides) for n in (0, 1)]
    found[0][1][:, _JOINED["ankle" if part in LEGS else "wrist"] > SHARES] = False
    return pieces, found


def _centred(joints: Points, found: list[tuple]) -> Points:
    """Detected joints often lie off the limb's middle, which a line through its measured stations gives."""
    shifts = np.zeros((2, 2, 2))
    for n, (edges, true, _) in enumerate(found):
        both = true.all(axis=0)
        mixes, middles = np.column_stack([1 - SHARES, SHARES])[both], (edges[0] - edges[1])[both] / 2
        evenly = np.array([[1, -1], [-1, 1]]) + np.eye(2) / 2  # a slant needs more evidence than a shift
        ends = np.linalg.solve(mixes.T @ mixes + _SHIFT_PRIOR * evenly, mixes.T @ middles)
        shifts[n] = np.outer(ends.clip(-_LARGEST_SHIFT, _LARGEST_SHIFT), across(joints[n + 1] - joints[n]))
    return joints + np.stack([shifts[0, 0], (shifts[0, 1] + shifts[1, 0]) / 2, shifts[1, 1], np.zeros(2)])


def _profiles(found: list[tuple], usual: Float[np.ndarray, "2 station"]) -> Float[np.ndarray, "2 2 station"]:
    """Along the whole limb, a hidden edge goes on from those that are seen, in proportion to a typical limb's."""
    edges, true = (np.concatenate([bone[n] for bone in found], axis=1) for n in (0, 1))
    ratios, stations = edges / usual.ravel(), np.arange(usual.size)
    true = true & (ratios > 0)
    fallback = np.median(ratios[true]) if true.any() else 1.0
    sides = [
        np.interp(stations, stations[seen], median_filter(ratio[seen], _BUMP_STATIONS, mode="mirror"))
        if seen.sum() > _BUMP_STATIONS
        else np.full(usual.size, fallback)
        for ratio, seen in zip(ratios, true, strict=True)
    ]
    return (np.array(sides) * usual.ravel()).reshape(2, 2, -1).swapaxes(0, 1)


def _tidied(limb: Limb, least: Float[np.ndarray, "2 station"]) -> Limb:
    """At least so wide in all, smooth, and round at the joints."""
    profiles = limb.profiles + np.maximum(least - limb.profiles.mean(axis=1), 0)[:, None]
    profiles = np.maximum(profiles, least[:, None] / 2)
    root, middle, end = replace(limb, profiles=profiles).radii
    for n, (first, last) in enumerate(((root, middle), (middle, end))):
        run = _FLARE * limb.lengths[n] * SHARES
        profiles[n] = np.clip(
            profiles[n], np.maximum(first - run, last - run[::-1]), np.minimum(first + run, last + run[::-1])
        )
    return replace(limb, profiles=gaussian_filter1d(profiles, _SMOOTH_STATIONS, mode="nearest"))


def trace_limbs(work: Working, end: str) -> list[Limb]:
    """The left and the right one that end in a `wrist`, or in an `ankle`."""
    usual = TORSO_PX * np.array([np.interp(SHARES + n, range(3), _USUAL[end]) for n in (0, 1)])
    limbs = []
    for side, part in zip(SIDES, ARMS if end == "wrist" else LEGS, strict=True):
        names = chain(f"{side}_{end}")
        joints = np.stack([work.marks.points[name] for name in names])
        placed = _onto_the_person(work, part, joints)
        centred = _centred(placed, _measure(work, part, placed)[1])
        centred[0] = centred[0] if end == "wrist" else joints[0]  # a hip is not in the middle of a thigh
        pieces, found = _measure(work, part, centred)
        free = np.array([empty.all(axis=0) for _, _, empty in found])
        limbs.append(Limb(part, names, centred, pieces, _profiles(found, usual), free, bool((placed != joints).any())))
    twins = [_LEANEST_TWIN * twin.profiles.mean(axis=1).clip(max=usual / _LEANEST) for twin in limbs[::-1]]
    floors = [np.maximum(twin, usual * (_LEANEST if work.marks.exact else _LEANEST_HIDDEN)) for twin in twins]
    return [
        _tidied(limb, np.where(limb.free, _LEANEST * usual, floor)) for limb, floor in zip(limbs, floors, strict=True)
    ]
