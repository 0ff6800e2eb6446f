"""From folders of photos, videos and rigged meshes to hand crops."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from jaxanim.data.hands.crop import HandCrop
from jaxanim.data.hands.mesh import load_mesh
from jaxanim.data.hands.real import hands_in, matted
from jaxanim.data.hands.rendered import render
from jaxanim.formats.files import files_in
from jaxanim.formats.photo import PHOTOS
from jaxanim.formats.video import VIDEOS
from jaxanim.runtime import console
from jaxanim.runtime.workers import results_of

MESHES = (".gltf", ".glb")
_EVERY, _RENDERS_AT_A_TIME = 3, 50
_loaded = lru_cache(maxsize=1)(load_mesh)


def _found(path: Path, every: int) -> list[HandCrop]:
    return list(hands_in(path, every))


def _real(path: Path) -> list[HandCrop]:
    return list(filter(None, map(matted, hands_in(path, _EVERY))))


def _rendered(path: Path, textures: tuple[Path, ...], seeds: range) -> list[HandCrop]:
    return list(filter(None, (render(_loaded(path, textures), np.random.default_rng(seed)) for seed in seeds)))


def _made(jobs: Sequence[Callable[[], list[HandCrop]]], doing: str) -> list[list[HandCrop]]:
    groups = []
    for result in results_of(jobs, doing):
        if isinstance(result, str):
            console.say(f"Skipped: {result}")
        elif result:
            groups.append(result)
    return groups


def found_hands(paths: Sequence[Path], every: int) -> list[HandCrop]:
    """In photos, and in one frame of each video in `every`."""
    jobs = [partial(_found, path, every) for _, path in files_in(paths, PHOTOS + VIDEOS)]
    return [crop for group in _made(jobs, "Finding hands") for crop in group]


def hand_crops(paths: Sequence[Path], renders: int) -> tuple[list[list[HandCrop]], list[list[HandCrop]]]:
    """Real ones, by file; and rendered ones, in groups. Pictures beside a mesh are its textures."""
    meshes = [path for _, path in files_in(paths, MESHES)]
    pictures = [path for _, path in files_in(paths, PHOTOS + VIDEOS)]
    textures = {mesh: tuple(path for path in pictures if path.parent == mesh.parent) for mesh in meshes}
    real = [partial(_real, path) for path in pictures if not any(path in own for own in textures.values())]
    rendered = [
        partial(_rendered, mesh, textures[mesh], seeds[first : first + _RENDERS_AT_A_TIME])
        for number, mesh in enumerate(meshes)
        for seeds in [range(number, renders, len(meshes))]
        for first in range(0, len(seeds), _RENDERS_AT_A_TIME)
    ]
    return _made(real, "Finding hands"), _made(rendered, "Rendering hands")
