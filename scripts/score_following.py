#!/usr/bin/env python
"""Has one person follow real videos, and scores their upper arms against the source's, and their planted feet."""

import argparse
from pathlib import Path

import numpy as np
from scipy.ndimage import find_objects, label

from jaxanim import Follow, Person, animate
from jaxanim.control.paths import LONGEST_REACH_SECONDS
from jaxanim.motion.body import CONTROL_HZ, body_called
from jaxanim.runtime import console

APPROACH, ALIKE_DEGREES = round(LONGEST_REACH_SECONDS * CONTROL_HZ), 10
"""The first steps, in which the person leaves the photo's pose, are not scored."""
FIRM, SHORTEST_STAND = 0.99, 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--body", default="upper", choices=("upper", "full"))
    parser.add_argument("--seconds", type=float, default=8)
    options, angles, slides = parser.parse_args(), [], []
    person, body = Person.from_photo(options.photo), body_called(options.body)
    shoulders, elbows, _ = body.limb_joints[:2].T
    for clip in console.track(options.clips, "Following"):
        follow = Follow(clip, end=options.seconds)
        video, theirs = animate(person, follow, still=True, body=body.name), follow.source(body).points[APPROACH:]
        ours = video.poses[APPROACH:][: len(theirs)] / video.torso
        arms = [(points[:, elbows] - points[:, shoulders]) @ [1, 1j] for points in (ours, theirs)]
        angles.append(np.abs(np.angle(arms[0] * arms[1].conj(), deg=True)))
        support = video.cues.acting.placing.support[APPROACH - 1 :][: len(ours)]
        for firm, ankle in zip(support.T > FIRM, body.effector_index[body.grounded], strict=False):
            stands = (ours[stand, ankle] for (stand,) in find_objects(label(firm)[0]))
            slides += [np.linalg.norm(at - np.median(at, axis=0), axis=1) for at in stands if len(at) >= SHORTEST_STAND]
    gaps = np.concatenate(angles)
    print(f"{len(gaps)} frames. Arms: median {np.median(gaps):.1f}°, {np.mean(gaps < ALIKE_DEGREES):.0%} within 10°.")
    if slides:
        off = np.concatenate(slides)
        print(
            f"{len(slides)} stands. Planted feet: {off.mean():.1%} off on average, {np.mean(off < 0.02):.0%} within 2%."
        )


if __name__ == "__main__":
    main()
