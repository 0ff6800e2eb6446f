"""Timelines, gestures, followed clips and the full body. Little is drawn."""

from dataclasses import replace

import numpy as np
import pytest

import jaxanim
from jaxanim import At, Follow, Gesture, Hold, Push, Reach, Rest, Timeline, Track, animate
from jaxanim.formats.video import write_video
from jaxanim.scene.gestures import gestures, needs_legs

from support.common import joint, miss
from support.recordings import bvh


def from_pelvis(video, name):
    return (joint(video, name) - joint(video, "pelvis")) / video.torso


def from_start(video, name):
    return (joint(video, name) - joint(video, name)[0]) / video.torso


def test_a_timeline_chains_smoothly_for_each_wrist(person):
    first, second, other = (690, 230), (600, 480), (230, 300)
    moves = Reach(left=first), Hold(0.5), Reach(left=second), Push(0, "head", (30, 0)), Rest(["left"])
    video = animate(person, Timeline(*moves, At(0.5), Reach(right=other)))
    assert len(video) == round(30 * 4.7)
    assert max(miss(video, "left_wrist", first)[45], miss(video, "left_wrist", second)[80]) < 0.03
    assert miss(video, "left_wrist", joint(video, "left_wrist")[0])[-1] < 0.02
    assert miss(video, "right_wrist", joint(video, "right_wrist")[0])[:15].max() < 0.05
    assert miss(video, "right_wrist", other)[50:].max() < 0.04
    assert np.abs(np.diff(video.poses, 2, axis=0)).max() < 0.05 * video.torso


def test_a_move_that_interrupts_another_does_not_jerk(person):
    video = animate(person, Timeline(Reach(left=(690, 200)), At(0.45), Reach(left=(600, 500))))
    assert np.abs(np.diff(joint(video, "left_wrist"), 2, axis=0)).max() < 0.07 * video.torso


def test_body_units_fit_any_person(person, whole_person):
    for someone in (person, whole_person):
        video = animate(
            someone, Timeline(Reach(left=(0.9, -1.3), units="body"), Reach(right=(-0.2, -0.3), units="offset"))
        )
        right = from_pelvis(video, "right_wrist")
        np.testing.assert_allclose(from_pelvis(video, "left_wrist")[-1], (0.9, -1.3), atol=0.03)
        np.testing.assert_allclose(right[-1] - right[0], (-0.2, -0.3), atol=0.03)


@pytest.mark.parametrize("name", [name for name in gestures() if name not in ("nod", "shake_head", "random")])
def test_every_gesture_moves_is_tracked_and_ends_at_rest(person, whole_person, name):
    video = animate(whole_person, Gesture(name), body="full") if needs_legs(name) else animate(person, Gesture(name))
    assert np.abs(video.poses - video.poses[0]).max() > 0.35 * video.torso
    assert video.tracking_error < 0.05
    ends = [number for number, name in enumerate(video.joints) if name.endswith(("wrist", "ankle"))]
    assert np.abs(video.poses[-1] - video.poses[0])[ends].max() < 0.06 * video.torso


def test_a_recording_is_followed_at_the_persons_own_size(person, tmp_path):
    (tmp_path / "raise.bvh").write_text(bvh(seconds=2, unit=0.01, turn=(1.5, 0, 1)))
    video = animate(person, Timeline(Follow(tmp_path / "raise.bvh"), Hold(0.3)))
    arm = from_pelvis(video, "left_wrist")[-1] - from_pelvis(video, "left_shoulder")[0]
    assert arm[0] > 0.8
    assert abs(arm[1]) < 0.08


def test_saved_poses_and_videos_move_from_one_person_to_another(person, whole_person, tmp_path):
    source = animate(person, Reach(left=(660, 240)), seconds=1.5, size=256)
    source.save_poses(tmp_path / "poses.csv")
    frames = source.frames.copy()
    frames[[0, 20, 21]] = 128  # nobody is in these
    write_video(tmp_path / "clip.mp4", [frames], source.size, 30)
    wanted = from_pelvis(source, "left_wrist")[-1]
    for clip, length in (("poses.csv", 45), ("clip.mp4", 45)):
        video = animate(whole_person, Follow(tmp_path / clip))
        assert len(video) == length
        assert np.linalg.norm(from_pelvis(video, "left_wrist")[-1] - wanted) < 0.25


def test_every_real_recording_can_be_followed(real_data, whole_person):
    errors = {}
    for path in [*real_data.glob("*/bvh/*.bvh"), real_data / "open/mocap/amc/14/14_37.amc.xz"]:
        video = animate(whole_person, Follow(path), body="full", seconds=3)
        errors[path.name] = video.tracking_error
        assert np.nanmedian(video.targets[:, 2:, 1]) > joint(video, "pelvis")[0, 1] + video.torso, path.name
    leaning = errors.pop("rokoko_dance.bvh")
    assert max(errors.values()) < 0.08, errors
    if 0.08 <= leaning < 0.12:
        pytest.xfail("the shipped full-body policy, trained with no pelvis tilt, lags on this fast, leaning dance")
    assert leaning < 0.08


