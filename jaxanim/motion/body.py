"""A body as a table of bones. The simulator's model and the JAX kinematics both come from it.

The body's frame matches a frontal picture: x to the person's left, y down, z to their back.
Lengths are in torso lengths (pelvis to neck), angles in radians, everything else in SI units.
"""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxanim.errors import InputError

CONTROL_HZ = 30
TORSO_METRES = 0.5
"""Everyone is simulated at this size; children and adults differ in their proportions."""
GRAVITY = 9.81


@dataclass(frozen=True)
class Hinge:
    name: str
    axis: str
    """x, y or z, with a minus sign where positive angles turn the other way."""
    strength: float
    """The motor's limit, N·m."""
    damping: float
    """Passive tone, N·m·s/rad."""
    stiffness: float
    """Passive tone, N·m/rad, towards zero."""
    span: tuple[float, float]
    """The human range. Fitting and rewards respect it; the physics has no joint limits."""
    usual: tuple[float, float]
    """Centre and spread of the pose prior."""
    follows: float = 0.0
    """How far the prior's centre moves per radian of the bone's first hinge, up to a right angle."""

    @property
    def index(self) -> int:
        return "xyz".index(self.axis[-1])

    @property
    def sign(self) -> float:
        return -1.0 if self.axis.startswith("-") else 1.0


@dataclass(frozen=True)
class Bone:
    """Runs from the keypoint `parent` to the keypoint `tip`, and turns on hinges at `parent`."""

    tip: str
    parent: str
    offset: tuple[float, float, float]
    mass: float
    """kg."""
    radius: float
    variation: float = 0.0
    """Standard deviation of the logarithm of its length among people."""
    hinges: tuple[Hinge, ...] = ()
    turn: float = 0.0
    """The hinges' axes are turned about y by this much."""
    centre: float = 0.5
    """Where the mass sits, as a share of the length."""

    def mirrored(self) -> "Bone":
        x, y, z = self.offset
        hinges = tuple(
            hinge if hinge.index == 0 else replace(hinge, axis=("-" + hinge.axis).removeprefix("--"))
            for hinge in self.hinges
        )
        return replace(
            self,
            tip=other_side(self.tip),
            parent=other_side(self.parent),
            offset=(-x, y, z),
            hinges=hinges,
            turn=-self.turn,
        )


def other_side(name: str) -> str:
    side, _, part = name.partition("_")
    return {"left": f"right_{part}", "right": f"left_{part}"}.get(side, name)


