#!/usr/bin/env python
"""Rewrites recordings as .npz files whose 2D keypoints miss the projected joints, by amounts that depend on pose.

A wrist is found beyond the joint, on the hand; an elbow is found outside its bend; a shoulder rises with its arm.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from jaxanim.formats.mocap import find_recordings, read_recording
from jaxanim.motion.body import CONTROL_HZ, FULL
from jaxanim.motion.retarget import recorded_motion

FOCAL_PX, DISTANCE = 1000, 8
TORSO_PX = FOCAL_PX / DISTANCE


def detected(pose: np.ndarray) -> np.ndarray:
    found = pose.copy()
    for root, middle, end in FULL.limb_joints[:2]:
        shoulder, elbow, wrist = pose[:, root], pose[:, middle], pose[:, end]
        found[:, end] += 0.16 * (wrist - elbow)
        found[:, middle] += 0.12 * (elbow - (shoulder + wrist) / 2)
        found[:, root, 1] -= 0.02 * TORSO_PX * (1 + np.tanh(3 * (shoulder - elbow)[:, 1] / TORSO_PX))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mocap", type=Path)
    parser.add_argument("output", type=Path)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    options.output.mkdir(parents=True)
    for number, (path, fps) in enumerate(find_recordings(options.mocap).items()):
        points = recorded_motion(FULL, read_recording(path, fps))
        turns = Rotation.from_rotvec(np.outer(rng.normal(0, 0.4, 2), [0, 1, 0])).as_matrix()
        cameras = np.diag([FOCAL_PX, FOCAL_PX, 1]) @ np.dstack([turns, np.tile([0, 0, DISTANCE], (2, 1))])
        seen = np.einsum("vij,tnj->vtni", cameras, np.pad(points, ((0, 0), (0, 0), (0, 1)), constant_values=1))
        keypoints = np.stack([detected(view) for view in seen[..., :2] / seen[..., 2:]])
        keypoints += rng.normal(0, 0.005 * TORSO_PX, keypoints.shape)
        arrays = {"positions": points, "names": FULL.joints, "fps": CONTROL_HZ}
        np.savez(options.output / f"{number:03d}.npz", **arrays, keypoints=keypoints, cameras=cameras)


if __name__ == "__main__":
    main()
