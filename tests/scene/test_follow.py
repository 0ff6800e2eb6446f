"""Following clips as they really come."""

import json

import cv2
import numpy as np
import pytest

import jaxanim
from jaxanim import Follow, Gesture, Reach, animate
from jaxanim.formats.tables import write_table
from jaxanim.formats.video import write_video
from jaxanim.motion.body import UPPER
from jaxanim.scene.footing import on_the_floor
from jaxanim.scene.sources import read_source

from support.common import joint, miss
from support.recordings import bvh

LEFT = UPPER.joints.index("left_wrist")


@pytest.fixture(scope="module")
def source(person):
    """It holds its left hand up from the tenth frame on."""
    return animate(person, Reach(left=(660, 240)), seconds=2.4, fps=10, size=256, still=True)


def raised(source):
    return (source.poses[-1, LEFT] - source.poses[-1, 0]) / source.torso


def saved(path, video, poses):
    write_table(
        path, [f"{name}_{axis}" for name in video.joints for axis in "xy"], video.times, poses.reshape(len(poses), -1)
    )
    return path


def test_a_cut_and_empty_frames_change_neither_pose_nor_timing(source, tmp_path):
    frames = source.frames.copy()
    frames[:6], frames[17:] = (
        128,
        [cv2.warpAffine(frame, np.array([[0.6, 0, 90], [0, 0.6, 60]]), source.size) for frame in frames[17:]],
    )
    write_video(tmp_path / "a.mp4", [frames], source.size, 10)
    found = read_source(tmp_path / "a.mp4", UPPER)
    assert len(found.points) == 70 and found.unfollowed == [(0, pytest.approx(0.6))]
    assert np.linalg.norm(found.points[36, LEFT] - raised(source)) < 0.25
    assert np.linalg.norm(found.points[36:, LEFT] - found.points[36, LEFT], axis=1).max() < 0.2


def test_a_small_bystander_who_comes_first_is_not_followed(source, person, tmp_path):
    frames = np.pad(source.frames, [(0, 0), (0, 0), (0, 100), (0, 0)], constant_values=128)
    frames[:3] = 128
    frames[:, 60:170, 228:] = cv2.resize(source.frames[0], (128, 110), interpolation=cv2.INTER_AREA)
    write_video(tmp_path / "a.mp4", [frames], frames.shape[2:0:-1], 10)
    assert np.linalg.norm(read_source(tmp_path / "a.mp4", UPPER).points[-1, LEFT] - raised(source)) < 0.25


def test_a_turned_back_is_followed_a_side_view_is_named_and_a_sideways_clip_refused(source, tmp_path):
    turn = np.repeat([1, 0.1, -1], [12, 6, 6])[:, None, None] * [1, 0] + [0, 1]
    found = read_source(saved(tmp_path / "a.csv", source, turn * source.poses), UPPER)
    np.testing.assert_allclose(found.points[35:, LEFT], np.tile(raised(source), (35, 1)), atol=0.08)
    assert found.unfollowed == [pytest.approx((1.1, 1.8))]
    with pytest.raises(jaxanim.InputError, match="not upright"):
        read_source(saved(tmp_path / "b.csv", source, source.poses[..., ::-1]), UPPER)


def test_openpose_json_is_followed_whole_or_in_part(source, person, tmp_path):
    source.save_openpose(tmp_path / "a.json")
    frames = json.loads((tmp_path / "a.json").read_text())
    (tmp_path / "dwpose").mkdir()
    for number, frame in enumerate(frames):  # shares of the canvas, and no rate
        rows = np.reshape(frame["people"][0]["pose_keypoints_2d"], (-1, 3)) / [*source.size, 1]
        frame = frame | {"people": [{"pose_keypoints_2d": rows.ravel().tolist()}], "fps": None}
        (tmp_path / "dwpose" / f"{number}.json").write_text(json.dumps(frame))
    for clip, length in ((Follow(tmp_path / "a.json"), 70), (Follow(tmp_path / "dwpose", 0.5, 2, fps=10), 46)):
        video = animate(person, clip)
        assert len(video) == length
        assert miss(video, "left_wrist", (660, 240))[-1] < 0.12
    (tmp_path / "bad.json").write_text('{"people": [{"pose_keypoints_2d": [1, 2, 3]}]}')
    with pytest.raises(jaxanim.InputError, match="not OpenPose's JSON"):
        animate(person, Follow(tmp_path / "bad.json"))


def test_a_short_clip_waits_for_the_arm(person, tmp_path):
    (tmp_path / "a.bvh").write_text(bvh(seconds=0.3))
    video = animate(person, Follow(tmp_path / "a.bvh"))
    assert miss(video, "left_wrist", video.targets[-1, 0])[-1] < 0.05


def test_elbows_and_a_lean_are_followed(person, source, tmp_path):
    poses = np.tile(source.poses[0], (len(source), 1, 1))
    poses[:, UPPER.index("left_elbow", "left_wrist")] = poses[:, 5:6] + source.torso * np.array(
        [[0.5, 0.05], [0.1, 0.2]]
    )
    lean = np.radians(30) * np.linspace(-1, 3, len(source)).clip(0, 1)[:, None]
    flat = ((poses - poses[:, :1]) @ [1, 1j]) * np.exp(1j * lean)
    video = animate(person, Follow(saved(tmp_path / "a.csv", source, np.dstack([flat.real, flat.imag]))))
    for (base, tip), limit in {("pelvis", "neck"): 8, ("left_shoulder", "left_elbow"): 10}.items():
        ours, theirs = (
            (joint(video, tip) - joint(video, base))[-1] @ [1, 1j],
            np.diff(flat[-1, UPPER.index(base, tip)])[0],
        )
        assert abs(np.degrees(np.angle(ours / theirs))) < limit


def test_the_standing_foot_carries_the_pelvis():
    swing = np.linspace(0, 1, 30)
    feet = np.zeros((30, 2, 2))
    feet[:, 0], feet[:, 1] = (
        np.column_stack([0.2 + 0.3 * swing, 1.3 + 0 * swing]),
        np.column_stack([-0.2 - 0.4 * swing, 1.6 - 0.1 * swing]),
    )
    pelvis, placed = on_the_floor(feet, 0 * swing, np.array([1.6, 1.6]), np.array([-9, 9]))
    np.testing.assert_allclose(placed[:, 1], np.tile([-0.2, 1.6], (30, 1)), atol=1e-6)
    np.testing.assert_allclose(pelvis[-1], (0.4, 0.1), atol=0.01)


def test_saved_jumps_are_jumped_again(whole_person, tmp_path):
    first = animate(whole_person, Gesture("jumping_jacks"), body="full")
    first.save_poses(tmp_path / "a.csv")
    again = animate(whole_person, Follow(tmp_path / "a.csv"), body="full")
    assert np.abs(joint(again, "pelvis") - joint(first, "pelvis"))[35:].mean() < 0.05 * first.torso