@dataclass(frozen=True)
class Body:
    """Keypoint 0 is the fixed pelvis; keypoint n is the tip of bone n - 1. Parents come first."""

    name: str
    bones: tuple[Bone, ...]
    effectors: tuple[str, ...]
    """The keypoints that goals steer."""

    def describe(self) -> dict[str, Any]:
        """As JSON values. Datasets and checkpoints carry this, so they keep their body if the tables change."""
        return json.loads(json.dumps(asdict(self)))

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "Body":
        def frozen(row: dict[str, Any]) -> dict[str, Any]:
            return {key: tuple(value) if isinstance(value, list) else value for key, value in row.items()}

        bones = [
            Bone(**frozen(bone | {"hinges": [Hinge(**frozen(hinge)) for hinge in bone["hinges"]]}))
            for bone in description["bones"]
        ]
        return cls(**frozen(description | {"bones": bones}))

    @cached_property
    def joints(self) -> tuple[str, ...]:
        return ("pelvis", *(bone.tip for bone in self.bones))

    @cached_property
    def hinges(self) -> tuple[Hinge, ...]:
        return tuple(hinge for bone in self.bones for hinge in bone.hinges)

    @cached_property
    def hinge_names(self) -> tuple[str, ...]:
        return tuple(f"{bone.parent}_{hinge.name}" for bone in self.bones for hinge in bone.hinges)

    @property
    def dof(self) -> int:
        return len(self.hinges)

    def index(self, *joints: str) -> Int[np.ndarray, "named"]:
        return np.array([self.joints.index(joint) for joint in joints])

    def of_hinges(self, column: str) -> Float[np.ndarray, "dof ..."]:
        return np.array([getattr(hinge, column) for hinge in self.hinges], np.float32)

    def of_bones(self, column: str) -> Float[np.ndarray, "bone ..."]:
        return np.array([getattr(bone, column) for bone in self.bones], np.float32)

    @cached_property
    def effector_index(self) -> Int[np.ndarray, "effector"]:
        return self.index(*self.effectors)

    @cached_property
    def parents(self) -> Int[np.ndarray, "bone"]:
        """The keypoint at the base of each bone."""
        return self.index(*(bone.parent for bone in self.bones))

    @cached_property
    def hinge_bones(self) -> Int[np.ndarray, "dof"]:
        return np.array([index for index, bone in enumerate(self.bones) for _ in bone.hinges])

    @cached_property
    def chains(self) -> Bool[np.ndarray, "joint bone"]:
        """Which bones lie between the pelvis and each keypoint."""
        chains = np.zeros((len(self.joints), len(self.bones)), bool)
        for bone, parent in enumerate(self.parents):
            chains[bone + 1] = chains[parent]
            chains[bone + 1, bone] = True
        return chains

    @cached_property
    def limbs(self) -> Bool[np.ndarray, "effector dof"]:
        """The hinges that move one effector and no other."""
        moves = self.chains[self.effector_index][:, self.hinge_bones]
        return moves & (moves.sum(0, keepdims=True) == 1)

    @cached_property
    def limb_joints(self) -> Int[np.ndarray, "effector 3"]:
        """Each limb's root, middle and end: shoulder, elbow and wrist."""
        middles = self.parents[self.effector_index - 1]
        return np.stack([self.parents[middles - 1], middles, self.effector_index], axis=1)

    @cached_property
    def posture_index(self) -> Int[np.ndarray, "posture"]:
        """The keypoints that may have goals beside the effectors: elbows, knees, neck and head."""
        return np.append(self.limb_joints[:, 1], self.index("neck", "head"))

    @cached_property
    def joint_parts(self) -> Int[np.ndarray, "joint"]:
        """Which limb moves each keypoint. The trunk counts as one more, after them."""
        return _parts((self.limb_joints[:, 1:, None] == np.arange(len(self.joints))).any(axis=1))

    @cached_property
    def hinge_parts(self) -> Int[np.ndarray, "dof"]:
        return _parts(self.limbs)

    @cached_property
    def grounded(self) -> Bool[np.ndarray, "effector"]:
        """The feet. One with no goal stays planted, where a hand with none is at ease."""
        return np.char.endswith(self.effectors, "ankle")

    @cached_property
    def heights(self) -> Float[np.ndarray, "joint"]:
        """Above the pelvis, with all angles at zero."""
        return -(self.chains @ self.of_bones("offset"))[:, 1]

    @cached_property
    def mirror_bones(self) -> Int[np.ndarray, "bone"]:
        """Each bone's mirror image; itself on the midline."""
        return self.index(*(other_side(bone.tip) for bone in self.bones)) - 1

    def mirror(self, angles: Float[np.ndarray, "*batch dof"]) -> Float[np.ndarray, "*batch dof"]:
        order = np.array([self.hinge_names.index(other_side(name)) for name in self.hinge_names])
        flips = (order == np.arange(self.dof)) & (self.of_hinges("index") != 0)
        return np.where(flips, -angles[..., order], angles[..., order])


def _parts(in_limb: Bool[np.ndarray, "effector item"]) -> Int[np.ndarray, "item"]:
    return np.where(in_limb.any(axis=0), in_limb.argmax(axis=0), len(in_limb))


def _trunk_hinges(axes: str, strength: float, damping: float, stiffness: float) -> tuple[Hinge, ...]:
    bending = (strength, damping, stiffness)
    twisting = (0.4 * strength, 0.3 * damping, 0.2 * stiffness)
    hinges = {
        "x": Hinge("bend", "x", *bending, (-0.3, 0.45), (0.0, 0.06)),
        "z": Hinge("tilt", "z", *bending, (-0.35, 0.35), (0.0, 0.05)),
        "y": Hinge("twist", "y", *twisting, (-0.6, 0.6), (0.0, 0.1)),
    }
    return tuple(hinges[axis] for axis in axes)


