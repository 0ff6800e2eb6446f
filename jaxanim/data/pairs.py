"""The generator's training pairs: what the warp drew for a pose, beside a real picture of that pose."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, Bool, Int, UInt8

from jaxanim.errors import InputError
from jaxanim.formats.files import read_label, staged
from jaxanim.picture.draw import layers
from jaxanim.picture.generator import BARED, CHANNELS, LIMBS, SIDE
from jaxanim.picture.hand_generator import HandGenerator
from jaxanim.picture.repair import generator_input
from jaxanim.picture.rig import Pose, Rig, coverage
from jaxanim.rig.raster import Picture

VERSION = 2
KINDS = {"video": 0.06, "stills": 0.02, "photo": 0.34, "synthetic": 0.58}
"""Where pairs come from, and each source's share of a batch.

Real frames never quite line up with the warp, and a generator that sees many of them learns to fade limbs out.
"""
_SPLITS = ("train", "validation")
_SPOTS = 16


@jax.jit
def warped(rig: Rig, hands: HandGenerator | None, pose: Pose) -> tuple[Array, Array]:
    """The generator's input as bytes, and how much of each pixel the person covers."""
    canvas = layers(rig, hands, pose).words
    given = jax.numpy.round(255 * generator_input(rig, pose, canvas)).astype(np.uint8)
    return given, jax.numpy.maximum(*coverage(canvas))


@dataclass(frozen=True)
class Pairs:
    pictures: UInt8[np.ndarray, "pair 256 256 15"]
    """The generator's input, then the real picture."""
    kinds: Int[np.ndarray, "pair"]
    go_on: Bool[np.ndarray, "pair"]
    """Whether the next pair is the next frame."""
    faces: Int[np.ndarray, "pair 2"]
    spots: Int[np.ndarray, "pair spot 2"]
    """The row and column of the head, and of some pixels that the generator may paint."""

    @classmethod
    def of(
        cls, kind: str, rig: Rig, poses: Sequence[Pose], real: Sequence[Picture], hands: HandGenerator | None = None
    ) -> "Pairs":
        """From consecutive frames, all in the rig's window."""
        given = [np.asarray(warped(rig, hands, pose)[0]) for pose in poses]
        heads = [pose.keypoints[rig.body.joints.index("head"), ::-1] for pose in poses]
        faces = np.round(heads).clip(0, SIDE - 1).astype(int)
        moved = [
            np.vstack([np.argwhere(np.maximum(inputs[..., LIMBS], inputs[..., BARED]) > 127), faces[0]])
            for inputs in given
        ]
        spots = np.stack([np.random.default_rng(0).choice(pixels, _SPOTS) for pixels in moved])
        kinds, go_on = np.full(len(given), list(KINDS).index(kind)), np.arange(len(given)) < len(given) - 1
        return cls(np.concatenate([given, real], axis=-1), kinds, go_on, faces, spots)

    @classmethod
    def joined(cls, parts: Sequence["Pairs"]) -> "Pairs":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def split(groups: Sequence[Sequence[Pairs]]) -> tuple[Pairs, Pairs]:
    """For training and validation. A tenth of the groups of each kind is held out, each with all its pairs."""
    found: tuple[list[Pairs], list[Pairs]] = [], []
    seen = np.zeros(len(KINDS), int)
    for group in filter(None, groups):
        seen[group[0].kinds[0]] += 1
        found[int(seen[group[0].kinds[0]] % 10 == 2)].extend(group)
    if not all(found):
        raise InputError("Too few sources gave pairs. Give more photos, or longer videos in which the arms move.")
    return Pairs.joined(found[0]), Pairs.joined(found[1])


def save_pairs(folder: Path, train: Pairs, validation: Pairs) -> None:
    with staged(folder, folder=True) as draft:
        (draft / "pairs.json").write_text(json.dumps({"format": "pairs", "version": VERSION}) + "\n")
        for name, pairs in zip(_SPLITS, (train, validation), strict=True):
            for field, values in vars(pairs).items():
                np.save(draft / f"{name}.{field}.npy", values)


def _widened(pairs: Pairs) -> Pairs:
    """Version 1 has no drawing of hands and face, so that is left blank."""
    stored = pairs.pictures.shape[-1] - 3
    return replace(pairs, pictures=np.insert(pairs.pictures, [stored] * (CHANNELS - stored), 0, axis=-1))


def load_pairs(folder: Path) -> tuple[Pairs, Pairs]:
    label = read_label(folder / "pairs.json", "pairs", VERSION, remedy="`jaxanim pairs`")
    try:
        train, validation = (
            Pairs(*(np.asarray(np.load(folder / f"{name}.{field.name}.npy", mmap_mode="r")) for field in fields(Pairs)))
            for name in _SPLITS
        )
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{folder} has missing or damaged arrays. Make it again.") from error
    return (train, validation) if label["version"] == VERSION else (_widened(train), _widened(validation))