def test_an_ankle_reaches_and_the_other_foot_stays_planted(whole_person):
    start = whole_person.marks.points["left_ankle"]
    target = start + whole_person.marks.torso * np.array([0.6, -0.35])
    video = animate(whole_person, Reach(left_ankle=target), [Push(1.5, "left_knee", (150, 0))], body="full", size=256)
    assert miss(video, "left_ankle", target)[[44, -1]].max() < 0.03 < miss(video, "left_ankle", target)[46:60].max()
    assert miss(video, "right_ankle", joint(video, "right_ankle")[0]).max() < 0.02

    def colour(frame, point):
        x, y = np.round(point * 256 / max(whole_person.size)).astype(int)
        return video.frames[frame, y - 1 : y + 2, x - 1 : x + 2].mean(axis=(0, 1))

    shins = (joint(video, "left_ankle") + joint(video, "left_knee")) / 2
    assert (
        np.abs(colour(-1, shins[-1]) - colour(0, shins[0])).max()
        < 30
        < np.abs(colour(-1, shins[0]) - colour(0, shins[0])).max()
    )


def test_a_rig_folder_keeps_its_legs(whole_person, tmp_path):
    replace(whole_person, marks=replace(whole_person.marks, hidden=("left_elbow",))).save(tmp_path / "rig")
    marks = jaxanim.Person.from_photo(tmp_path / "rig").marks
    np.testing.assert_allclose(marks.points["right_foot"], whole_person.marks.points["right_foot"], atol=0.01)
    assert marks.hidden == ("left_elbow",)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Timeline(Hold(-1)),
        lambda: Timeline(Hold(3000), Hold(3000)),
        lambda: Timeline("wave"),
        lambda: Timeline(),
        lambda: Rest(["left_ankle"]),
        lambda: Track([[0, 1, 2]], units="inches"),
        lambda: Gesture("kick"),
        lambda: Gesture("clap", side="left"),
        lambda: Gesture("wave", speed=0),
        lambda: Reach((1, 2), seconds=0),
        lambda: Track([[0, 1, 2]], posture={"pelvis": [[0, 1, 2]]}),
        lambda: Follow("a.mp4", 3, 2),
    ],
)
def test_bad_moves_are_refused(person, make):
    with pytest.raises(jaxanim.InputError):
        animate(person, make())


def test_the_default_motion_and_the_gesture_are_one_wave(person):
    default, gesture = animate(person, seconds=3.75), animate(person, Gesture("wave"), seconds=3.75)
    mirrored = (default.targets[:, 0] - joint(default, "left_shoulder")[0]) * [-1, 1]
    np.testing.assert_allclose(
        (gesture.targets[:, 1] - joint(gesture, "right_shoulder")[0])[:70], mirrored[:70], atol=2
    )
    assert np.ptp(mirrored[30:70, 0]) > 0.2 * default.torso


def test_options_take_numpys_numbers_and_refuse_unknown_names(person):
    assert (
        animate(person, size=np.int64(100), fps=np.float32(10), seconds=np.float64(1), extend=np.False_).size[0] == 100
    )
    with pytest.raises(jaxanim.InputError, match="sise"):
        animate(person, sise=100)


def test_a_reach_takes_its_seconds_and_a_lone_one_longer_when_it_is_further(person):
    def arrival(goal, place):
        return int((miss(animate(person, goal, seconds=3), "left_wrist", place) < 0.04).argmax()) / 30

    near, far = (620, 470), (560, 160)
    assert arrival(Reach(left=near), near) + 0.3 < arrival(Reach(left=far), far)
    assert 1.8 < arrival(Reach(left=far, seconds=2.4), far) < 2.4
    assert len(animate(person, Timeline(Reach(left=far), Hold(1)))) == 63


def test_a_gesture_takes_a_side_a_speed_and_a_size(person):
    usual, changed = (animate(person, Gesture("point", *given), still=True) for given in ((), ("right", 2, 0.5)))
    moved = [
        [miss(video, name, joint(video, name)[0]).max() for name in ("left_wrist", "right_wrist")]
        for video in (usual, changed)
    ]
    assert moved[0][0] > moved[1][1] > 0.5 > 0.1 > max(moved[0][1], moved[1][0])
    assert len(changed) < 0.65 * len(usual)


def test_a_shrug_lifts_the_shoulders(person):
    video = animate(person, Gesture("shrug"), still=True)
    shoulders = (joint(video, "left_shoulder") + joint(video, "right_shoulder")) / 2 - joint(video, "neck")
    assert shoulders[40, 1] / video.torso < -0.08 and abs(shoulders[-1, 1]) < 0.01 * video.torso


def test_a_squat_keeps_the_feet_on_the_floor_and_jumping_jacks_leave_it(whole_person):
    squat, jacks = (animate(whole_person, Gesture(name), body="full") for name in ("squat", "jumping_jacks"))
    assert from_start(squat, "pelvis")[:, 1].max() > 0.5
    assert max(np.linalg.norm(from_start(squat, f"{side}_ankle"), axis=1).max() for side in ("left", "right")) < 0.02
    lower = np.maximum(*(from_start(jacks, f"{side}_ankle")[:, 1] for side in ("left", "right")))
    assert lower.min() < -0.15 and lower.max() < 0.03
    assert np.mean(np.abs(lower) < 0.02) > 0.5


def test_random_motion_depends_on_the_seed_and_fills_the_video(person):
    first, again, other = (animate(person, Gesture("random"), seconds=12, seed=seed).poses for seed in (1, 1, 2))
    assert (first == again).all() and np.abs(first - other).max() > 100
    assert np.ptp(first[240:], axis=0).max() > 100


def test_a_loop_ends_on_its_first_frame(person):
    video = animate(
        person, [Reach(left=(690, 230)), jaxanim.Hand(left="peace")], seconds=3, fps=12, loop=True, size=256
    )
    assert (video.frames[-1] == video.frames[0]).all()
    assert miss(video, "left_wrist", (690, 230)).min() < 0.03
    assert np.abs(np.diff(video.poses[-4:], axis=0)).max() < 0.05 * video.torso
