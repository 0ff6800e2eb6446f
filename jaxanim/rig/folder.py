"""A rig folder: a photo with its keypoints, parts and mask, as files that users can correct."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from PIL import Image
from pydantic import BeforeValidator, Field

from jaxanim.errors import InputError
from jaxanim.formats.files import read_label, read_text, staged
from jaxanim.formats.photo import read_photo, write_png
from jaxanim.formats.validation import Strict, parsed
from jaxanim.motion.face import POINTS
from jaxanim.rig.marks import LEG_MARKS, MARKED, Marks, Parsing, check_limbs
from jaxanim.rig.parts import PALETTE, Labels, Part, spread
from jaxanim.rig.raster import Picture, grow, magnitude

VERSION = 2
_TINT, _DOTS_PER_TORSO = 0.4, 50
_STRAY_COLOUR, _BRUSH_EDGE_PX = 40, 2
"""A painted pixel further than this from every part's colour is no part's, unless it is in a brush's soft edge."""
Finger = Annotated[list[float], Field(min_length=2, max_length=3)]


class _Keypoints(Strict):
    """keypoints.json."""

    keypoints: dict[str, tuple[float, float, float]]
    fingers: dict[Literal["left", "right"], Annotated[list[Finger], Field(min_length=21, max_length=21)]] = Field(
        default_factory=dict
    )
    hidden: Annotated[
        tuple[Literal["left_elbow", "right_elbow", "left_wrist", "right_wrist"], ...],
        BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
    ] = ()
    face: Annotated[list[tuple[float, float, float]], Field(min_length=POINTS, max_length=POINTS)] | None = None
    mask_is_exact: bool = False
    agreement: float = 1.0


def _overlay(photo: Picture, marks: Marks, parts: Labels) -> Picture:
    shown = cv2.addWeighted(photo, 1 - _TINT, PALETTE[parts], _TINT, 0)
    size = max(2, round(marks.torso / _DOTS_PER_TORSO))
    for name, point in marks.points.items():
        x, y = np.round(point).astype(int).tolist()
        cv2.circle(shown, (x, y), size, (255, 255, 255), -1, cv2.LINE_AA)
        cv2.putText(
            shown, name, (x + 2 * size, y), cv2.FONT_HERSHEY_SIMPLEX, size / 10, (255, 255, 255), 1, cv2.LINE_AA
        )
    return shown


def save_rig(folder: Path, photo: Picture, marks: Marks, plate: Picture | None = None) -> None:
    """`marks` have their parsing."""
    parsing = marks.parsing
    assert parsing
    label = {
        "format": "rig",
        "version": VERSION,
        "keypoints": {
            name: [*np.round(marks.points[name], 2).tolist(), round(marks.depth[name], 3)] for name in marks.points
        },
        "fingers": {
            side: np.round(hand[:, np.isfinite(hand).all(axis=0)], 2).tolist() for side, hand in marks.fingers.items()
        },
        "face": None if marks.face is None else np.round(marks.face, 2).tolist(),
        "hidden": list(marks.hidden),
        "mask_is_exact": marks.exact,
        "agreement": round(parsing.agreement, 3),
    }
    mask, parts = np.round(255 * marks.mask).astype(np.uint8), Image.fromarray(parsing.parts)
    parts.putpalette(PALETTE.tobytes())
    pictures = {
        "photo": photo,
        "mask": mask,
        "parser": np.dstack([mask, np.uint8(255) * parsing.skin, np.uint8(255) * parsing.bystanders]),
        "overlay": _overlay(photo, marks, parsing.parts),
        "background": plate,
    }
    with staged(folder, folder=True) as draft:
        lines = (
            json.dumps(label)
            .replace('], "', '],\n  "')
            .replace('null, "', 'null,\n "')
            .replace('": {"', '": {\n  "')
            .replace('}, "', '},\n "')
        )
        (draft / "keypoints.json").write_text(lines + "\n")
        parts.save(draft / "parts.png")
        for name, pixels in pictures.items():
            if pixels is not None:
                write_png(draft / f"{name}.png", pixels)


