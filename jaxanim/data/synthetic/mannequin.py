"""Synthetic people of any build, skin and clothes, who can be photographed in any pose."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.arrays import singles
from jaxanim.data.synthetic import patterns
from jaxanim.data.synthetic.shading import Material, Shading, Vector
from jaxanim.motion import variety
from jaxanim.motion.body import FULL, Body
from jaxanim.motion.kinematics import keypoints_of_motion
from jaxanim.rig.marks import SIDES, Marks, Parsing
from jaxanim.rig.parts import ARMS, LEGS, Part
from jaxanim.rig.raster import Picture, across, blur, unit
from jaxanim.rig.transform import Transform

SIDE = 384
_SKIN_MOTTLE = 0.1
_FINGERS = [
    (0.13, 0.14, 0.55, 0.4),
    (0.5, 0.15, 0.1, 0.42),
    (0.52, 0.05, 0.0, 0.46),
    (0.5, -0.06, -0.1, 0.43),
    (0.46, -0.16, -0.22, 0.33),
]
"""From the thumb on, in hand lengths: the root along and across the hand, the slant, and the length."""


@cache
def _pool() -> Float[np.ndarray, "pose dof"]:
    return variety.poses(np.random.default_rng(0), FULL)


def motions(rng: np.random.Generator, body: Body, moves: int) -> Float[np.ndarray, "move 2 dof"]:
    """A pose for the photo, often with hanging arms, and then two consecutive frames of each move."""
    poses, limbs, legs = rng.choice(_pool(), moves + 1), FULL.limbs.any(0), FULL.limbs[FULL.grounded].any(0)
    rest = rng.normal(0, 0.08, FULL.dof) * limbs + 0.14 * np.array(
        [hinge.endswith(("raise", "elbow_bend")) for hinge in FULL.hinge_names]
    )
    poses[0] = np.where((rng.random(len(FULL.limbs)) < 0.75) @ FULL.limbs | legs, rest, 0.6 * poses[0])
    poses[:, ~limbs] = poses[0, ~limbs] + 0.4 * (poses[:, ~limbs] - poses[0, ~limbs])
    poses[:, legs] = poses[:, legs] if body.grounded.any() else poses[0, legs]
    steps = rng.normal(0, 0.05, poses.shape) * (limbs & (~legs | body.grounded.any()))
    return singles(np.stack([poses, poses + steps], axis=1))


def _sampled(tile: Picture, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return tile[(rows * len(tile)).astype(int) % len(tile), (columns * len(tile)).astype(int) % len(tile)]


class Mannequin:
    def __init__(self, rng: np.random.Generator, body: Body) -> None:
        span = rng.uniform(4.8, 6.8) if body.grounded.any() else rng.uniform(2.7, 5.2)
        pelvis = span / 2 + rng.normal(0, 0.12, 2) + [0, 0.2 if body.grounded.any() else 0.8]
        self.to_pixels = Transform.of(SIDE / span, -pelvis)
        self.scales = np.exp(
            0.7
            * FULL.of_bones("variation")
            * rng.normal(size=len(FULL.bones))[np.minimum(FULL.mirror_bones, np.arange(len(FULL.bones)))]
        )
        self.bulk, self.waist = rng.uniform(0.8, 1.35), rng.uniform(0.85, 1.2)
        self.sleeve = rng.choice([0, rng.uniform(0.35, 0.7), rng.uniform(1, 1.5), 1.97], p=[0.12, 0.35, 0.13, 0.4])
        self.loose, self.trouser = rng.uniform(0.005, 0.05), rng.choice([0.6, 2.0, 2.0])
        self.hem, self.opening, self.collar = rng.uniform(-0.2, 0.2), rng.choice([0, 0, 0.1]), rng.uniform(0.1, 0.24)
        self.top, self.under, self.bottom = (patterns.cloth(rng) for _ in range(3))
        self.sleeves = self.top if rng.random() < 0.9 else self.under
        mottle = patterns.noise(rng, patterns.TILE, 9, 9) + patterns.noise(rng, patterns.TILE, 40, 40) / 2
        self.skin = patterns.skin(rng) * (1 + 0.035 * mottle[..., None] * singles([0.7, 1, 1.1]))
        self.hair = (
            patterns.skin(rng)
            * rng.uniform(0.1, 0.7)
            * (1 + 0.25 * patterns.noise(rng, patterns.TILE, 12, 90))[..., None]
        )
        self.hair_size, self.hair_length = rng.uniform(0.16, 0.25), rng.choice([0, 0, 0.35])
        self.hands = rng.uniform([0.55, 0, 0.2], [1, 0.6, 1.2], (2, 3))
        """Each one's width as seen, curl and spread."""
        self.pockets = rng.random(2) < 0.15
        lamp = np.array([rng.normal(0, 0.5), rng.normal(-0.5, 0.3), -1])
        self.light, self.ambient = lamp / np.linalg.norm(lamp), rng.uniform(0.35, 0.8)
        self.background, self.softness = patterns.background(rng, SIDE), rng.uniform(0.5, 1.1)
        self.grain = rng.uniform(0, 0.012) * rng.standard_normal((SIDE, SIDE, 3), np.float32)

    def _trunk(self, shading: Shading, at: dict[str, Vector]) -> None:
        neck, pelvis, head = at["neck"], at["pelvis"], at["head"]
        down, width = unit((pelvis - neck)[:2]), 0.27 * self.bulk**0.6

        def dressed(x: np.ndarray, y: np.ndarray, *_: np.ndarray) -> np.ndarray:
            low, side = ((x - neck[0]) * a + (y - neck[1]) * b for a, b in (down, across(down)))
            regions = [
                np.hypot(side, 0.8 * (low + 0.14)) < 0.6 * self.collar + 0.04,
                low > 1 + self.hem,
                np.abs(side) < self.opening,
            ]
            tiles = [_sampled(tile, low + 4, side + 4) for tile in (self.skin, self.bottom, self.under, self.top)]
            return np.select([region[:, None] for region in regions], tiles[:3], tiles[3])

        waist = width * self.waist
        shading.cone(pelvis + [0, -0.08, 0], at["spine"], (width * 1.1 + self.loose, waist + self.loose), dressed, 0.6)
        shading.cone(at["spine"], (at["chest"] * 0.8 + neck * 0.2), (waist + self.loose, width), dressed, 0.6)
        for side in SIDES:
            shoulder, elbow = at[f"{side}_shoulder"], at[f"{side}_elbow"]
            flank = at["spine"] + (shoulder - neck) * waist * 1.6
            shading.cone(neck + [0, -0.06, 0], shoulder, (0.11, 0.1 * self.bulk), dressed, 0.8)
            shading.cone(neck + (shoulder - neck) * 0.62 + [0, 0.08, 0], flank, (0.15, 0.12), dressed, 0.7)
            if self.sleeve:  # cloth spans the armpit
                armpit = shoulder + (0.2 + 3 * self.loose) * (elbow - shoulder)
                shading.cone(armpit + [0, 0, 0.03], (flank + shoulder) / 2 + [0, 0, 0.03], (0.06, 0.06), dressed, 0.5)

        def fixed(tile: Picture) -> Material:
            return lambda x, y, *_: _sampled(tile, y - head[1] + 4, x - head[0] + 4)

        shading.part = Part.FACE
        shading.cone(neck + [0, -0.05, -0.03], head, (0.085, 0.08), fixed(self.skin))
        shading.cone(head + [0, 0.07, -0.08], head + [0, -0.03, -0.08], (0.125, 0.15), fixed(self.skin))
        for spot in ([-0.06, 0, -0.23], [0.06, 0, -0.23], [0, 0.12, -0.21]):
            shading.cone(head + spot - [0.02, 0, 0], head + spot + [0.02, 0, 0], (0.012, 0.012), fixed(self.hair))
        shading.part = Part.HAIR
        behind = head + [0, self.hair_length - 0.06, 0.1]
        shading.cone(head + [0, -0.08, -0.02], behind, (self.hair_size, self.hair_size * 0.9), fixed(self.hair), 0.8)

    def _limb(self, shading: Shading, joints: list[Vector], radii: np.ndarray, cover: float, tile: Picture) -> None:
        """`cover` is how many bones' lengths the cloth reaches down. Where it is loose, it sags."""
        for n in (0, 1):
            base, bone, covered = joints[n], joints[n + 1] - joints[n], min(cover - n, 1)

            def wrapped(tile: Picture, n: float = n) -> Material:
                return lambda x, y, along, around: _sampled(tile, along + 0.55 * n + 4, around + 4)

            belly = (0.65 * radii[n] + 0.35 * radii[n + 1]) * 1.08
            shading.cone(base, base + 0.35 * bone, (radii[n], belly), wrapped(self.skin))
            shading.cone(base + 0.35 * bone, base + bone, (belly, radii[n + 1]), wrapped(self.skin, n + 0.35))
            if covered > 0:
                sag = 0.8 * self.loose * np.array([0, abs(unit(bone[:2])[0]), 0])
                sizes = (
                    radii[n] + 0.012 + self.loose * n * 0.7,
                    np.interp(covered, [0, 0.35, 1], [radii[n], belly, radii[n + 1]])
                    + 0.012
                    + self.loose * (0.7 - 0.5 * n * covered),
                )
                end = base + bone * max(covered - (0.12 if cover < n + 1 else 0), 0.05)
                shading.cone(base + sag * n * 0.7, end + sag * (1 - 0.6 * n), sizes, wrapped(tile))

    def _hand(self, shading: Shading | None, wrist: Vector, forearm: Vector, number: int) -> Float[np.ndarray, "21 3"]:
        (width, curl, spread), size = self.hands[number], 0.34
        ahead = size * np.append(unit(forearm[:2]), 0)
        aside = size * width * np.append(across(forearm[:2]), 0) * (2 * number - 1)
        points = [wrist]
        for along, sideways, slant, length in _FINGERS:
            points.append(wrist + along * ahead + sideways * aside)
            for bend in (0.5, 1.3, 2):
                points.append(points[-1] + length / 3 * np.cos(curl * bend) * (ahead + spread * slant * aside))
        for first in range(1, 21, 4) if shading else ():
            assert shading

            def skin(x: np.ndarray, y: np.ndarray, *_: np.ndarray) -> np.ndarray:
                return _sampled(self.skin, y - wrist[1] + 4, x - wrist[0] + 4)

            shading.cone(wrist, points[first], (0.042, 0.03), skin, 0.6)
            shading.cone(points[first], points[first + 3], (0.021, 0.015), skin)
        return np.array(points)

    def photograph(self, angles: Float[np.ndarray, "dof"], first: bool = False) -> tuple[Picture, Marks]:
        """The picture and its exact marks. In the `first`, a hand may be in a pocket."""
        points = np.asarray(keypoints_of_motion(FULL, singles(self.scales)[None], angles[None, None]))[0, 0]
        at, fingers = dict(zip(FULL.joints, points.astype(float), strict=True)), dict[str, np.ndarray]()
        shading = Shading(SIDE, self.to_pixels)
        self._trunk(shading, at)
        for number, side in enumerate(SIDES):
            arm = [at[f"{side}_{part}"] for part in ("shoulder", "elbow", "wrist")]
            leg = [at[f"{side}_{part}"] for part in ("hip", "knee", "ankle")]
            shading.part = ARMS[number]
            self._limb(
                shading, arm, self.bulk * np.array([0.095, 0.07, 0.045 / self.bulk**0.5]), self.sleeve, self.sleeves
            )
            hidden = first and self.pockets[number]
            hand = self._hand(None if hidden else shading, arm[2], arm[2] - arm[1], number)
            at[f"{side}_hand"] = hand[9]
            shading.part = LEGS[number]
            self._limb(shading, leg, self.bulk**0.6 * np.array([0.16, 0.105, 0.06]), self.trouser, self.bottom)
            at[f"{side}_foot"] = leg[2] + 0.2 * np.append(unit((leg[2] - leg[1])[:2]), -1)
            shading.cone(
                leg[2], at[f"{side}_foot"], (0.07, 0.085), lambda x, y, u, v: _sampled(self.under, u + 4, v + 4)
            )
            fingers |= {} if hidden else {side: np.pad(self.to_pixels(hand[:, :2]), [(0, 0), (0, 1)])}
        colour, covered = shading.lit(self.light, self.ambient)
        picture = blur(colour + self.background * (1 - covered[..., None]), self.softness) + self.grain
        named = {name: point for name, point in at.items() if "_" in name or name == "head"}
        pixels = {name: self.to_pixels(point[:2]) for name, point in named.items()}
        skin = np.abs(shading.colour - self.skin.mean(axis=(0, 1))).max(axis=-1) < _SKIN_MOTTLE
        parsing = Parsing(shading.parts, skin & (covered > 0), np.zeros_like(skin))
        marks = Marks(
            pixels, {name: float(point[2]) for name, point in named.items()}, fingers, covered, parsing=parsing
        )
        return np.round(255 * picture.clip(0, 1)).astype(np.uint8), marks


def as_detected(rng: np.random.Generator, truth: Marks) -> Marks:
    """With a detector's errors in the keypoints and the mask."""
    rough = cv2.resize(truth.mask, (72, 72), interpolation=cv2.INTER_AREA)
    rough = cv2.resize(rough * singles(rng.normal(1, 0.12, rough.shape)), truth.mask.shape).clip(0, 1)
    points = {name: point + rng.normal(0, 0.015 * truth.torso, 2) for name, point in truth.points.items()}
    return replace(
        truth, points=points, depth={name: z + rng.normal(0, 0.06) for name, z in truth.depth.items()}, mask=rough
    )
