"""Algorithm 1 with the shipped weights, through the Python API."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import binary_fill_holes

from jaxanim import Push, Reach, Torque, Track, animate
from jaxanim.rig.raster import blur, grow, stroke

from support.common import SMALL, TARGET, joint, miss
from support.people import cropped


def test_a_wrist_reaches_its_target_and_the_other_stays(reach):
    assert miss(reach, "left_wrist", TARGET)[45:].max() < 0.02
    assert miss(reach, "right_wrist", joint(reach, "right_wrist")[0]).max() < 0.06


def test_the_first_frame_is_the_photo_and_the_second_does_not_jump(person):
    video = animate(person, Reach(left=TARGET), seconds=0.2, still=True)
    assert (video.frames[0] == person.photo).all()
    assert np.abs(video.poses[1] - video.poses[0]).max() < 0.01 * video.torso
    assert np.abs(video.frames[1].astype(int) - video.frames[0]).mean() < 0.1


def test_background_that_is_never_covered_stays_as_it_was(person, reach):
    scale, first = 256 / person.size[0], reach.frames[0]
    near = np.zeros(first.shape[:2], bool)
    for pose in reach.poses:
        for names in (
            ["pelvis", "head"],
            *([f"{side}_{part}" for part in ("shoulder", "elbow", "wrist")] for side in ("left", "right")),
        ):
            near |= stroke(near.shape, pose[[reach.joints.index(name) for name in names]] * scale, 1)
    far = ~grow(near, 0.6 * reach.torso * scale)
    assert far.mean() > 0.5
    assert (reach.frames[:, far] == first[far]).all()


def test_the_hand_is_drawn_at_the_target_and_leaves_no_ghost(person, reach):
    def colour(picture, point):
        x, y = np.round(np.multiply(point, picture.shape[1] / person.size[0])).astype(int)
        return picture[y, x].astype(int)

    def palm(frame):
        wrist, elbow = joint(reach, "left_wrist")[frame], joint(reach, "left_elbow")[frame]
        return wrist + 24 * (wrist - elbow) / np.linalg.norm(wrist - elbow)

    assert np.abs(colour(reach.frames[-1], palm(-1)) - colour(person.photo, palm(0))).max() < 30
    assert np.abs(colour(reach.frames[-1], palm(0)) - colour(person.plate, palm(0))).max() < 5


def test_a_path_is_followed(person):
    times = np.linspace(0, 4, 41)
    circle = np.column_stack([times, 260 + 50 * np.cos(np.pi * times), 330 + 50 * np.sin(np.pi * times)])
    video = animate(person, Track(right=circle))
    assert len(video) == 121
    assert miss(video, "right_wrist", video.targets[:, 1])[40:].mean() < 0.02


def test_a_far_target_makes_the_person_lean_and_point(person):
    video = animate(person, Reach(left=(5000, 350)), seconds=3)
    shoulder, wrist = joint(video, "left_shoulder")[-1], joint(video, "left_wrist")[-1]
    assert joint(video, "neck")[-1, 0] - joint(video, "neck")[0, 0] > 0.05 * video.torso
    assert wrist[0] - shoulder[0] > 0.9 * video.torso
    assert abs(wrist[1] - 350) < 0.2 * video.torso
    assert video.shortfall["left_wrist"] == pytest.approx(5000 - wrist[0], abs=1)


@pytest.mark.parametrize(
    ("push", "name"),
    [
        (lambda size: Push(0.5, "chest", (300 * size, 0)), "chest"),
        (lambda size: Torque(0.5, "pelvis", (0, 0, 120 * size)), "neck"),
        (lambda size: Push(0.5, "left_wrist", (50 * size, 0)), "left_wrist"),
    ],
    ids=["force", "torque", "wrist"],
)
def test_a_harder_push_moves_further_and_the_person_recovers(person, push, name):
    videos = [animate(person, pushes=[push(size)], seconds=2.1, still=True) for size in (0.5, 1, -1)]
    soft, hard, opposite = ((joint(video, name)[15:, 0] - joint(video, name)[15, 0]) / video.torso for video in videos)
    assert 0.01 < soft.max() < hard.max()
    assert opposite.min() < -0.02
    assert max(abs(hard[45]), abs(opposite[45])) < 0.05


def test_wild_requests_stay_finite_and_stretch_no_limb(person):
    video = animate(person, Reach((1e9, -1e9), (0, 1e6)), [Push(0.2, "head", (1e9, 1e8), 2)], seconds=1, **SMALL)
    assert np.linalg.norm(joint(video, "left_wrist") - joint(video, "left_elbow"), axis=-1).max() < 0.8 * video.torso
    assert video.frames.std() > 10


def test_a_minute_at_ease_does_not_drift(person):
    video = animate(person, pushes=[Push(0, "chest", (0, 0))], seconds=60, still=True)
    assert np.linalg.norm(video.poses[-1] - video.poses[0], axis=-1).mean() < 0.01 * video.torso


def test_fps_only_resamples_and_size_never_changes_poses(person, reach):
    slow = animate(person, Reach(left=TARGET), seconds=2, fps=10, still=True, **SMALL)
    np.testing.assert_allclose(slow.poses, reach.poses[::3], atol=1e-3)
    assert np.abs(slow.frames.astype(int) - reach.frames[::3]).mean() < 0.01
    assert (animate(person, Reach(left=TARGET), seconds=2, still=True).poses == reach.poses).all()


def test_sampling_depends_on_the_seed_alone(person, reach):
    first, again, other = (
        animate(person, Reach(left=TARGET), seconds=2, sample=True, seed=seed, still=True).poses for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()
    assert (first != reach.poses).any()


def test_extending_keeps_a_wrist_in_the_picture(person):
    narrow = cropped(person, (0, 0), (660, 768))
    plain, wide = (
        animate(narrow, Reach(left=(700, 340)), seconds=1.5, extend=extend, **SMALL) for extend in (False, True)
    )
    assert plain.leaves_frame
    assert not wide.leaves_frame
    assert wide.frames.shape[2] > plain.frames.shape[2]


def test_extending_never_passes_an_edge_that_cuts_the_person(person):
    waist_up = cropped(person, (200, 0), (500, 500))
    video = animate(waist_up, Reach(left=(560, 300)), seconds=1.5, extend=True, **SMALL)
    assert video.size[0] > 1.1 * video.size[1]
    assert video.size[1] * video.actor.torso**-1 * video.torso == pytest.approx(500, abs=3)


def test_on_a_new_background_the_person_is_opaque_and_has_no_pale_outline(person):
    soft = blur(person.marks.mask, 1.5)[..., None]
    dark = replace(person, photo=np.uint8(30 * soft + 250 * (1 - soft)).repeat(3, axis=-1), plate=None)
    frames = animate(dark, Reach(left=(690, 230)), seconds=1, background="transparent", **SMALL).frames[::7]
    assert (frames[..., :3].max(axis=-1) * (frames[..., 3] / 255)).max() < 50
    for frame in frames:
        assert frame[grow(binary_fill_holes(frame[..., 3] > 230), -3), 3].min() > 245


@pytest.mark.parametrize("target", [(53, 525), (448, 3000), (5000, -900), (700, 100), (430, 340), (182, 201)])
def test_the_body_comes_to_rest_wherever_the_target_is(person, target):
    poses = animate(person, Reach(right=target), seconds=20, still=True).poses[90:]
    assert np.linalg.norm(poses - poses[0], axis=-1).max() < 0.01 * person.marks.torso


def test_an_idle_arm_swings_after_a_bump_and_settles(person):
    video = animate(person, pushes=[Push(0.5, "chest", (300, 0))], seconds=4, still=True)
    hand, head = (miss(video, name, joint(video, name)[15]) for name in ("left_wrist", "head"))
    assert hand.max() > 0.3 * head.max() and hand[-1] < 0.03
