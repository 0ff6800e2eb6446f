"""A rigged glTF hand, as a dense cloud of points that can take any hand's pose."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy import sparse

from jaxanim.errors import InputError
from jaxanim.formats.gltf import Mesh, read_mesh
from jaxanim.formats.photo import read_photo
from jaxanim.motion.hand import WRIST, bones_of, facing, normalised, palm_length, turn_of
from jaxanim.rig.raster import ramp

_SKELETONS = {
    "metacarpals": [[f"finger{finger}joint{joint}" for joint in (1, 2, 3)] for finger in (5, 4, 3, 2, 1)],
    "Wrist_R": [
        [f"Thumb_{bone}_R" for bone in ("Metacarpal", "Proximal", "Distal")],
        *(
            [f"{finger}_{bone}_R" for bone in ("Proximal", "Intermediate", "Distal")]
            for finger in ("Index", "Middle", "Ring", "Little")
        ),
    ],
}
"""The fingers' joints by the wrist's name: in LibHand, and in Godot XR Tools."""
_SAMPLES = 220_000
_FOREARM, _LEAST_FOREARM, _WRIST_BLEND = 0.5, 0.2, (0.12, -0.15)
"""In palm lengths: the forearm that is wanted, and the least that is stretched to that; and where the wrist bends."""
_TIP_RADIUS = 0.075
_PALM = [WRIST, 1, 5, 9, 13, 17]


@dataclass(frozen=True)
class HandMesh:
    """A right hand, unturned, in palm lengths."""

    points: Float[np.ndarray, "21 3"]
    vertices: Float[np.ndarray, "vertex 3"]
    normals: Float[np.ndarray, "vertex 3"]
    weights: Float[np.ndarray, "vertex 17"]
    """For the fingers' bones, the palm and the forearm."""
    samples: sparse.csr_array
    """From values at the vertices to values all over the surface."""
    colours: list[Float[np.ndarray, "sample 3"]]
    """For each texture."""

    def posed(
        self, points: Float[np.ndarray, "21 3"], forearm: np.ndarray, girth: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Its vertices and their normals, with its joints at these points."""
        joints, rest = (hand[1:].reshape(5, 4, 3) for hand in (points, self.points))
        stretch = np.divide(*(np.linalg.norm(np.diff(each, axis=1), axis=-1) for each in (joints, rest)))
        sizes = np.stack([np.full((5, 3), girth), stretch, np.full((5, 3), girth)], axis=-1)[..., None, :]
        fingers, turn = (bones_of(points)[0] * sizes @ bones_of(self.points)[0].mT).reshape(-1, 3, 3), turn_of(points)
        turns = np.concatenate([fingers, [turn, facing(forearm, turn[:, 0])]])
        roots = np.vstack([joints[:, :3].reshape(-1, 3), points[[WRIST, WRIST]]])
        roots[:-2] -= np.einsum("bij,bj->bi", fingers, rest[:, :3].reshape(-1, 3))
        linear = (self.weights @ turns.reshape(-1, 9)).reshape(-1, 3, 3)
        vertices, normals = (np.einsum("vij,vj->vi", linear, each) for each in (self.vertices, self.normals))
        # The palm gives way to the knuckles, each of which pulls what is near it.
        nearness = (((self.vertices[:, None] - self.points[_PALM]) ** 2).sum(axis=-1) + 0.05) ** -2
        pulls = points[_PALM] - points[WRIST] - self.points[_PALM] @ turn.T
        vertices += self.weights @ roots + self.weights[:, -2:-1] * (nearness @ pulls) / nearness.sum(1, keepdims=True)
        return vertices.astype(np.float32), normalised(normals).astype(np.float32)


def _landmarks(mesh: Mesh, wrist: str) -> tuple[Float[np.ndarray, "21 3"], Float[np.ndarray, "vertex 15"]]:
    """And the weights of the fingers' bones. A fingertip lies inside the end of its flesh."""
    fingers, names = _SKELETONS[wrist], list(mesh.joints)
    weights = mesh.weights[:, [names.index(name) for finger in fingers for name in finger]]
    joints = np.array([[mesh.joints[name] for name in finger] for finger in fingers])
    axis = joints[2, 0] - mesh.joints[wrist]
    size, tips = float(np.linalg.norm(axis)), []
    for number, last in enumerate(joints[:, 2]):
        flesh = mesh.positions[weights[:, 3 * number + 2] > 0.9] - last
        reach = np.linalg.norm(flesh, axis=1)
        tips.append(last + normalised(flesh[reach > 0.8 * reach.max()].mean(0)) * (reach.max() - _TIP_RADIUS * size))
    behind = -((mesh.positions - mesh.joints[wrist]) @ axis).min() / size**2
    root = mesh.joints[wrist] + max(_LEAST_FOREARM - behind, 0) * axis
    return np.vstack([root, np.concatenate([joints, np.array(tips)[:, None]], axis=1).reshape(-1, 3)]), weights


def load_mesh(path: Path, textures: tuple[Path, ...]) -> HandMesh:
    mesh = read_mesh(path)
    wrist = next((name for name in _SKELETONS if name in mesh.joints), None)
    if wrist is None or not textures:
        raise InputError(f"{path} needs the skeleton of LibHand or of Godot XR Tools, and a texture beside it.")
    points, weights = _landmarks(mesh, wrist)
    to_hand = turn_of(points) / palm_length(points)
    to_hand[:, 2] *= -np.sign((points[8::4] - points[5::4]).sum(axis=0) @ to_hand[:, 2])  # fingers curl to the palm
    vertices, points = (mesh.positions - points[WRIST]) @ to_hand, (points - points[WRIST]) @ to_hand
    vertices[:, 1] *= np.where(vertices[:, 1] > 0, max(_FOREARM / vertices[:, 1].max(), 1), 1)
    rest, arm = 1 - weights.sum(axis=1), ramp(-vertices[:, 1], *_WRIST_BLEND)
    corners, rng = vertices[mesh.triangles], np.random.default_rng(0)
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    areas *= corners[..., 1].min(axis=1) < _FOREARM
    chosen = mesh.triangles[np.sort(rng.choice(len(areas), _SAMPLES, p=areas / areas.sum()))]
    shares = rng.dirichlet(np.ones(3), _SAMPLES).astype(np.float32)
    samples = sparse.csr_array((shares.ravel(), chosen.ravel(), np.arange(_SAMPLES + 1) * 3), (_SAMPLES, len(vertices)))
    colours = []
    for texture in map(read_photo, textures):
        x, y = ((samples @ mesh.uv).clip(0, 1) * (np.array(texture.shape[1::-1]) - 1)).round().astype(int).T
        colours.append(texture[y, x] / np.float32(255))
    weights = np.column_stack([weights, rest * (1 - arm), rest * arm])
    return HandMesh(points, vertices, normalised(mesh.normals @ to_hand), weights, samples, colours)
