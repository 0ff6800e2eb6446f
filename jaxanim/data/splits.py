"""Which split a clip belongs to. Its name alone decides, so adding or removing files moves no other clip."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np

from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.retarget import Clip

SPLITS = ("train", "validation", "test")
ARM_WORK_SECONDS = 5
ARM_WORK_TRAVEL = 0.35
"""Mean distance of the wrists from where they began, seen from the front, in torso lengths."""
_TENTHS = ("train", "train", "test", "validation", *["train"] * 6)
Splits = dict[str, list[Clip]]


def is_arm_work(body: Body, clip: Clip) -> bool:
    """Long enough, and so busy that standing still would track it badly."""
    wrists = clip.points[:, body.effector_index[~body.grounded], :2]
    travel = np.linalg.norm(wrists - wrists[0], axis=-1).mean()
    return bool(len(wrists) >= ARM_WORK_SECONDS * CONTROL_HZ and travel >= ARM_WORK_TRAVEL)


@cache
def _frozen() -> dict[str, str]:
    """The split of each CMU clip that the shipped weights were trained or measured on."""
    stored = json.loads(Path(__file__).with_name("cmu_splits.json").read_text())
    return {name: split for split, names in stored.items() for name in names.split()}


def performance(name: str) -> str:
    """What all views and copies of a clip share. A CMU clip is known by its number, in any folder and format."""
    number = PurePosixPath(name).name.partition(".")[0]
    return number if number in _frozen() else name.partition("@")[0]


def performances(clips: Iterable[Clip]) -> list[str]:
    return sorted({performance(clip.name) for clip in clips})


def _hash(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest())


def split(clips: list[Clip]) -> Splits:
    """About 80/10/10. In a set so small that a split would be empty, it takes a performance from the largest."""
    chosen = {name: _frozen().get(name, _TENTHS[_hash(name) % 10]) for name in sorted(performances(clips), key=_hash)}
    for empty in [name for name in SPLITS if name not in chosen.values()]:
        largest = max(([name for name in chosen if chosen[name] == other] for other in SPLITS), key=len)
        chosen |= {name: empty for name in largest[:1] if len(largest) > 1}
    return {name: [clip for clip in clips if chosen[performance(clip.name)] == name] for name in SPLITS}


def deal(body: Body, clips: list[Clip]) -> Splits:
    """Exactly 80/10/10, arm work first, for a set that never changes.

    It also tells what weights that list no clips were trained on, since version 0.1 dealt every set so.
    """
    views: dict[str, list[Clip]] = {}
    for clip in clips:
        views.setdefault(clip.name.partition("@")[0], []).append(clip)
    busy = {name for name in views if any(is_arm_work(body, clip) for clip in views[name])}
    order = sorted(views, key=lambda name: (name not in busy, _hash(name)))
    dealt = list(zip(np.resize(_TENTHS, len(order)), order, strict=True))
    return {name: [clip for tenth, key in dealt if tenth == name for clip in views[key]] for name in SPLITS}
