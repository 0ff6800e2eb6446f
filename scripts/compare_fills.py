#!/usr/bin/env python
"""Cuts arm-shaped holes out of real photos' backgrounds and clothes, and scores ways of filling them.

Each hole is a photo's own arm, as the parser finds it, moved onto pixels whose labels say what they are.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import jax
import numpy as np

from jaxanim.data.labelled import labelled_photos
from jaxanim.errors import InputError
from jaxanim.evaluate.lpips import LPIPS
from jaxanim.rig.cut.fill import shift_fill, smooth_fill
from jaxanim.rig.parts import ARMS
from jaxanim.rig.person import Person
from jaxanim.rig.raster import grow
from jaxanim.runtime import console

SIDE = 128
FILLS = {
    "smooth": lambda image, known, hole: smooth_fill(image, known),
    "Telea": lambda image, known, hole: cv2.inpaint(image, np.uint8(~known), 5, cv2.INPAINT_TELEA),
    "shifted copies": lambda image, known, hole: shift_fill(image, known, hole, 4),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a set that labels clothes")
    parser.add_argument("--split", default="test", choices=("test", "validation"))
    parser.add_argument("--photos", type=int, default=40)
    options, lpips, scores = parser.parse_args(), LPIPS.load(), defaultdict(list)
    distance = jax.jit(lambda lpips, *pair: lpips.between(*(lpips.features(crop[None] / 255) for crop in pair))[0])
    for photo in [photo for photo in labelled_photos(options.data) if photo.split == options.split][: options.photos]:
        try:
            person = Person.from_photo(photo.path)
        except InputError:
            continue
        parts, torso, someone = person.parsed.parsing.parts, person.marks.torso, photo.labels() > 0
        arm, trunk = grow(parts == ARMS[0], 3), someone & ~np.isin(parts, ARMS)
        inwards = round(person.marks.point("spine")[0] - person.marks.points["left_elbow"][0])
        for kind, region, shift in (("background", ~grow(someone, 4), round(0.3 * torso)), ("clothes", trunk, inwards)):
            hole = np.roll(arm, shift, axis=1) & region
            if hole.sum() < 0.5 * arm.sum() or not hole.any():
                continue
            top, left = (np.argwhere(hole).mean(axis=0).astype(int) - SIDE // 2).clip(0, np.subtract(hole.shape, SIDE))
            box = np.s_[top : top + SIDE, left : left + SIDE]
            for name, fill in FILLS.items():
                filled = np.where(hole[..., None], fill(person.photo, region & ~hole, hole), person.photo).astype(
                    np.float32
                )
                error = np.abs(filled - person.photo)[hole].mean()
                scores[kind, name].append((error, distance(lpips, filled[box], np.float32(person.photo[box]))))
    rows = ([*key, str(len(found)), *(f"{mean:.3g}" for mean in np.mean(found, 0))] for key, found in scores.items())
    console.table(("hole", "fill", "photos", "error in levels", "LPIPS"), rows)


if __name__ == "__main__":
    main()
