"""Acclaim files: a skeleton (ASF) and its motion (AMC)."""

import re
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from jaxanim.errors import InputError
from jaxanim.formats.files import read_text
from jaxanim.formats.recording import Recording

AMC_FPS = 120.0
"""AMC carries no frame rate; this is the CMU database's usual one."""
Fields = dict[str, list[str]]


def skeleton_of(path: Path) -> Path:
    """The ASF file beside an AMC file: of the same name, of its subject (14.asf for 14_02.amc), or the only one."""
    found = {file.stem.lower(): file for file in path.parent.iterdir() if file.suffix.lower() == ".asf"}
    stem = Path(path.name.removesuffix(".xz")).stem.lower()
    for name in (stem, stem.partition("_")[0], *(found if len(found) == 1 else ())):
        if name in found:
            return found[name]
    raise InputError(f"{path} has no skeleton. Put its ASF file beside it, as {stem}.asf.")


def read_amc(path: Path) -> Recording:
    """Each joint is named after the bone that starts at it, as in BVH."""
    motion, skeleton = read_text(path), skeleton_of(path)
    text = read_text(skeleton)
    try:
        return _pose(_sections(text), motion)
    except (ValueError, LookupError) as error:
        raise InputError(f"{path} is damaged or does not fit {skeleton} ({error}). Export both again.") from error


def _sections(text: str) -> dict[str, str]:
    _, *parts = re.split(r"^\s*:(\w+)", re.sub(r"#.*", "", text.lower()), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _fields(block: str) -> Fields:
    return {words[0]: words[1:] for words in map(str.split, block.splitlines()) if words}


def _channels(motion: str) -> dict[str, Float[np.ndarray, "time channel"]]:
    rows: dict[str, list[list[str]]] = {}
    for name, *values in filter(None, map(str.split, motion.lower().splitlines())):
        if values and name[0] not in "#:":
            rows.setdefault(name, []).append(values)
    return {name: np.array(values, float) for name, values in rows.items()}


def _pose(sections: dict[str, str], motion: str) -> Recording:
    degrees = _fields(sections.get("units", "")).get("angle", ["deg"])[0].startswith("deg")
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

    channels = _channels(motion)
    offsets = np.zeros((len(channels["root"]), len(names), 3))
    rotations = np.tile(np.eye(3), (len(offsets), len(names), 1, 1))
    for node, name in enumerate(names):
        bone, parent = bones[name], bones[names[max(parents[node], 0)]]
        offsets[:, node] = float(parent["length"][0]) * np.array(parent.get("direction", [0, 0, 0]), float)
        values = dict(zip(bone["dof"], channels[name].T, strict=True)) if "dof" in bone else {}
        offsets[:, node] += np.stack([values.get(f"t{axis}", np.zeros(len(offsets))) for axis in "xyz"], axis=1)
        turns = {dof[1]: column for dof, column in values.items() if dof[0] == "r"}
        if turns:
            *angles, order = bone["axis"]
            rest = Rotation.from_euler(order, [float(angles["xyz".index(axis)]) for axis in order], degrees)
            turn = Rotation.from_euler("".join(turns), np.stack(list(turns.values()), axis=1), degrees)
            rotations[:, node] = (rest * turn * rest.inv()).as_matrix()
    return Recording.from_local(names, parents, offsets, rotations, AMC_FPS)