def _read_keypoints(path: Path) -> _Keypoints:
    try:
        json.loads(read_text(path)) if path.is_file() else None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: {error.msg}. Look there for a stray or missing comma."
        ) from error
    label = read_label(path, "rig", VERSION, remedy="`jaxanim rig`")
    try:
        return parsed(_Keypoints, {name: label[name] for name in _Keypoints.model_fields if name in label})
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read_parts(path: Path, painted: Picture) -> Labels:
    """By colour, since editors reorder a palette or save without one; or by number, if the colours are not ours."""
    colours, inverse = np.unique(
        np.ravel_multi_index(tuple(painted.transpose(2, 0, 1)), (256,) * 3), return_inverse=True
    )
    gaps = magnitude(np.transpose(np.unravel_index(colours, (256,) * 3))[:, None] - PALETTE.astype(float))
    with Image.open(path) as stored:
        if stored.mode in ("P", "L") and gaps.min(axis=1).any() and np.array(stored).max() < len(Part):
            return np.array(stored)
    parts, stray = gaps.argmin(axis=1).astype(np.uint8)[inverse], (gaps.min(axis=1) > _STRAY_COLOUR)[inverse]
    if len(odd := np.argwhere(grow(stray, -_BRUSH_EDGE_PX))):
        raise InputError(
            f"{path} has a colour of no part at x {odd[0, 1]}, y {odd[0, 0]}. Paint only with its own colours."
        )
    if stray.any():
        parts = spread((parts + 1) * ~stray, np.ones_like(stray)) - 1
    return parts


def _with_parts(marks: Marks, parts: Labels, parser: Picture, agreement: float) -> Marks:
    """`parser` holds the mask as it was saved. Where the mask differs from that it decides, and elsewhere the parts."""
    saved, skin, bystanders = parser.transpose(2, 0, 1) > 127
    repainted = ((parts > 0) != saved) & (np.abs(marks.mask - parser[..., 0] / 255) < 0.5)
    mask = np.where(grow(repainted, 1), parts > 0, marks.mask)
    return replace(marks, mask=mask, parsing=Parsing(parts, skin, bystanders, agreement).within(mask > 0.5))


def load_rig(folder: Path) -> tuple[Picture, Marks, Picture | None]:
    """The photo, its marks, and the empty background if the folder has one. Without parts.png they have no parsing."""
    label, photo = _read_keypoints(folder / "keypoints.json"), read_photo(folder / "photo.png")
    names = MARKED + LEG_MARKS * any(name in label.keypoints for name in LEG_MARKS)
    if missing := [name for name in names if name not in label.keypoints]:
        raise InputError(f"{folder}/keypoints.json needs [x, y, depth] for {', '.join(missing)}.")
    optional = [name for name in ("parts", "parser", "background") if (folder / f"{name}.png").exists()]
    pictures = {name: read_photo(folder / f"{name}.png") for name in ("mask", *optional)}
    if any(picture.shape != photo.shape for picture in pictures.values()):
        raise InputError(f"The pictures in {folder} differ in size. Save each at the size of photo.png.")
    marks = Marks(
        {name: np.array(label.keypoints[name][:2]) for name in names},
        {name: label.keypoints[name][2] for name in names},
        {side: np.array([[*row, np.nan][:3] for row in rows]) for side, rows in label.fingers.items()},
        pictures["mask"][..., 1] / np.float32(255),
        label.mask_is_exact,
        label.hidden,
        face=None if label.face is None else np.array(label.face),
    )
    check_limbs(marks, folder / "keypoints.json")
    if "parts" in pictures:
        parts = _read_parts(folder / "parts.png", pictures["parts"])
        untouched = np.dstack(
            [np.uint8(255) * plane for plane in (parts > 0, parts == Part.FACE, np.zeros_like(parts))]
        )
        marks = _with_parts(marks, parts, pictures.get("parser", untouched), label.agreement)
    return photo, marks, pictures.get("background")
