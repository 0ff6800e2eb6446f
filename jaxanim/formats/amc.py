"""Acclaim files: a skeleton (ASF) and its motion (AMC)."""

import math
import re
from array import array
from collections import defaultdict
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from jaxanim.errors import InputError
from jaxanim.formats.files import open_text, read_text
from jaxanim.formats.recording import Recording, check_length, world_positions

AMC_FPS = 120.0
"""AMC carries no frame rate; this is the CMU database's usual one."""
_TWISTS = {"lwrist": "ltwist", "rwrist": "rtwist"}
"""In CMU's and HDM05's skeletons these bones are the forearm's last third. The wrist is at their far end."""
_BLOCK_FRAMES = 8192
Fields = dict[str, list[str]]
Channels = dict[str, Float[np.ndarray, "time channel"]]


def skeleton_of(path: Path) -> Path:
    """The ASF file beside an AMC file: the only one, or that whose name begins it, as 14.asf does 14_02.amc."""
    found = {file.stem.lower(): file for file in path.parent.glob("[!.]*") if file.suffix.lower() == ".asf"}
    stem = Path(path.name.removesuffix(".xz")).stem.lower()
    if fitting := [name for name in found if len(found) == 1 or f"{stem}_".startswith(f"{name}_")]:
        return found[max(fitting, key=len)]
    raise InputError(f"{path} has no skeleton. Put its ASF file beside it, as {stem}.asf.")


def read_amc(path: Path, fps: float | None = None, longest: float = math.inf) -> Recording:
    """Each joint is named after the bone that starts at it, as in BVH."""
    fps = AMC_FPS if fps is None else fps
    try:
        channels, keywords = _motion(path, fps, longest)
        return _pose(_sections(read_text(skeleton_of(path))), channels, keywords, fps)
    except InputError:
        raise
    except (ValueError, LookupError) as error:
        raise InputError(
            f"{path} is damaged or does not fit {skeleton_of(path)} ({error}). Export both again."
        ) from error


def _sections(text: str) -> dict[str, str]:
    _, *parts = re.split(r"^\s*:(\w+)", re.sub(r"#.*", "", text.lower()), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _fields(block: str) -> Fields:
    return {words[0]: words[1:] for words in map(str.split, block.splitlines()) if words}


def _motion(path: Path, fps: float, longest: float) -> tuple[Channels, set[str]]:
    """Each bone's values, and the keywords, such as `:radians`."""
    values: dict[str, array] = defaultdict(lambda: array("f"))
    frames, keywords = 0, set()
    with open_text(path) as file:
        for name, *numbers in filter(None, (line.lower().split() for line in file)):
            if name[0] == ":":
                keywords.add(name)
            elif numbers and name[0] != "#":
                values[name].extend(map(float, numbers))
                if name == "root":
                    check_length(path, frames := frames + 1, fps, longest)
    return {name: np.asarray(row).reshape(frames, -1) for name, row in values.items()}, keywords


def _pose(sections: dict[str, str], channels: Channels, keywords: set[str], fps: float) -> Recording:
    rest_degrees = _fields(sections.get("units", "")).get("angle", ["deg"])[0].startswith("deg")
    degrees = ":degrees" in keywords or (rest_degrees and ":radians" not in keywords)
    root = _fields(sections["root"])
    bones: dict[str, Fields] = {
        "root": {"dof": root["order"], "axis": root["orientation"] + root["axis"], "length": ["0"]}
    }
    for block in re.findall(r"\bbegin\b(.*?)\bend\b", sections["bonedata"], re.S):
        bones[_fields(block)["name"][0]] = _fields(block)
    children = _fields(sections["hierarchy"])
    names, parents = ["root"], [-1]
    for node, name in enumerate(names):  # grows as it goes, parents first
        unseen = [child for child in children.get(name, []) if child not in names]
        names += unseen
        parents += [node] * len(unseen)

    def positions(frames: slice) -> Float[np.ndarray, "time node 3"]:
        offsets = np.zeros((len(names), len(channels["root"][frames]), 3))
        rotations = np.tile(np.eye(3), (*offsets.shape[:2], 1, 1))
        for node, name in enumerate(names):
            bone, parent = bones[name], bones[names[max(parents[node], 0)]]
            offsets[node] = float(parent["length"][0]) * np.array(parent.get("direction", [0, 0, 0]), float)
            values = dict(zip(bone["dof"], channels[name][frames].T, strict=True)) if "dof" in bone else {}
            for column, axis in enumerate("xyz"):
                offsets[node, :, column] += values.get(f"t{axis}", 0)
            if turns := {dof[1]: column for dof, column in values.items() if dof[0] == "r"}:
                *angles, order = bone["axis"]
                rest = Rotation.from_euler(order, [float(angles["xyz".index(axis)]) for axis in order], rest_degrees)
                turn = Rotation.from_euler("".join(turns), np.stack(list(turns.values()), axis=1), degrees)
                rotations[node] = rest.as_matrix() @ turn.as_matrix() @ rest.as_matrix().T
        return world_positions(parents, offsets, rotations)

    blocks = [
        positions(slice(first, first + _BLOCK_FRAMES)) for first in range(0, len(channels["root"]), _BLOCK_FRAMES)
    ]
    labels = [_TWISTS.get(name, name) if "lhand" in names else name for name in names]
    return Recording(tuple(labels), np.concatenate(blocks), fps, tuple(parents))
