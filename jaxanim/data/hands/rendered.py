"""Renders of a hand's mesh, in any pose, view, light and skin tone."""

import cv2
import jax
import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from jaxanim.arrays import singles
from jaxanim.data.hands.crop import HandCrop, framed, measured_skin
from jaxanim.data.hands.mesh import HandMesh
from jaxanim.motion.hand import SHAPES, hand_points, normalised
from jaxanim.picture.capsules import PALM_PX, SPRITE, SPRITE_PALMS
from jaxanim.rig.cut.fill import smooth_fill
from jaxanim.rig.raster import blur, ramp

_SIDE, _SHADOW_SIDE = 2 * SPRITE, SPRITE
_INDEX_BITS, _DEPTH_STEPS = 20, 1024
_TONES = np.array([(0.96, 0.8, 0.72), (0.86, 0.66, 0.55), (0.72, 0.51, 0.38), (0.5, 0.33, 0.24), (0.27, 0.18, 0.14)])
"""From pale to dark."""
_BLOOD = np.array([0.88, 1.04, 1.08])
_GAMMA = 2.2
_SHADOW_DEPTHS, _HOLLOW_DEPTH = (0.3, 0.1), 0.14
"""In palm lengths: behind a nearer surface, for full shadow and for none; and below its surroundings, for a crease."""
_BEND_LIMITS = np.radians([-25, 110])


def _pose(rng: np.random.Generator) -> tuple[Float[np.ndarray, "21 3"], Float[np.ndarray, "3"]]:
    """Near a named shape, between two, or with each finger from another; more often seen flat than end on."""
    shapes = np.array(list(SHAPES.values()))
    first, second = shapes[rng.choice([0, 0, 1, *range(len(shapes))], 2)]
    if rng.random() < 0.3:
        first = shapes[rng.integers(len(shapes), size=5), range(5)]
    bends = first + rng.beta(0.4, 1.5) * (second - first)
    bends += rng.normal(0, 0.08, (5, 1, 1)) * [1, 0] + rng.normal(0, 0.06, (5, 3, 2)) * [[1, 0.7], [1, 0], [1, 0]]
    bends[..., 0] = bends[..., 0].clip(*_BEND_LIMITS)
    roll = rng.choice([0, np.pi, rng.uniform(0, 2 * np.pi)]) + rng.normal(0, 0.5)
    turn = Rotation.from_euler("yx", [roll, rng.normal(0.2, 0.45)])
    points = hand_points(turn.as_matrix(), bends) + rng.normal(0, 0.008, (21, 3))
    return singles(points), singles((Rotation.from_rotvec(rng.normal(0, 0.25, 3)) * turn).apply([0, -1, 0]))


def _cells(places: Float[np.ndarray, "sample 3"], side: int) -> Int[np.ndarray, "sample"]:
    x, y = (((places[:, n] / SPRITE_PALMS + 0.5) * side).astype(np.int32).clip(0, side - 1) for n in (0, 1))
    return y * side + x


def _nearest(places: Float[np.ndarray, "sample 3"], side: int) -> Int[np.ndarray, "side side"]:
    """Which sample each pixel shows, or -1."""
    ranks = np.full(side * side, np.iinfo(np.int64).max)
    keys = ((places[:, 2] + SPRITE_PALMS) * _DEPTH_STEPS).astype(np.int64) << _INDEX_BITS | np.arange(len(places))
    np.minimum.at(ranks, _cells(places, side), keys)
    return np.where(ranks < np.iinfo(np.int64).max, ranks & (2**_INDEX_BITS - 1), -1).reshape(side, side)


def _lit(
    rng: np.random.Generator, places: np.ndarray, shown: np.ndarray, normals: np.ndarray, albedo: np.ndarray
) -> np.ndarray:
    """By the sky, and by one lamp that casts shadows."""
    covered, here = shown >= 0, places[shown]
    lamp = singles(normalised(rng.normal([0, -0.3, -1], [0.7, 0.7, 0.25])))
    to_lamp = singles(Rotation.align_vectors([0, 0, -1], lamp)[0].as_matrix().T)
    from_lamp, ours = places[::3] @ to_lamp, here.reshape(-1, 3) @ to_lamp
    blocker = _nearest(from_lamp, _SHADOW_SIDE).ravel()[_cells(ours, _SHADOW_SIDE)]
    sunlit = ramp((ours[:, 2] - from_lamp[blocker, 2]) * (blocker >= 0), *_SHADOW_DEPTHS).reshape(shown.shape)
    hollow = np.zeros(shown.shape)
    for sigma in (2.5, 8):
        around = blur(here[..., 2] * covered, sigma) / blur(covered, sigma).clip(1e-3)
        hollow += ramp(here[..., 2] - around, 0, _HOLLOW_DEPTH)
    direct = ramp(normals @ lamp, -0.2, 1) * blur(np.where(covered, sunlit, 1), rng.uniform(1.5, 5))
    sky = (0.7 - 0.3 * normals[..., 2]) * np.exp(-rng.uniform(0.7, 1.2) * blur(hollow * covered, 1.2))
    light = (share := rng.uniform(0.25, 0.7)) * direct + (1 - share) * sky
    light /= np.median(light[covered])
    sheen = rng.uniform(0.01, 0.08) * direct * (normals @ normalised(lamp - [0, 0, 1])).clip(0) ** 14
    return (albedo**_GAMMA * light[..., None] ** _BLOOD + sheen[..., None] * albedo.mean() ** 0.5) ** (1 / _GAMMA)


def render(mesh: HandMesh, rng: np.random.Generator) -> HandCrop | None:
    _, points, forearm, seen = jax.device_get(framed(*_pose(rng)))
    vertices, normals = mesh.posed(points, forearm, rng.uniform(0.9, 1.05))
    places = mesh.samples @ vertices
    shown = _nearest(places, _SIDE)
    normals = normalised(blur((mesh.samples[shown.ravel()] @ normals).reshape(_SIDE, _SIDE, 3), 0.6))
    normals *= np.where(normals[..., 2:] > 0.5, -1, 1)  # the forearm is hollow
    # Dark textures take dark tones, for their palms are paler.
    textures = sorted(mesh.colours, key=lambda colours: -colours[::64].mean())
    darkness = rng.random()
    colours = textures[min(int(darkness * len(textures)), len(textures) - 1)]
    tone = np.array([np.interp(darkness, np.linspace(0, 1, len(_TONES)), channel) for channel in _TONES.T])
    tone *= np.exp(rng.normal(-0.08, 0.1) + rng.normal(0, 0.025, 3))
    albedo = tone * (colours[shown] / np.median(colours[::64], axis=0)) ** rng.uniform(0.6, 1.1)
    covered = cv2.medianBlur((shown >= 0).view(np.uint8), 3) > 0
    picture = singles(255 * _lit(rng, places, shown, normals, albedo).clip(0, 1))
    picture, opacity = (
        cv2.resize(plane, (SPRITE, SPRITE), interpolation=cv2.INTER_AREA).round().astype(np.uint8)
        for plane in (
            np.where(shown[..., None] >= 0, picture, smooth_fill(picture, shown >= 0)),
            singles(255 * covered),
        )
    )
    skin = measured_skin(picture, seen, 1 / PALM_PX)
    return HandCrop(picture, opacity, points, forearm, skin) if skin else None
