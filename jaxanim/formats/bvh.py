"""Biovision hierarchy files."""

import re
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from jaxanim.errors import InputError
from jaxanim.formats.files import read_text
from jaxanim.formats.recording import Recording

_MOTION = re.compile(r"^\s*MOTION\s+Frames\s*:\s*(\d+)\s+Frame\s+Time\s*:\s*(\S+)", re.I | re.M)


def read_bvh(path: Path) -> Recording:
    text = read_text(path)
    try:
        header, frames, frame_time, numbers = _MOTION.split(text, maxsplit=1)
        names, parents, rests, channels = _hierarchy(header)
        values = np.array(numbers.split(), float).reshape(int(frames), sum(map(len, channels)))
        offsets = np.tile(np.array(rests), (len(values), 1, 1))
        moves = np.zeros_like(offsets)
        rotations = np.tile(np.eye(3), (len(values), len(names), 1, 1))
        columns = np.split(values, np.cumsum([len(kinds) for kinds in channels])[:-1], axis=1)
        for node, (kinds, block) in enumerate(zip(channels, columns, strict=True)):
            turns = [column for column, channel in enumerate(kinds) if channel[1:] == "ROTATION"]
            if turns:
                order = "".join(kinds[column][0] for column in turns)
                rotations[:, node] = Rotation.from_euler(order, block[:, turns], degrees=True).as_matrix()
            for column, channel in enumerate(kinds):
                if channel[1:] == "POSITION":
                    moves[:, node, "XYZ".index(channel[0])] = block[:, column]
        # Most exporters' position channels replace the rest offset. Those that add to it stay near zero.
        adds = np.linalg.norm(moves, axis=-1).sum(0) <= np.linalg.norm(moves - offsets, axis=-1).sum(0)
        offsets = moves + offsets * adds[:, None]
        return Recording.from_local(names, parents, offsets, rotations, 1 / float(frame_time))
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise InputError(f"{path} is not a whole BVH file ({error}). Export it again.") from error


def _hierarchy(header: str) -> tuple[list[str], list[int], list[list[float]], list[list[str]]]:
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
    return names, parents, rests, channels
