"""From a photo and one person's keypoints, to that person's parts, skin and matte."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, cast

import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.rig.marks import SIDES, Marks, Parsing, chain
from jaxanim.rig.parse.decoder import Decoder, Kind
from jaxanim.rig.parse.matte import snapped, soft_edge
from jaxanim.rig.parse.view import SIZE, View
from jaxanim.rig.parts import ARMS, LEGS, Labels, Part, spread
from jaxanim.rig.raster import DOWN, Mask, Picture, distance_to, grow, iou, specks, touching
from jaxanim.rig.transform import Transform

_DETAIL = 1.5
"""The matte is found at up to this many times the view's resolution."""
_PARTS = np.array([0, Part.FACE, Part.HAIR, Part.TRUNK, Part.LEFT_ARM, Part.LEFT_LEG, Part.CARRIED], np.uint8)
"""By `Kind`."""
_ODDS = np.where(np.arange(len(Kind)) == Kind.CARRIED, 1.6, 1).astype(np.float32)
"""A bag that is half missed does more harm than one with a fringe."""
_ON_BONES, _HANDLE, _SPECK = 0.1, 0.4, 0.04
"""Torso lengths: how near the bones a piece of the person must come, and a bag its hand; and the side of a speck."""
_MASK_SLACK = 0.05
"""Torso lengths by which the outline may differ from a rough mask that decides it."""
_BYSTANDER, _APART = 0.3, 0.12
"""Their probability, since a doubtful one is better left out of a fill; and torso lengths from the person."""


class Parser(struct.PyTreeNode):
    decoder: Decoder = struct.field(pytree_node=False)
    params: dict[str, Any]

    @staticmethod
    @cache
    def load(path: Path | str | None = None) -> "Parser":
        checkpoint = open_checkpoint("parser", path)
        return Parser(Decoder(checkpoint.label["config"]["width"]), checkpoint.arrays()["params"])

    @jax.jit
    def probabilities(self, tokens: AnyArray, guides: AnyArray) -> Float[Array, "9 288 192"]:
        """Of each `Kind`, of skin, and of anyone."""
        logits = cast(Array, self.decoder.apply({"params": self.params}, tokens[None], guides[None]))[0].transpose(
            2, 0, 1
        )
        return jax.numpy.concatenate([jax.nn.softmax(logits[: len(Kind)], axis=0), jax.nn.sigmoid(logits[len(Kind) :])])

    def parse(self, photo: Picture, marks: Marks, keep_outline: bool = False) -> Marks:
        """With `keep_outline` the marks' mask decides it, to within what refining moves. An exact mask always does."""
        view, photo_size = View.of(photo, marks), (photo.shape[1], photo.shape[0])
        low, high = view.from_photo.inverse(np.array([(0.0, 0), SIZE])).round().clip(0, photo_size)
        to_fine = Transform.of(min(_DETAIL * view.from_photo.scale, 1), low)
        width, height = np.ceil(to_fine(high)).astype(int).tolist()
        size, seen = (width, height), marks.moved(to_fine, (width, height))
        planes = np.asarray(self.probabilities(view.features(), view.guides))
        *coarse, skin, anyone = (view.to_output.inverse.then(to_fine).resample(plane, size) for plane in planes)
        image = to_fine.resample(photo, size)
        kinds = snapped(image, np.array(coarse) * _ODDS[:, None, None])
        parts = _PARTS[Kind.FACE + np.argmax(kinds[Kind.FACE :], axis=0)]
        found, given = _chosen(kinds[Kind.BACKGROUND] < 0.5, parts, seen), seen.mask > 0.5
        slack = _MASK_SLACK * seen.torso
        outline = found & grow(given, slack) | grow(given, -slack) if keep_outline else found
        matte = marks.mask
        if not marks.exact:
            levels = np.round(255 * soft_edge(image, outline)).astype(np.uint8)
            matte = to_fine.inverse.resample(levels, photo_size) / np.float32(255)
            matte[: int(low[1])] = matte[int(high[1]) :] = matte[:, : int(low[0])] = matte[:, int(high[0]) :] = 0
        apart = _APART * seen.torso
        bystanders = (anyone > _BYSTANDER) & grow((anyone > 0.5) & ~grow(outline, apart), apart)
        agreement = (
            1.0 if marks.exact else iou(found & (parts != Part.CARRIED), given & ~(found & (parts == Part.CARRIED)))
        )
        parsing = Parsing(_sided(parts, seen), skin > 0.5, bystanders, agreement).moved(to_fine.inverse, photo_size)
        return replace(marks, mask=matte, parsing=parsing.within(matte > 0.5))


def _bones(marks: Marks, side: str, end: str) -> list[np.ndarray]:
    """A leg that the detector did not see is taken to hang from its hip."""
    names = [name for name in chain(f"{side}_{end}") if name in marks.points]
    line = np.stack([marks.points[name] for name in names])
    fingers = [marks.fingers[side][:, :2]] if end == "wrist" and side in marks.fingers else []
    return [line if len(line) > 1 else line + np.outer([0, 2 * marks.torso], DOWN), *fingers]


def _chosen(person: Mask, parts: Labels, marks: Marks) -> Mask:
    """Without pieces that lie apart from this person, and without specks or pinholes."""
    lines = [line for side in SIDES for end in ("wrist", "ankle") for line in _bones(marks, side, end)]
    nearness = (
        distance_to(person.shape, [*lines, np.stack([marks.point("pelvis"), marks.points["head"]])]) / marks.torso
    )
    person = touching(person, nearness < np.where(parts == Part.CARRIED, _HANDLE, _ON_BONES))
    area = (_SPECK * marks.torso) ** 2
    return person & ~specks(person, area) | specks(~person, area)


def _sided(parts: Labels, marks: Marks) -> Labels:
    """Each pixel of a limb goes to the side whose bones are nearer, and each speck to the part around it."""
    for (left, right), end in ((ARMS, "wrist"), (LEGS, "ankle")):
        to_left, to_right = (distance_to(parts.shape, _bones(marks, side, end)) for side in SIDES)
        parts = np.where((parts == left) & (to_right < to_left), np.uint8(right), parts)
    stray = np.any([specks(parts == part, (2 * _SPECK * marks.torso) ** 2) for part in list(Part)[1:]], axis=0)
    return spread(parts * ~stray, np.ones_like(stray))
