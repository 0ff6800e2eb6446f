"""From a photo or a video's frames to marks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxanim.errors import InputError
from jaxanim.motion.body import other_side
from jaxanim.motion.face import Face
from jaxanim.motion.hand import KNUCKLE
from jaxanim.rig.detect import blazepose, face, hands
from jaxanim.rig.detect.blazepose import Landmarks, Region
from jaxanim.rig.detect.face import find_face
from jaxanim.rig.detect.hands import FoundHand, find_hand
from jaxanim.rig.marks import LEG_MARKS, MARKED, SIDES, Marks
from jaxanim.rig.raster import Picture

_VIEWS = [(1.0, (0.5, 0.5)), (0.7, (0.5, 0.5)), *((2.0, (x, y)) for x in (0.5, 0.25, 0.75) for y in (0.35, 0.65))]
"""Zooms and places to search, until someone is found: the detector misses faces that are very small or large."""
_VISIBLE, _SURELY_VISIBLE, _MAYBE_VISIBLE = 0.5, 0.8, 0.3
_EAR_TORSOS = 0.14
_SAME_PLACE = 0.3
"""Of two noses, in shoulder widths."""
_MOST_LOOKS, _SETTLED = 4, 0.15
_SEARCH_EVERY, _OUTRANKS = 4, 1.35
"""In a video: frames between searches for someone else, and how many times as large they must be."""


def _size(region: Region) -> float:
    return float(np.linalg.norm(region[1] - region[0]))


def _look_closely(photo: Picture, region: Region) -> Landmarks | None:
    first = blazepose.find_landmarks(photo, region)
    return first and (blazepose.find_landmarks(photo, first.region) or first)


def _people(photo: Picture, views: Sequence[tuple[float, tuple[float, float]]] = _VIEWS) -> list[Landmarks]:
    """Most prominent first."""
    people: list[Landmarks] = []
    for view in views:
        for region in blazepose.find_people(photo, *view):
            found = _look_closely(photo, region)
            sure = found and (
                view == _VIEWS[0] or min(found.visibility[f"{side}_elbow"] for side in SIDES) > _SURELY_VISIBLE
            )
            if found and sure and not any(_same(found, other) for other in people):
                people.append(found)
        if people:
            break
    return people


def _same(one: Landmarks, other: Landmarks) -> bool:
    shoulders = np.linalg.norm(other.points["left_shoulder"] - other.points["right_shoulder"])
    return bool(np.linalg.norm(one.points["nose"] - other.points["nose"]) < _SAME_PLACE * shoulders)


def _marks(photo: Picture, found: Landmarks) -> Marks:
    size, ankles = np.array(photo.shape[1::-1]), [f"{side}_ankle" for side in SIDES]
    legs = all(
        found.visibility[ankle] > _MAYBE_VISIBLE
        and (found.points[ankle] >= 0).all()
        and (found.points[ankle] < size).all()
        for ankle in ankles
    )
    arms = [f"{side}_{part}" for side in SIDES for part in ("elbow", "wrist")]

    def completed(values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        values = values | {f"{side}_hand": (values[f"{side}_pinky"] + values[f"{side}_index"]) / 2 for side in SIDES}
        values["head"] = (values["left_ear"] + values["right_ear"]) / 2
        return {name: values[name] for name in MARKED + LEG_MARKS * legs}

    points, world = completed(found.points), completed(found.world)
    spine = sum(world[f"{side}_shoulder"] - world[f"{side}_hip"] for side in SIDES) / 2
    depth = {name: float(point[2] / np.linalg.norm(spine)) for name, point in world.items()}
    hidden = tuple(name for name in arms if found.visibility[name] < _VISIBLE)
    return Marks(points, depth, {}, found.mask, hidden=hidden)


def _hand(photo: Picture, marks: Marks, side: str) -> FoundHand | None:
    wrist, knuckles = (marks.points[f"{side}_{part}"] for part in ("wrist", "hand"))
    return None if f"{side}_wrist" in marks.hidden else find_hand(photo, wrist, knuckles, marks.torso)


def _face(photo: Picture, found: Landmarks, torso: float) -> Face | None:
    return find_face(photo, found.points["nose"], found.points["left_ear"], found.points["right_ear"], torso)


def _in_detail(photo: Picture, found: Landmarks) -> Marks:
    marks = _marks(photo, found)
    for side in SIDES:
        if hand := _hand(photo, marks, side):
            marks.fingers[side], marks.points[f"{side}_hand"] = hand.seen_as(side), hand.points[KNUCKLE, :2]
    return replace(marks, face=_face(photo, found, marks.torso))


def detect(photo: Picture, person: int | None = None) -> tuple[Marks, int]:
    """The most prominent person, or the one numbered from the left starting at 1; and how many were found."""
    people = _people(photo)
    if not people:
        raise InputError(
            "No person was found in the photo. Use one that shows someone's face, and them down to the hips."
        )
    if person is not None:
        if not 1 <= person <= len(people):
            raise InputError(
                f"There is no person {person}: the photo shows {len(people)}. Count from 1, from the left."
            )
        return _in_detail(photo, sorted(people, key=lambda found: found.points["nose"][0])[person - 1]), len(people)
    return _in_detail(photo, people[0]), len(people)


def with_face(photo: Picture, marks: Marks) -> Marks:
    """For marks that were stored without one."""
    head, aside = marks.points["head"], np.array([_EAR_TORSOS * marks.torso, 0])
    return replace(marks, face=find_face(photo, head, head + aside, head - aside, marks.torso))


class Follower:
    """Finds the most prominent person in each frame. Hands and the face are first looked for where they last were."""

    def __init__(self) -> None:
        self.found: Landmarks | None = None
        self.face: Face | None = None
        self.hands: dict[str, FoundHand] = {}
        self.frames, self.switched = 0, False
        """Whether the last frame's person has just outranked the one before."""

    def _hand(self, frame: Picture, marks: Marks, side: str) -> FoundHand | None:
        own, other = marks.points[f"{side}_wrist"], marks.points[other_side(f"{side}_wrist")]

        def fits(hand: FoundHand | None) -> bool:
            return hand is not None and hands.is_at(hand, own, marks.torso) and hands.may_be(hand, side, own, other)

        if side in self.hands and fits(hand := hands.look_again(frame, self.hands[side])):
            return hand
        return found if fits(found := _hand(frame, marks, side)) else None

    def _again(self, frame: Picture) -> Landmarks | None:
        """After a cut the first look is at the wrong place or size, so it looks until that settles."""
        found = self.found
        for _ in range(_MOST_LOOKS):
            before, found = found, found and blazepose.find_landmarks(frame, found.region)
            if not (found and before) or np.abs(found.region - before.region).max() < _SETTLED * _size(before.region):
                break
        return found

    def _rival(self, frame: Picture, found: Landmarks) -> Landmarks | None:
        """Someone else who is far more prominent."""
        regions = (region for region in blazepose.find_people(frame) if _size(region) > _OUTRANKS * _size(found.region))
        others = filter(None, (_look_closely(frame, region) for region in regions))
        return next((other for other in others if _size(other.region) > _OUTRANKS * _size(found.region)), None)

    def __call__(self, frame: Picture) -> Marks | None:
        again, self.frames = self._again(frame), self.frames + 1
        rival = again and self.frames % _SEARCH_EVERY == 0 and self._rival(frame, again)
        self.switched, again = bool(rival), None if rival else again
        self.found = rival or again or next(iter(_people(frame, _VIEWS[:2])), None)
        if not self.found:
            return None
        marks = _marks(frame, self.found)
        self.hands = {side: hand for side in SIDES if (hand := self._hand(frame, marks, side))}
        self.face = face.look_again(frame, self.face) if again and self.face is not None else None
        self.face = _face(frame, self.found, marks.torso) if self.face is None else self.face
        return replace(marks, fingers={side: hand.seen_as(side) for side, hand in self.hands.items()}, face=self.face)
