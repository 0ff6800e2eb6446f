"""The parser's training examples, and batches of patches from them."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from flax import struct
from jaxtyping import Float, Int, UInt8

from jaxanim.arrays import AnyArray, stack
from jaxanim.data.labelled import LabelledPhoto
from jaxanim.data.synthetic import mannequin
from jaxanim.errors import InputError
from jaxanim.formats.files import staged
from jaxanim.formats.photo import read_photo
from jaxanim.motion.body import FULL, UPPER
from jaxanim.rig.detect.people import detect
from jaxanim.rig.marks import Marks
from jaxanim.rig.parse.backbone import COLUMNS, ROWS
from jaxanim.rig.parse.decoder import STRIDE
from jaxanim.rig.parse.view import CELL, OUTPUT_SIZE, View
from jaxanim.rig.raster import Picture
from jaxanim.runtime.cache import cache_folder
from jaxanim.train.parser import targets

SHARES = {"bodies": 0.45, "clothes": 0.51, "synthetic": 0.04}
"""Of a batch."""
_MASK = 3
"""The guides' channel that holds the detector's mask. Those before it are colour, and those after it bones."""
_JITTER_PX, _GAIN, _TINT = 5, 0.2, 0.06
_SPOTS = 64
_ACCOMPANIED = 0.25
"""The share of patches that get a neighbour. Few labelled photos have one, and without, anyone in view is marked."""


class Patches(struct.PyTreeNode):
    tokens: Float[AnyArray, "*patch row column feature"]
    guides: UInt8[AnyArray, "*patch height width guide"]
    target: UInt8[AnyArray, "*patch height/2 width/2 3"]


@dataclass(frozen=True)
class Example:
    source: str
    whole: Patches
    spots: Int[np.ndarray, "spot 2"]
    """Tokens to centre patches on: half on what may be arm or is carried, and half anywhere on the person."""

    @classmethod
    def of(cls, source: str, photo: Picture, marks: Marks, target: targets.Target) -> "Example":
        view, outside = View.of(photo, marks), (int(targets.ANY), targets.MAYBE, targets.MAYBE)
        planes = [view.to_output.relabel(target[..., n].copy(), OUTPUT_SIZE, outside[n]) for n in range(3)]
        person = planes[0] & targets.BACKGROUND == 0
        busy = person & ((planes[0] & targets.ARM > 0) | (planes[0] == targets.CARRIED))
        rng = np.random.default_rng(0)
        spots = [rng.choice(np.argwhere(place | ~place.any()), _SPOTS // 2) for place in (busy, person)]
        return cls(
            source, Patches(_cached_features(view), view.guides, np.dstack(planes)), np.vstack(spots) * STRIDE // CELL
        )

    def patch(self, rng: np.random.Generator, side: int) -> Patches:
        """Of `side` tokens each way; mirrored or not, recoloured, and with the detector's guides a little off."""
        centre = rng.choice(self.spots) + rng.integers(-side // 3, side // 3 + 1, 2)
        top, left = np.clip(centre - side // 2, 0, (ROWS - side, COLUMNS - side))
        mirror = rng.choice([1, -1])

        def cut(plane: AnyArray, cell: int) -> np.ndarray:
            return np.array(plane[top * cell : (top + side) * cell, left * cell : (left + side) * cell][:, ::mirror])

        guides, target = cut(self.whole.guides, CELL), cut(self.whole.target, CELL // STRIDE)
        gain = np.exp(rng.normal(0, _GAIN) + rng.normal(0, _TINT, 3)).astype(np.float32)
        guides[..., :_MASK] = np.minimum(guides[..., :_MASK] * gain, 255)
        for channels in (np.s_[_MASK], np.s_[_MASK + 1 :]):
            rows, columns = (
                (np.arange(len(guides)) + n).clip(0, len(guides) - 1)
                for n in rng.integers(-_JITTER_PX, _JITTER_PX + 1, 2)
            )
            guides[..., channels] = guides[..., channels][rows][:, columns]
        return Patches(cut(self.whole.tokens, 1), guides, target)


def _cached_features(view: View) -> np.ndarray:
    """They take most of a run's time, and 2 MB a photo."""
    path = cache_folder("features") / f"{hashlib.sha256(view.guides[..., :_MASK].tobytes()).hexdigest()}.npy"
    try:
        return np.load(path)
    except (OSError, ValueError, EOFError):
        tokens = view.features()
        with staged(path) as draft:
            np.save(draft, tokens)
        return tokens


def from_photo(photo: LabelledPhoto) -> Example | None:
    """None if nobody is found in it."""
    picture = read_photo(photo.path)
    try:
        marks, _ = detect(picture)
    except InputError:
        return None
    return Example.of("bodies" if photo.labels_bodies else "clothes", picture, marks, targets.target_of(photo, marks))


def synthetic(seed: int) -> Example:
    """In any pose, which photos seldom show."""
    rng = np.random.default_rng(seed)
    body = (UPPER, FULL)[seed % 2]
    photo, truth = mannequin.Mannequin(rng, body).photograph(mannequin.motions(rng, body, 1)[1, 0])
    assert truth.parsing
    allowed = targets.OF_PARTS[truth.parsing.parts]
    marks = replace(mannequin.as_detected(rng, truth), parsing=None)
    return Example.of("synthetic", photo, marks, np.dstack([allowed, *[np.full_like(allowed, targets.MAYBE)] * 2]))


def _before(chosen: Patches, other: Patches) -> Patches:
    """Wherever a token shows nothing of the chosen person, it shows the other patch, whose person is background."""
    side, guides, behind = len(chosen.tokens), np.array(chosen.guides), np.array(other.target)
    guides[..., :_MASK] = other.guides[..., :_MASK]
    behind[..., 0], behind[..., 1] = behind[..., 0] & targets.CARRIED | targets.BACKGROUND, targets.MAYBE
    empty = (chosen.target[..., 0] & targets.BACKGROUND).reshape(side, -1, side, CELL // STRIDE).all(axis=(1, 3))

    def pasted(new: AnyArray, old: AnyArray) -> np.ndarray:
        return np.where(empty.repeat(len(old) // side, 0).repeat(len(old) // side, 1)[..., None], new, old)

    return jax.tree.map(pasted, Patches(other.tokens, guides, behind), chosen)


def batch(rng: np.random.Generator, examples: Sequence[Example], count: int, side: int) -> Patches:
    counts = Counter(example.source for example in examples)
    chances = np.array([SHARES[example.source] / counts[example.source] for example in examples])

    def draw() -> Patches:
        return examples[rng.choice(len(examples), p=chances / chances.sum())].patch(rng, side)

    return stack([_before(draw(), draw()) if rng.random() < _ACCOMPANIED else draw() for _ in range(count)])
