"""Folders of photos whose pixels people have labelled: `NAME.jpg`, `NAME.png`, and the classes in `classes.txt`."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from jaxanim.errors import InputError
from jaxanim.formats.files import read_text
from jaxanim.rig.parts import Labels
from jaxanim.rig.raster import Mask

ARM_CLASSES = ("upper arm", "forearm and hand")
"""Of a set that labels the parts of bodies, as PASCAL-Part does."""
HAIR_CLASSES, BAG_CLASSES = ("hair", "hat"), ("bag", "purse", "wallet")
"""Of one that labels clothes, as Clothing Co-Parsing does."""
_SPLITS = ("train", "validation", "train", "train", "test", "train", "train", "train", "train", "test")
"""Dealt in the order of the files' names."""
_SMALLEST_HEAD_PX = 30


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path
    classes: tuple[str, ...]
    split: str

    @property
    def name(self) -> str:
        return f"{self.path.parent.name}/{self.path.stem}"

    @property
    def labels_bodies(self) -> bool:
        """Then everyone in it is labelled. Otherwise the clothes of one person are."""
        return ARM_CLASSES[0] in self.classes

    def labels(self) -> Labels:
        try:
            with Image.open(self.path.with_suffix(".png")) as image:
                labels, size = np.array(image), Image.open(self.path).size
        except OSError as error:
            raise InputError(f"{self.path} has no readable .png of labels beside it. Add one.") from error
        if labels.shape != size[::-1] or labels.max() >= len(self.classes):
            raise InputError(f"The labels of {self.path} must have its size, and number the lines of classes.txt.")
        return labels

    def where(self, labels: Labels, *names: str) -> Mask:
        return np.isin(labels, [number for number, name in enumerate(self.classes) if name in names])

    def shows_one_person(self) -> bool:
        heads = self.where(self.labels(), "head").view(np.uint8)
        return int((cv2.connectedComponentsWithStats(heads)[2][1:, cv2.CC_STAT_AREA] > _SMALLEST_HEAD_PX).sum()) <= 1


def labelled_photos(folder: Path) -> list[LabelledPhoto]:
    """Of every set in or below `folder`. A fifth of each is for testing, and a tenth for validation."""
    photos = []
    for listing in sorted(folder.rglob("classes.txt")):
        classes = tuple(line.strip() for line in read_text(listing).splitlines())
        if ARM_CLASSES[0] not in classes and not {"skin", "hair"} <= set(classes):
            raise InputError(f"{listing} must name the classes of PASCAL-Part's people or of Clothing Co-Parsing.")
        paths = sorted(listing.parent.glob("[!.]*.jpg"))
        photos += [LabelledPhoto(path, classes, _SPLITS[n % len(_SPLITS)]) for n, path in enumerate(paths)]
    if not photos:
        raise InputError(f"{folder} holds no labelled photos. Each set needs classes.txt, and a .png for each .jpg.")
    return photos
