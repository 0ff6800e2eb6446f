"""Algorithm 1 with the shipped weights, through the Python API."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from conftest import compilations, joint, miss

import jaxanim
from jaxanim import Push, Reach, Torque, Track, animate
from jaxanim.arrays import take
from jaxanim.rig.raster import grow, stroke

TARGET = (690, 230)
SMALL = {"size": 256}


@pytest.fixture(scope="module")
def reach(person):
    return animate(person, Reach(left=TARGET), seconds=2, **SMALL)


def test_a_wrist_reaches_its_target_and_the_other_stays(reach):
    assert miss(reach, "left_wrist", TARGET)[45:].max() < 0.02
    assert miss(reach, "right_wrist", joint(reach, "right_wrist")[0]).max() < 0.06


def test_the_first_frame_is_the_photo_and_the_second_does_not_jump(person):
    video = animate(person, Reach(left=TARGET), seconds=0.2)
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
    videos = [animate(person, pushes=[push(size)], seconds=2.1) for size in (0.5, 1, -1)]
    soft, hard, opposite = ((joint(video, name)[15:, 0] - joint(video, name)[15, 0]) / video.torso for video in videos)
    assert 0.01 < soft.max() < hard.max()
    assert opposite.min() < -0.02
    assert max(abs(hard[45]), abs(opposite[45])) < 0.05


def test_wild_requests_stay_finite_and_stretch_no_limb(person):
    video = animate(person, Reach((1e9, -1e9), (0, 1e6)), [Push(0.2, "head", (1e9, 1e8), 2)], seconds=1, **SMALL)
    assert np.linalg.norm(joint(video, "left_wrist") - joint(video, "left_elbow"), axis=-1).max() < 0.8 * video.torso
    assert video.frames.std() > 10


def test_a_minute_at_ease_does_not_drift(person):
    video = animate(person, pushes=[Push(0, "chest", (0, 0))], seconds=60)
    assert np.linalg.norm(video.poses[-1] - video.poses[0], axis=-1).mean() < 0.01 * video.torso


def test_chunks_equal_one_scan_and_vmap_equals_a_loop(person, models, reach):
    other = animate(person, Reach(right=(200, 300)), seconds=2, **SMALL)
    inputs = [(video.actor, video.start, take(video.cues, slice(24))) for video in (reach, other)]
    both = jax.vmap(jaxanim.synthesize, (None, 0, 0, 0))(
        models, *jax.tree.map(lambda *leaves: np.stack(leaves), *inputs)
    )
    for number, video in enumerate((reach, other)):
        width, height = video.size
        assert np.abs(np.asarray(both.frames[number, :, :height, :width], int) - video.frames[:24]).mean() < 0.01
        np.testing.assert_allclose(
            (both.keypoints[number] + 0.5) * person.size[0] / width - 0.5, video.poses[:24], atol=0.05
        )


def test_a_new_goal_push_duration_or_photo_compiles_nothing(person, reach, tmp_path):
    reach.save(tmp_path / "first.mp4")
    marks = person.marks.moved(1.0, np.array([60.0, 40.0]), person.marks.mask[40:700, 60:])
    other = replace(person, photo=255 - person.photo[40:700, 60:], marks=marks, plate=None)
    with compilations() as compiled:
        animate(other, Reach(right=(150, 300)), [Push(0.3, "head", (40, 0))], seconds=1.3, **SMALL).save(
            tmp_path / "a.mp4"
        )
        animate(person, seconds=0.5, size=200).save(tmp_path / "b.mp4")
        assert compiled == []
        jax.jit(lambda x: x + 1)(0)
        assert compiled, "the probe itself must notice a compilation"


def test_fps_only_resamples_and_size_never_changes_poses(person, reach):
    slow = animate(person, Reach(left=TARGET), seconds=2, fps=10, **SMALL)
    np.testing.assert_allclose(slow.poses, reach.poses[::3], atol=1e-3)
    assert np.abs(slow.frames.astype(int) - reach.frames[::3]).mean() < 0.01
    assert (animate(person, Reach(left=TARGET), seconds=2).poses == reach.poses).all()


def test_sampling_depends_on_the_seed_alone(person, reach):
    first, again, other = (
        animate(person, Reach(left=TARGET), seconds=2, sample=True, seed=seed).poses for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()
    assert (first != reach.poses).any()


def test_extending_keeps_a_wrist_in_the_picture(person):
    marks = person.marks.moved(1.0, np.zeros(2), person.marks.mask[:, :660])
    narrow = replace(person, photo=person.photo[:, :660], marks=marks, plate=None)
    plain, wide = (
        animate(narrow, Reach(left=(700, 340)), seconds=1.5, extend=extend, **SMALL) for extend in (False, True)
    )
    assert plain.leaves_frame
    assert not wide.leaves_frame
    assert wide.frames.shape[2] > plain.frames.shape[2]


def test_tiles_paint_exactly_what_a_whole_pass_does(models, reach, monkeypatch):
    from jaxanim.picture.draw import draw
    from jaxanim.picture.pixels import rgb

    rig = reach.actor.rig
    keypoints = (reach.poses[40] + 0.5) * 256 / 896 - 0.5
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    whole = jax.jit(lambda *arguments: rgb(draw(*arguments)))(
        rig, models.generator, np.float32(keypoints), reach.depths[40]
    )
    assert np.quantile(np.abs(np.asarray(whole, int)[: reach.size[1]] - reach.frames[40]), 0.9999) <= 1


def test_a_still_pose_gives_identical_frames(person, models, reach):
    from jaxanim.fleet import Fleet
    from jaxanim.picture.painter import Painter

    rig = reach.actor.rig
    keypoints = np.tile((reach.poses[40] + 0.5) * 256 / 896 - 0.5, (9, 1, 1))
    frames = Painter(rig.replace(rest=rig.photo), models.generator, Fleet.of()).frames(
        keypoints, reach.depths[[40] * 9]
    )
    assert (frames == frames[0]).all()


def test_the_generator_leaves_the_face_the_hands_and_the_background_alone(person, models):
    goal, options = Reach(left=(470, 400)), {"seconds": 1.5, **SMALL}
    painted, plain = (animate(person, goal, models=own, **options) for own in (models, models.replace(generator=None)))
    changed, scale = (painted.frames[-1] != plain.frames[-1]).any(axis=-1), 256 / 896
    assert changed.sum() > 200
    for name in ("head", "left_wrist"):
        assert not changed[stroke(changed.shape, scale * joint(plain, name)[-1:], 0.12 * plain.torso * scale)].any()
    assert not changed[:, :60].any()
