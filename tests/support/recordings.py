"""Recordings whose motion is known."""

import numpy as np
from scipy.spatial.transform import Rotation

from jaxanim.data.clips import generate_clips
from jaxanim.motion.body import FULL, UPPER

# name, offset, children. Y is up and the person faces +Z; at rest the arms hang.
ARM = ("Arm", (18, 0, 0), [("ForeArm", (0, -28, 0), [("Hand", (0, -24, 0), [])])])


def bvh(seconds=1.0, unit=1.0, turn=(0, 0, 0), prefix="", order="ZXY"):
    """A person who raises their left arm sideways to the horizontal, with a bent elbow."""
    names = []

    def joint(name, offset, children, side=""):
        names.append(side + name)
        x, y, z = np.multiply(offset, unit) * [-1 if side == "Right" else 1, 1, 1]
        inner = "".join(joint(*child, side) if len(child) == 3 else joint(*child) for child in children)
        channels = " ".join(f"{axis}rotation" for axis in order)
        return f"JOINT {prefix}{side}{name}\n{{\nOFFSET {x} {y} {z}\nCHANNELS 3 {channels}\n{inner}}}\n"

    neck = ("Neck", (0, 50, 0), [("Head", (0, 19, 0), []), (*ARM, "Left"), (*ARM, "Right")])
    text = joint("Hips", (0, 0, 0), [neck, ("UpLeg", (9, 0, 0), [], "Left"), ("UpLeg", (9, 0, 0), [], "Right")])
    shares = np.linspace(0, 1, round(60 * seconds) + 1)
    values = np.zeros((len(shares), len(names), 3))
    values[:, 0] = Rotation.from_rotvec(turn).as_euler(order, degrees=True)
    values[:, names.index("LeftArm"), order.index("Z")] = 90 * shares**2 * (3 - 2 * shares)
    values[:, [names.index("LeftForeArm"), names.index("RightForeArm")], order.index("X")] = -30
    rows = "\n".join(" ".join(map(str, row)) for row in values.reshape(len(shares), -1))
    return f"HIERARCHY\nROOT{text[5:]}MOTION\nFrames: {len(shares)}\nFrame Time: {1 / 60}\n{rows}\n"


CAMERA = np.array([[1000.0, 0, 500, 4000], [0, 1000, 500, 4000], [0, 0, 1, 8]])


def filmed(points):
    seen = points @ CAMERA[:, :3].T + CAMERA[:, 3]
    return seen[..., :2] / seen[..., 2:]


def write_recordings(folder, offset):
    """Their wrists are found `offset` torso lengths further out for each one that they are from the midline."""
    folder.mkdir()
    for clip in generate_clips(FULL, count=5, seconds=4):
        keypoints = filmed(clip.points)
        keypoints[:, UPPER.effector_index, 0] += offset * (keypoints[:, UPPER.effector_index, 0] - 500)
        np.savez(
            folder / clip.name, positions=clip.points, names=FULL.joints, fps=30, keypoints=keypoints, cameras=CAMERA
        )
