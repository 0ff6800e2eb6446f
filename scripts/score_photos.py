#!/usr/bin/env python
"""Animates real photos, and scores what users ask of them: coming to rest, hand shapes, pointing and labels."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxanim import Gesture, Hand, Person, Point, Reach, animate
from jaxanim.data.labelled import labelled_photos
from jaxanim.errors import InputError
from jaxanim.evaluate.tasks import AT_REST, HELD_FRAMES, TARGET_SPREADS
from jaxanim.motion.body import CONTROL_HZ, UPPER, body_called
from jaxanim.motion.hand import INDEX_TIP, KNUCKLE, SHAPES, WRIST, hand_points, palm_length
from jaxanim.rig.detect.hands import find_hand
from jaxanim.rig.detect.people import detect
from jaxanim.rig.marks import SIDES
from jaxanim.runtime import console

SIZE, DARK = 512, 0.5
"""Of the videos; and the skin's brightness, from 0 to 1, below which it is counted as dark."""
TARGETS = 25
"""For each photo."""
Scores = Iterator[tuple[str, float]]


def rest(rng: np.random.Generator, person: Person, body: str) -> Scores:
    for number in range(TARGETS):
        places = person.marks.point("chest") + person.marks.torso * rng.choice(TARGET_SPREADS) * rng.uniform(
            -1, 1, (2, 2)
        )
        targets = {SIDES[side]: tuple(places[side]) for side in ((0,), (1,), (0, 1))[number % 3]}
        video = animate(person, Reach(**targets), seconds=HELD_FRAMES / CONTROL_HZ, still=True, body=body)
        held = video.poses[3 * CONTROL_HZ :] / video.torso
        moved = np.linalg.norm(held - held[0], axis=-1).max()
        yield from (("at rest", moved < AT_REST), ("moves by under 5%", moved < 0.05))


def _spans(points: np.ndarray) -> np.ndarray:
    tips = points[4::4]
    return np.linalg.norm([*(tips - points[WRIST]), *np.diff(tips, axis=0)], axis=1) / palm_length(points)


def shapes(rng: np.random.Generator, person: Person, body: str) -> Scores:
    """MediaPipe's points are read as the nearest shape, by the fingertips' distances from the wrist and each other."""
    known = {name: _spans(hand_points(np.eye(3), bends)) for name, bends in SHAPES.items()}
    for name in SHAPES:
        side = rng.integers(2)
        raised = Reach(**{SIDES[side]: (0.8 - 1.6 * side, -1.0)}, units="body")
        video = animate(person, [Hand(**{SIDES[side]: name}), raised], seconds=3, fps=1, size=SIZE, body=body)
        scale = video.size[0] / person.size[0]
        wrist, knuckle = scale * video.hands[-1, side, [WRIST, KNUCKLE], :2]
        found = find_hand(video.frames[-1], wrist, knuckle, scale * video.torso)
        read = found and min(known, key=lambda shape: np.abs(known[shape] - _spans(found.points)).sum())
        skin = "dark" if person.cutout(UPPER).hands[side].tone.mean() < DARK else "light"
        yield from ((f"shape read: {group}", read == name) for group in ("all", name, f"{skin} skin"))


def pointing(rng: np.random.Generator, person: Person, body: str) -> Scores:
    for side in SIDES * 5:
        offset = rng.uniform(0.4, 1.1) * np.exp(2j * np.pi * rng.random()) * person.marks.torso
        place = person.marks.points[f"{side}_shoulder"] + [offset.real, offset.imag]
        video = animate(person, Point(tuple(place)), seconds=2.5, body=body)
        error = np.linalg.norm(video.hands[-1, :, INDEX_TIP, :2] - place, axis=-1).min() / video.torso
        yield from (("fingertip's error", error), ("fingertip within 3%", error < 0.03))


def labels(rng: np.random.Generator, person: Person, body: str) -> Scores:
    gesture = Gesture(str(rng.choice(["wave", "point", "shrug", "circles"])))
    video = animate(person, gesture, seconds=3, fps=2, size=SIZE, body=body)
    torso = video.torso * video.size[0] / person.size[0]
    for keypoints, frame in zip(video.labels.keypoints[1:, 0], video.frames[1:], strict=True):
        try:
            found = detect(frame, None)[0].points
        except InputError:
            found = dict.fromkeys(UPPER.effectors, np.inf)
        for name in UPPER.effectors:
            *place, shown = keypoints[video.joints.index(name)]
            if shown:
                yield "detected wrist from its label", np.linalg.norm(found[name] - place) / torso


def main() -> None:
    measures = {measure.__name__: measure for measure in (rest, shapes, pointing, labels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="labelled photos, for their splits")
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--split", default="test", choices=("test", "validation"))
    parser.add_argument("--body", nargs="+", default=["upper"], choices=("upper", "full"))
    parser.add_argument("--photos", type=int, default=20, help="the last so many that are not refused")
    options, rng, scores, done = parser.parse_args(), np.random.default_rng(0), defaultdict(list), 0
    for photo in [photo for photo in labelled_photos(options.data) if photo.split == options.split][::-1]:
        try:
            person = Person.from_photo(photo.path)
            for body in options.body:
                person.cutout(body_called(body))
        except InputError:
            continue
        for body in options.body:
            for measure in options.measures:
                for name, value in measures[measure](rng, person, body):
                    scores[body, name].append(float(value))
        if (done := done + 1) == options.photos:
            break
    rows = (
        [*key, str(len(found)), f"{np.mean(found):.1%}", f"{np.median(found):.1%}"] for key, found in scores.items()
    )
    console.table(("body", "measure", "trials", "mean", "median"), sorted(rows))


if __name__ == "__main__":
    main()
