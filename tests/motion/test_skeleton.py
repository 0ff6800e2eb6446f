"""Any exporter's skeleton gives the same keypoints. Y is up, and the person faces +Z."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jaxanim.errors import InputError
from jaxanim.formats.mocap import read_recording
from jaxanim.formats.recording import Recording
from jaxanim.motion.body import FULL, UPPER
from jaxanim.motion.landmarks import recorded_keypoints

PLACES = {
    "collar": (3, 46, 0),
    "shoulder": (18, 50, 0),
    "twist": (32, 50, -2),
    "elbow": (46, 50, -4),
    "roll": (58, 50, 0),
    "wrist": (70, 50, 4),
    "knuckle": (79, 50, 7),
    "hip": (9, 0, 0),
    "knee": (9, -42, 3),
    "ankle": (9, -83, 0),
    "toe": (9, -89, 14),
}
ARM, LEG = "collar shoulder elbow wrist knuckle", "hip knee ankle toe"
NAMES = {
    "mocopi": ("l r", "{}_", ARM, "shoulder up_arm low_arm hand", "up_leg low_leg foot toes"),
    "daz": (
        "l r",
        "{}",
        "collar shoulder twist elbow roll wrist knuckle",
        "Collar ShldrBend ShldrTwist ForearmBend ForearmTwist Hand Mid1",
        "ThighBend Shin Foot Toe",
    ),
    "soma": ("Left Right", "{}", ARM, "Shoulder Arm ForeArm Hand HandMiddle1", "Leg Shin Foot ToeBase"),
    "rigify": (
        "L R",
        ".{}",
        "collar shoulder twist elbow roll wrist",
        "DEF-shoulder DEF-upper_arm DEF-upper_arm.001 DEF-forearm DEF-forearm.001 DEF-hand",
        "DEF-thigh DEF-shin DEF-foot DEF-toe",
    ),
    "video2bvh": ("Left Right", "{}", "shoulder elbow wrist", "Shoulder Elbow Wrist", "Hip Knee Ankle"),
    "suffixes": ("L R", ".{}", ARM, "Shoulder Arm ForeArm Hand", "UpLeg Leg Foot"),
    "nameless": ("2 1", "{}", "collar shoulder twist elbow roll wrist knuckle", "a b c d e f g", "h i j k"),
}


def skeleton(style="soma", head="Head", arms=True, legs=True, legs_from=0):
    sides, mark, places, arm, leg = NAMES[style]
    nodes = [("Hips", -1, (0, 0, 0)), ("Chest", 0, (0, 35, 0)), *([(head, 1, (0, 67, 2))] if head else [])]
    for side, sign in zip(sides.split()[::-1], (-1, 1), strict=True):
        for parent, parts, names in [(1, places, arm)] * arms + [(legs_from, LEG, leg)] * legs:
            for part, name in zip(parts.split(), names.split(), strict=False):
                label = name + mark.format(side) if mark[0] == "." else mark.format(side) + name
                nodes.append((label, parent, np.multiply(PLACES[part], (sign, 1, 1))))
                parent = len(nodes) - 1
    names, parents, points = zip(*nodes, strict=True)
    return Recording(names, np.array([points], float), 30, parents)


def assert_limbs(body, recording):
    points = recorded_keypoints(body, recording)[0]
    for joint in np.array(body.joints)[body.limb_joints.ravel()]:
        side, part = joint.split("_")
        place = np.multiply(PLACES[part], (1 if side == "left" else -1, -1, -1)) / 50
        np.testing.assert_allclose(points[body.joints.index(joint)], place, atol=1e-5, err_msg=joint)


@pytest.mark.parametrize("style", NAMES)
def test_limbs_are_found_under_any_names(style):
    assert_limbs(FULL, skeleton(style))
    assert_limbs(UPPER, skeleton(style, legs=False))
    assert_limbs(FULL, skeleton(style, legs_from=1))  # as in COCO, where the hips hang from the neck
    if style != "nameless":
        assert_limbs(FULL, replace(skeleton(style), parents=()))


@pytest.mark.parametrize(("name", "place"), [("spine.006", (0, -1.34, -0.04)), (None, (0, -1.38, 0))])
def test_a_head_needs_no_name_and_no_joint(name, place):
    np.testing.assert_allclose(recorded_keypoints(UPPER, skeleton(head=name))[0, UPPER.index("head")[0]], place, 1e-5)


def test_all_that_is_missing_is_listed():
    with pytest.raises(InputError, match=r"left hip, left knee, left ankle, right hip, .*right ankle.*--body full"):
        recorded_keypoints(FULL, skeleton(legs=False))
    with pytest.raises(InputError, match=r"no left shoulder, left elbow, .*right wrist\. Export"):
        recorded_keypoints(UPPER, skeleton(arms=False))


@pytest.mark.parametrize("up", [(0, 0, 0), (90, 0, 0), (0, 180, 90)])
@pytest.mark.parametrize("tree", [True, False])
def test_a_bow_tilts_the_trunk_and_leaves_the_legs_whatever_the_heading(up, tree):
    standing, bows = skeleton(), np.radians([0, 0, 60, 60, 60, 60])
    frames = np.repeat(standing.positions, len(bows), axis=0)
    for frame, (bow, heading) in enumerate(zip(bows, np.linspace(0, 5, len(bows)), strict=True)):
        trunk = frames[frame, :, 1] > 0
        frames[frame, trunk] = Rotation.from_rotvec([bow, 0, 0]).apply(frames[frame, trunk])
        frames[frame] = Rotation.from_euler("y", heading).apply(frames[frame])
    frames = frames @ Rotation.from_euler("xyz", up, degrees=True).as_matrix().T
    points = recorded_keypoints(FULL, replace(standing, positions=frames, parents=standing.parents * tree))
    neck, ankle = FULL.index("neck", "left_ankle")
    np.testing.assert_allclose(points[:, neck], np.stack([0 * bows, -np.cos(bows), -np.sin(bows)], 1), atol=1e-5)
    np.testing.assert_allclose(points[:, ankle], [[0.18, 1.66, 0]] * len(bows), atol=1e-5)


def test_cmus_forearm_is_whole_as_amc_and_as_bvh(real_data):
    for name in ("mocap/amc/14/14_37.amc.xz", "bvh/cmu_renamed_jumping_jacks.bvh"):  # the same performer
        points = recorded_keypoints(UPPER, read_recording(real_data / "open" / name))[0, UPPER.limb_joints[0]]
        upper, lower = np.linalg.norm(np.diff(points, axis=0), axis=1)
        assert lower / upper == pytest.approx(0.98, abs=0.005)
