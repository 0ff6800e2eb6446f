"""A rig folder: a photo with its keypoints and mask, as files that users can correct."""

import json
from pathlib import Path

import cv2
import numpy as np

from jaxanim.errors import InputError
from jaxanim.formats.files import read_label, staged
from jaxanim.formats.photo import read_photo, write_png
from jaxanim.rig.marks import LEG_MARKS, MARKED, SIDES, Marks
from jaxanim.rig.raster import Picture

VERSION = 1


def _overlay(photo: Picture, marks: Marks) -> Picture:
    shown = (photo * (0.35 + 0.65 * marks.mask[..., None])).astype(np.uint8)
    size = max(2, round(marks.torso / 50))
    for name, point in marks.points.items():
        x, y = np.round(point).astype(int).tolist()
        cv2.circle(shown, (x, y), size, (255, 60, 60), -1, cv2.LINE_AA)
        cv2.putText(shown, name, (x + 2 * size, y), cv2.FONT_HERSHEY_SIMPLEX, size / 10, (255, 255, 0), 1, cv2.LINE_AA)
    return shown


def save_rig(folder: Path, photo: Picture, marks: Marks, plate: Picture | None = None) -> None:
    label = {
        "format": "rig",
        "version": VERSION,
        "keypoints": {
            name: [*np.round(marks.points[name], 2).tolist(), round(marks.depth[name], 3)] for name in marks.points
        },
        "fingers": {side: np.round(hand, 2).tolist() for side, hand in marks.fingers.items()},
        "hidden": list(marks.hidden),
        "mask_is_exact": marks.exact,
    }
    pictures = {
        "photo": photo,
        "mask": np.uint8(np.round(255 * marks.mask)),
        "overlay": _overlay(photo, marks),
        "background": plate,
    }
    with staged(folder, folder=True) as draft:
        lines = json.dumps(label).replace('], "', '],\n  "').replace('": {"', '": {\n  "').replace('}, "', '},\n "')
        (draft / "keypoints.json").write_text(lines + "\n")
        for name, pixels in pictures.items():
            if pixels is not None:
                write_png(draft / f"{name}.png", np.asarray(pixels))


def load_rig(folder: Path) -> tuple[Picture, Marks, Picture | None]:
    """The photo, its marks, and the empty background if the folder has one."""
    label = read_label(
        folder / "keypoints.json", "rig", VERSION, remedy="`jaxanim rig`, with valid JSON in keypoints.json"
    )
    photo, mask = read_photo(folder / "photo.png"), read_photo(folder / "mask.png")
    plate = read_photo(folder / "background.png") if (folder / "background.png").exists() else None
    if mask.shape != photo.shape or (plate is not None and plate.shape != photo.shape):
        raise InputError(f"The pictures in {folder} differ in size. Save each at the size of photo.png.")
    try:
        names = MARKED + LEG_MARKS * any(name in label["keypoints"] for name in LEG_MARKS)
        rows = np.asarray_chkfinite([label["keypoints"][name] for name in names], float).reshape(len(names), 3)
        hidden = tuple(map(str, label.get("hidden", ())))
        given = label.get("fingers", {})
        fingers = {side: np.asarray_chkfinite(given[side], float).reshape(21, 2) for side in SIDES if side in given}
    except (LookupError, ValueError, TypeError) as error:
        raise InputError(
            f"{folder}/keypoints.json needs [x, y, depth] for each of {', '.join(MARKED)} ({error})."
        ) from error
    points, depth = (
        dict(zip(names, rows[:, :2], strict=True)),
        dict(zip(names, rows[:, 2].tolist(), strict=True)),
    )
    return (
        photo,
        Marks(points, depth, fingers, mask[..., 1] / np.float32(255), label.get("mask_is_exact") is True, hidden),
        plate,
    )
