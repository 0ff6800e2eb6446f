"""Four ways to a pair: frames of a video, stills of one person, a photo moved there and back, a synthetic person."""

import contextlib
import itertools
from dataclasses import replace
from functools import cache
from pathlib import Path

import jax
import numpy as np

from jaxanim.arrays import AnyArray, singles, take
from jaxanim.data.pairs import Pairs, warped
from jaxanim.data.synthetic import mannequin
from jaxanim.data.true_poses import true_poses
from jaxanim.data.video_pairs import Crop, Shot
from jaxanim.errors import InputError
from jaxanim.formats.video import read_timed
from jaxanim.motion.body import FULL, UPPER
from jaxanim.picture.generator import SIDE
from jaxanim.picture.hand_generator import HandGenerator
from jaxanim.picture.pixels import pack_pixels, rgb
from jaxanim.picture.rig import Pose, Rig, plain_pose
from jaxanim.rig.cut.fill import smooth_fill
from jaxanim.rig.marks import SIDES
from jaxanim.rig.person import Person
from jaxanim.rig.plate import with_plate
from jaxanim.rig.raster import Picture, grow, unit

SHOT_FRAMES = 120
"""Of a video, that are paired with each other."""
_SPANS = (2.4, 5.4)
"""The crop's side in torso lengths: from a close-up to the widest window that `animate` uses."""
_FRAMES_PER_CROP = 5
_plain = jax.jit(plain_pose)
_shipped_hands = cache(HandGenerator.load)


def _posed(rig: Rig, keypoints: np.ndarray, depth: AnyArray) -> Pose:
    return jax.device_get(_plain(rig, singles(keypoints), singles(depth)))


