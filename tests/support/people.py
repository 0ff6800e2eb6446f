"""Variations on a person, and their pictures in given poses."""

from dataclasses import replace

import numpy as np

from jaxanim.data.pairs import warped
from jaxanim.data.video_pairs import Crop
from jaxanim.picture.rig import plain_pose, with_rest
from jaxanim.rig.transform import Transform

MAGENTA = np.uint8([255, 0, 255])


def is_magenta(pixels):
    return pixels[..., [0, 2]].astype(int).min(axis=-1) - pixels[..., 1] > 150


def painted(person, place, part):
    """With that place magenta, and labelled as that part."""
    parsing = replace(person.marks.parsing, parts=np.where(place, np.uint8(part), person.marks.parsing.parts))
    marks = replace(person.marks, mask=np.maximum(person.marks.mask, place), parsing=parsing)
    return replace(person, photo=np.where(place[..., None], MAGENTA, person.photo), marks=marks)


def cropped(person, corner, size):
    crop = Transform(1, corner)
    return replace(person, photo=crop.resample(person.photo, size), marks=person.marks.moved(crop, size), plate=None)


def posed(person, body, moves):
    """With these joints moved by so many torso lengths: the frame, what the person covers, and joints' pixels."""
    rig = Crop.around(person.marks, 7 if body.grounded.any() else 4).rig(person, body)
    pose = np.array(rig.keypoints)
    rig = with_rest(rig, np.array(warped(rig, None, plain_pose(rig, pose, rig.depth))[0][..., :3]))
    pose[body.index(*moves)] += rig.torso * np.array(list(moves.values()))
    given, covered = map(np.asarray, warped(rig, None, plain_pose(rig, pose, rig.depth)))

    def at(*names, offset=(0, 0)):
        x, y = np.round(pose[body.index(*names)].mean(axis=0) + rig.torso * np.array(offset)).astype(int)
        return given[y, x, :3].astype(int)

    return given[..., :3], covered > 0.5, at
