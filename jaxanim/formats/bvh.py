"""Biovision hierarchy files."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from jaxanim.errors import InputError
from jaxanim.formats.files import open_text
from jaxanim.formats.recording import Recording, check_length, world_positions

_MOTION = re.compile(r"^\s*MOTION\s+Frames\s*:\s*(\d+)\s+Frame\s+Time\s*:\s*(\S+)", re.I | re.M)
_BLOCK_CHARACTERS = 1 << 20
_MOST_POINTS = 15_000_000
"""Frames times joints. A recording with more is thinned, though never below the lowest rate."""
_LOWEST_FPS = 29
_CMU_FOREARM = 1.5
"""CMU's forearm is two bones, the second half as long as the first. Its conversions to BVH leave the second out."""


def read_bvh(path: Path, fps: float | None = None, longest: float = math.inf) -> Recording:
    try:
        with open_text(path) as file:
            header, declared, frame_time, start = _MOTION.split(_block(file), maxsplit=1)
            names, parents, rests, channels = _hierarchy(header)
            fps = 1 / float(frame_time) if fps is None else fps
            check_length(path, max(int(declared), 1), fps, longest)
            stride = max(min(math.ceil(int(declared) * len(names) / _MOST_POINTS), int(fps / _LOWEST_FPS)), 1)
            frames, blocks, adds = 0, [], None
            for values in _rows(start, file, sum(map(len, channels))):
                moves, rotations = _local(channels, values[-frames % stride :: stride])
                if adds is None:  # most exporters' position channels replace the rest offset; others stay near zero
                    adds = np.linalg.norm(moves, axis=-1).sum(1) <= np.linalg.norm(moves - rests, axis=-1).sum(1)
                offsets = (moves + rests * adds[:, None, None]) * _stretches(names, parents, rests)
                blocks.append(world_positions(parents, offsets, rotations))
                frames += len(values)
                check_length(path, frames, fps, longest)
        if frames < int(declared) - 1:  # exporters disagree on whether the count includes the first
            raise ValueError(f"it has {frames} of its {declared} frames")
        check_length(path, frames, fps, longest)
        return Recording(tuple(names), np.concatenate(blocks), fps / stride, tuple(parents))
    except InputError:
        raise
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise InputError(f"{path} is not a whole BVH file ({error}). Export it again.") from error


def _block(file: TextIO) -> str:
    return file.read(_BLOCK_CHARACTERS) + file.readline()


def _rows(start: str, file: TextIO, width: int) -> Iterator[Float[np.ndarray, "time channel"]]:
    """The frames, a block at a time. One may run over several lines."""
    words, text = [], start + _block(file)
    while text:
        words += text.split()
        if whole := len(words) - len(words) % width:
            yield np.array(words[:whole], float).reshape(-1, width)
        words, text = words[whole:], _block(file)
    if words:
        raise ValueError("its last frame is cut short")


def _local(
    channels: list[list[str]], values: Float[np.ndarray, "time channel"]
) -> tuple[Float[np.ndarray, "node time 3"], Float[np.ndarray, "node time 3 3"]]:
    """What the position channels hold, and each joint's rotation in its parent's frame."""
    moves = np.zeros((len(channels), len(values), 3))
    rotations = np.tile(np.eye(3), (*moves.shape[:2], 1, 1))
    columns = np.split(values, np.cumsum([len(kinds) for kinds in channels])[:-1], axis=1)
    for node, (kinds, block) in enumerate(zip(channels, columns, strict=True)):
        turns = [column for column, channel in enumerate(kinds) if channel[1:] == "ROTATION"]
        if turns:
            order = "".join(kinds[column][0] for column in turns)
            rotations[node] = Rotation.from_euler(order, block[:, turns], degrees=True).as_matrix()
        for column, channel in enumerate(kinds):
            if channel[1:] == "POSITION":
                moves[node, :, "XYZ".index(channel[0])] = block[:, column]
    return moves, rotations


def _stretches(
    names: list[str], parents: list[int], rests: Float[np.ndarray, "node 1 3"]
) -> Float[np.ndarray, "node 1 1"]:
    """Restores CMU's forearms. Its conversions are known by their thumbs, which begin at the wrist itself."""
    stretches = np.ones((len(names), 1, 1))
    for name, parent, rest in zip(names, parents, rests, strict=True):
        if name.endswith(("LThumb", "RThumb")) and not rest.any():
            stretches[parent] = _CMU_FOREARM
    return stretches


def _hierarchy(header: str) -> tuple[list[str], list[int], Float[np.ndarray, "node 1 3"], list[list[str]]]:
    """Each node's name, parent, rest offset and channels. An end site is a node named after its parent."""
    names: list[str] = []
    parents: list[int] = []
    rests: list[list[float]] = []
    channels: list[list[str]] = []
    open_nodes = [-1]
    for line in re.sub(r"([{}])", r"\n\1\n", header).splitlines():
        keyword, *words = line.split() or [""]
        match keyword.upper():
            case "ROOT" | "JOINT" | "END":
                names.append(f"{names[open_nodes[-1]]} end" if keyword.upper() == "END" else " ".join(words))
                parents.append(open_nodes[-1])
                rests.append([0.0, 0.0, 0.0])
                channels.append([])
            case "{":
                open_nodes.append(len(names) - 1)
            case "}":
                open_nodes.pop()
            case "OFFSET":
                rests[open_nodes[-1]] = [float(word) for word in words]
            case "CHANNELS":
                channels[open_nodes[-1]] = [word.upper() for word in words[1:]]
    return names, parents, np.reshape(rests, (len(names), 1, 3)), channels