def from_video(seed: int, path: Path, first: int, personal: bool, plate: Picture | None = None) -> list[Pairs]:
    """Frames of one shot, each moved to the poses of others. The camera must be fixed."""
    rng, made = np.random.default_rng(seed), []
    shot = Shot.of(UPPER, itertools.islice(read_timed(path), first, first + SHOT_FRAMES))
    count, pelvis = len(shot.frames), shot.film.points[:, 0, :2]
    for source in [0, count - 1] if personal else np.linspace(0, count - 1, 5).astype(int).tolist():
        with contextlib.suppress(InputError):  # a frame that could not be animated is no source
            person = with_plate(Person.from_photo(shot.frames[source]), plate)
            # The warp moves only the upper body, so a person who has walked off is no target.
            near = np.flatnonzero(np.linalg.norm(pelvis[:-1] - pelvis[source], axis=-1) < 0.25 * person.marks.torso)
            chosen = rng.permutation(near)[: count // 4]
            for frames in np.array_split(chosen, len(chosen) // _FRAMES_PER_CROP + 1):
                crop = Crop.around(person.marks, rng.uniform(*_SPANS))
                if personal or rng.random() < 0.4:  # or as much of it as the video shows
                    crop = Crop.around(person.marks, 3.0, inside=True).widened(1 + 0.7 * rng.random() ** 3)
                rig = crop.rig(person, UPPER)
                poses = true_poses(shot.film, source, person.cutout(UPPER), rig, crop)
                for both in np.column_stack([frames, frames + 1]):
                    real = [crop.picture(shot.frames[frame]) for frame in both]
                    made.append(Pairs.of("video", rig, [take(poses, frame) for frame in both], real, _shipped_hands()))
    return made


def there_and_back(rng: np.random.Generator, person: Person) -> Pairs:
    """A photo moved to a common pose, cut up again and moved back. The real picture then matches pixel for pixel."""
    crop, cutout = Crop.around(person.marks, rng.uniform(3.0, _SPANS[1])), person.cutout(UPPER)
    rig = crop.rig(person, UPPER)
    marks = cutout.marks.moved(cutout.from_photo.inverse.then(crop), (SIDE, SIDE))
    home, away, points = np.asarray(rig.keypoints), np.array(rig.keypoints), dict(marks.points)
    for side, outwards, (root, middle, end) in zip(SIDES, (1, -1), UPPER.limb_joints, strict=True):
        bearing = rng.choice([0.15, 0.3, 0.6, 1.3]) + rng.normal(0, 0.08)
        for base, tip, turn in ((root, middle, bearing), (middle, end, bearing + rng.normal(0, 0.3))):
            size = max(np.linalg.norm(home[tip] - home[base]), 0.4 * marks.torso)
            direction = np.array([outwards * np.sin(turn), np.cos(turn)])
            away[tip] = points[UPPER.joints[tip]] = away[base] + size * direction
        points[f"{side}_hand"] = away[end] + 0.16 * marks.torso * unit(away[end] - away[middle])
    flat = np.zeros(len(home), np.float32)
    given, covered = map(np.asarray, warped(level := rig.replace(depth=flat), None, _posed(level, away, flat)))
    moved = replace(
        marks,
        points=points,
        depth=dict.fromkeys(marks.depth, 0.0),
        fingers={},
        mask=covered,
        hidden=(),
        parsing=None,
        face=None,
    )
    again = Person(np.ascontiguousarray(given[..., :3]), replace(moved, exact=False), np.asarray(rgb(rig.background)))
    rig = Crop(1.0, (0, 0)).rig(again, UPPER).replace(depth=rig.depth)
    return Pairs.of("photo", rig, [_posed(rig, home, rig.depth)], [crop.picture(person.photo)])


def _moved_to(rng: np.random.Generator, source: Person, target: Person) -> Pairs:
    """One still moved to the pose of another of the same person, and laid over that one's background."""
    span = rng.uniform(*_SPANS)
    crop, rig = Crop.around(target.marks, span), Crop.around(source.marks, span).rig(source, UPPER)
    real = crop.picture(target.photo)
    empty = smooth_fill(real, ~grow(crop.picture(target.marks.mask) > 0.3, 2)).round().astype(np.uint8)
    rig = rig.replace(background=pack_pixels(empty, np.zeros(real.shape[:2])))
    pose = crop(target.cutout(UPPER).keypoints())
    return Pairs.of("stills", rig, [_posed(rig, pose, target.marks.depths(UPPER))], [real])


def from_photos(seed: int, paths: list[Path]) -> list[Pairs]:
    """Several photos must be of one person in one outfit. Those with low hands are moved to the others' poses."""
    rng, people, made = np.random.default_rng(seed), [], []
    for path in paths:
        with contextlib.suppress(InputError) if len(paths) > 1 else contextlib.nullcontext():
            found = Person.from_photo(path)
            empty = smooth_fill(found.photo, ~grow(found.marks.mask > 0.5, 0.08 * found.marks.torso))
            people.append(Person(found.photo, found.marks, empty.astype(np.uint8)) if len(paths) > 1 else found)
    people.sort(
        key=lambda person: (
            sum(person.marks.point("neck")[1] - person.marks.points[f"{side}_wrist"][1] for side in SIDES)
            / person.marks.torso
        )
    )
    for person in people:
        for _ in range(3 if len(paths) > 1 else 10):
            with contextlib.suppress(InputError):  # the new pose can put an elbow out of the crop
                made.append(there_and_back(rng, person))
        made += [_moved_to(rng, source, person) for source in people[:3] if source is not person]
    return made


def synthetic(seed: int, moves: int = 4) -> list[Pairs]:
    """A rendered person, marked with a detector's errors and cut up as a photo is, in other poses."""
    rng = np.random.default_rng(seed)
    body = FULL if rng.random() < 0.2 else UPPER
    model, motions = mannequin.Mannequin(rng, body), mannequin.motions(rng, body, moves)
    photo, truth = model.photograph(motions[0, 0], first=True)
    try:
        person = Person(photo, replace(mannequin.as_detected(rng, truth), mask=truth.mask))
    except InputError:
        return []
    crop = Crop.of(256 / len(photo), np.full(2, len(photo) / 512 - 0.5))
    rig, limbs = crop.rig(person, body), np.isin(np.arange(len(body.joints)), body.limb_joints[:, 1:])[:, None]
    rig, made = rig.replace(depth=truth.depths(body)), []
    for frames in motions[1:]:
        real, marks = zip(*map(model.photograph, frames), strict=True)
        poses = crop(np.stack([frame.keypoints(body) for frame in marks]))
        poses += ~limbs * (rig.keypoints - crop(truth.keypoints(body)))
        posed = [_posed(rig, pose, frame.depths(body)) for pose, frame in zip(poses, marks, strict=True)]
        made.append(Pairs.of("synthetic", rig, posed, [*map(crop.picture, real)]))
    return made
