"""A skinned mesh from a glTF 2.0 file, in its bind pose."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from jaxanim.errors import InputError

_TYPES = {5121: "u1", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_GLB_HEADER, _CHUNK_HEADER = 12, 8


@dataclass(frozen=True)
class Mesh:
    positions: Float[np.ndarray, "vertex 3"]
    normals: Float[np.ndarray, "vertex 3"]
    uv: Float[np.ndarray, "vertex 2"]
    triangles: Int[np.ndarray, "triangle 3"]
    weights: Float[np.ndarray, "vertex joint"]
    joints: dict[str, Float[np.ndarray, "3"]]
    """In the order of the weights."""


def _unpacked(path: Path) -> tuple[dict, bytes]:
    content = path.read_bytes()
    if path.suffix == ".gltf":
        tree = json.loads(content)
        return tree, base64.b64decode(tree["buffers"][0]["uri"].split(";base64,")[1])
    start = _GLB_HEADER + _CHUNK_HEADER
    end = start + int.from_bytes(content[_GLB_HEADER : _GLB_HEADER + 4], "little")
    return json.loads(content[start:end]), content[end + _CHUNK_HEADER :]


def _mesh(tree: dict, buffer: bytes) -> Mesh:
    def rows(number: int) -> np.ndarray:
        accessor = tree["accessors"][number]
        view, kind = tree["bufferViews"][accessor["bufferView"]], np.dtype(_TYPES[accessor["componentType"]])
        width, start = _WIDTHS[accessor["type"]], view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        strides = view.get("byteStride", width * kind.itemsize), kind.itemsize
        return np.ndarray((accessor["count"], width), kind, buffer, start, strides)

    primitive, skin = tree["meshes"][0]["primitives"][0], tree["skins"][0]
    found = {name: rows(number) for name, number in primitive["attributes"].items()}
    weights = np.zeros((len(found["POSITION"]), len(skin["joints"])), np.float32)
    np.add.at(weights, (np.arange(len(weights))[:, None], found["JOINTS_0"]), found["WEIGHTS_0"])
    places = np.linalg.inv(rows(skin["inverseBindMatrices"]).reshape(-1, 4, 4))[:, 3, :3]
    joints = {tree["nodes"][node]["name"]: place for node, place in zip(skin["joints"], places, strict=True)}
    triangles = rows(primitive["indices"]).reshape(-1, 3).astype(int)
    return Mesh(found["POSITION"], found["NORMAL"], found["TEXCOORD_0"], triangles, weights, joints)


def read_mesh(path: Path) -> Mesh:
    """The first primitive of a .glb file, or of a .gltf file that holds its own buffer."""
    try:
        return _mesh(*_unpacked(path))
    except (KeyError, IndexError, ValueError, TypeError) as error:
        raise InputError(f"{path} is not a glTF file with a skinned, textured mesh inside it.") from error
