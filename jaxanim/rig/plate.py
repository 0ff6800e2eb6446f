"""The empty background of a video from a fixed camera, and whether a photo shows that same view."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from jaxanim.errors import InputError
from jaxanim.rig.cut.fill import shift_fill, smooth_fill
from jaxanim.rig.detect.people import detect
from jaxanim.rig.marks import SIDES
from jaxanim.rig.person import Person
from jaxanim.rig.raster import Picture, blur, grow, stroke

_HALO, _HAND = 0.08, 0.4
"""Torso lengths about a person, and about their wrists, that may be tinted by them."""
_LEAST_VIEWS, _FILL_CELL_PX = 2, 4
_SAME_SHAPE, _SAME_VIEW = 0.01, (0.9, 16)
"""Two pictures show one view if this share of their backgrounds lies within so many levels."""


def plate_of(frames: Sequence[Picture]) -> Picture | None:
    """Each pixel's median over the frames in which the person is elsewhere. What they always hide is filled in."""
    views, hidden = [], []
    for frame in (frame for frame in frames if frame.shape == frames[0].shape):
        with suppress(InputError):
            marks = detect(frame)[0]
            hands = [stroke(frame.shape, marks.points[f"{side}_hand"][None], _HAND * marks.torso / 2) for side in SIDES]
            hidden.append(np.any([grow(marks.mask > 0.1, _HALO * marks.torso), *hands], axis=0))
            views.append(frame)
    counts = len(views) - np.sum(hidden, axis=0, dtype=int)
    if not (known := np.asarray(counts >= _LEAST_VIEWS)).any():
        return None
    ranked = np.sort(np.where(np.array(hidden)[..., None], np.uint8(255), views), axis=0)
    median = np.take_along_axis(ranked, (counts // 2)[None, ..., None], axis=0)[0]
    return np.where(
        known[..., None], median, shift_fill(median, known, ~known, _FILL_CELL_PX).round().clip(0, 255)
    ).astype(np.uint8)


def with_plate(person: Person, plate: Picture | None) -> Person:
    """With the plate behind them, if it is of their photo's view and they have none."""
    if plate is None or person.plate is not None:
        return person
    if abs(plate.shape[1] * person.size[1] / (plate.shape[0] * person.size[0]) - 1) > _SAME_SHAPE:
        return person
    plate, free = cv2.resize(plate, person.size), ~grow(person.parsed.mask > 0.1, _HALO * person.marks.torso)
    gaps = blur(person.photo, 1.0) - blur(plate, 1.0)
    if not free.any() or np.quantile(np.abs(gaps[free]).max(axis=1), _SAME_VIEW[0]) > _SAME_VIEW[1]:
        return person
    relit = plate + smooth_fill(blur(gaps * free[..., None], 4) / blur(free, 4).clip(1e-3)[..., None], free)
    return replace(person, marks=person.parsed, plate=relit.round().clip(0, 255).astype(np.uint8))
