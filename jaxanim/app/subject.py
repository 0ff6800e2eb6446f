"""The person on the live page, and the changes that a user makes to them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2

from jaxanim.errors import InputError
from jaxanim.formats.photo import read_photo
from jaxanim.motion.body import Body
from jaxanim.rig.detect.people import detect
from jaxanim.rig.marks import check_body
from jaxanim.rig.person import Person
from jaxanim.rig.raster import Picture, Point
from jaxanim.video.canvas import Canvas


@dataclass(frozen=True)
class Subject:
    person: Person
    people: int = 1
    """How many the photo shows."""
    number: int | None = None
    """Which of them, from 1 on the left. None is the most prominent."""


@dataclass(frozen=True, eq=False)
class Edit:
    apply: Callable[[Subject], Subject]
    joint: str | None = None
    """The one that it corrects. Any other edit replaces the person."""
    mark: float = 0.0
    """When it was asked for, by the tab's clock."""

    def refusal(self, error: InputError) -> str:
        if not self.joint:
            return str(error)
        cause = str(error).partition(". ")[0].rstrip(".")  # the remedy that follows is about the photo
        joint = self.joint.replace("_", " ")
        return f"With the {joint} there, {cause[:1].lower()}{cause[1:]}. The {joint} is back where it was."


def subject_in(photo: Picture, body: Body, number: int | None = None) -> Subject:
    """With no number, the most prominent person; or if they cannot be animated, the first who can."""
    marks, people = detect(photo, number)
    refusals = []
    for tried in (number, *(range(1, people + 1) if number is None and people > 1 else ())):
        try:
            person = Person(photo, marks if tried == number else detect(photo, tried)[0])
            check_body(person.marks, body)
            return Subject(person, people, tried)
        except InputError as error:
            refusals.append(error)
    raise refusals[0]


def uploaded_photo(upload: bytes) -> Picture:
    photo = read_photo(Path("The file"), upload)
    return cv2.resize(photo, Canvas.of((photo.shape[1], photo.shape[0]), None).size, interpolation=cv2.INTER_AREA)


def corrected(subject: Subject, name: str, point: Point) -> Subject:
    person, marks = subject.person, subject.person.marks
    side, _, part = name.partition("_")
    fingers = {
        hand_side: hand
        for hand_side, hand in marks.fingers.items()
        if hand_side != side or part not in ("wrist", "hand")
    }
    hidden = tuple(joint for joint in marks.hidden if joint != name)
    points = marks.points | {name: point.clip(-0.5 * max(person.size), 1.5 * max(person.size))}
    return replace(subject, person=replace(person, marks=replace(marks, points=points, fingers=fingers, hidden=hidden)))