_NECK = (
    Hinge("bend", "x", 16, 1.5, 15, (-0.6, 0.8), (0.05, 0.15)),
    Hinge("tilt", "z", 16, 1.5, 15, (-0.6, 0.6), (0.0, 0.12)),
)
_SHOULDER = (
    Hinge("raise", "-z", 45, 1.5, 0, (-0.7, 3.2), (0.4, 1.0)),
    Hinge("swing", "-x", 45, 1.5, 0, (-1.2, 1.25), (0.0, 0.4), follows=-0.25),
    Hinge("twist", "-y", 18, 1.0, 0.5, (-1.8, 1.8), (-0.3, 0.5), follows=0.6),
)
_ELBOW = (Hinge("bend", "-x", 28, 1.2, 0, (0.05, 2.65), (0.7, 0.9)),)
# Three hinges lock up when the arm points along the first. Turned by 40 degrees, that is across the chest or
# out behind the back, at the edge of the human range, and not in a T pose or a forward reach.
_SHOULDER_TURN = 0.7
_LEFT_ARM = (
    Bone("left_shoulder", "neck", (0.35, 0, 0), 1.5, 0.10, 0.14),
    Bone("left_elbow", "left_shoulder", (0, 0.55, 0), 2.0, 0.09, 0.10, _SHOULDER, _SHOULDER_TURN, 0.45),
    Bone("left_wrist", "left_elbow", (0, 0.48, 0), 1.6, 0.07, 0.12, _ELBOW, centre=0.65),
)

UPPER = Body(
    "upper",
    (
        Bone("spine", "pelvis", (0, -0.36, 0), 9.0, 0.26, hinges=_trunk_hinges("xzy", 160, 25, 320)),
        Bone("chest", "spine", (0, -0.38, 0), 9.0, 0.26, hinges=_trunk_hinges("xz", 120, 18, 260)),
        Bone("neck", "chest", (0, -0.26, 0), 5.5, 0.26, hinges=_trunk_hinges("xzy", 80, 12, 180)),
        Bone("head", "neck", (0, -0.38, 0), 5.0, 0.18, 0.18, _NECK, centre=0.9),
        *_LEFT_ARM,
        *(bone.mirrored() for bone in _LEFT_ARM),
    ),
    effectors=("left_wrist", "right_wrist"),
)

_HIP = (
    Hinge("swing", "-x", 150, 5.0, 0, (-0.6, 1.9), (0.1, 0.4)),
    Hinge("raise", "-z", 120, 5.0, 0, (-0.4, 1.15), (0.08, 0.3)),
    Hinge("twist", "-y", 40, 2.5, 2, (-0.7, 0.9), (0.1, 0.25)),
)
_KNEE = (Hinge("bend", "x", 90, 3.5, 0, (0.08, 2.4), (0.3, 0.5)),)
_LEFT_LEG = (
    Bone("left_hip", "pelvis", (0.19, 0, 0), 4.0, 0.2, 0.14),
    Bone("left_knee", "left_hip", (0, 0.82, 0), 8.0, 0.15, 0.1, _HIP, centre=0.43),
    Bone("left_ankle", "left_knee", (0, 0.8, 0), 4.5, 0.1, 0.11, _KNEE, centre=0.55),
)

FULL = Body(
    "full",
    (*UPPER.bones, *_LEFT_LEG, *(bone.mirrored() for bone in _LEFT_LEG)),
    effectors=(*UPPER.effectors, "left_ankle", "right_ankle"),
)


def body_called(name: str | None) -> Body:
    """The upper body, unless another is named."""
    bodies = {body.name: body for body in (UPPER, FULL)}
    if name is not None and name not in bodies:
        raise InputError(f"No body is called {name!r}. Choose {' or '.join(bodies)}.")
    return bodies[name or UPPER.name]
