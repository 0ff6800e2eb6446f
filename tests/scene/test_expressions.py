"""Hands, head and eyes, through the Python API."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jaxanim
from jaxanim import Gesture, Hand, Look, Point, Reach, Timeline, animate
from jaxanim.motion.face import EYES
from jaxanim.motion.hand import INDEX_TIP, MIRRORS, SHAPES, bones_of, hand_points, turn_of
from jaxanim.rig.raster import stroke
from jaxanim.scene.liveliness import Liveliness

from support.common import SMALL, TARGET, joint
from support.people import cropped


def turns(video):
    """Of both hands, each as a right one. The last column is where its back faces."""
    return turn_of(video.hands * MIRRORS[:, None])


def nearest_shape(points):
    return min(SHAPES, key=lambda name: np.abs(SHAPES[name] - bones_of(points)[1]).sum())


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_is_read_back_from_its_points_in_any_view(name, rng):
    points = 37 * hand_points(Rotation.random(rng=rng).as_matrix(), SHAPES[name])
    np.testing.assert_allclose(bones_of(points)[1], SHAPES[name], atol=1e-3)


def test_a_shape_goes_with_any_goal_and_lasts_until_the_next(person):
    moves = Hand(left="peace"), Reach(left=TARGET), Reach(left=(600, 400)), Hand(left="fist"), jaxanim.Hold(1)
    hands = animate(person, Timeline(*moves)).hands[:, 0] * MIRRORS[0]
    assert [nearest_shape(hands[frame]) for frame in (30, 64, -1)] == ["peace", "peace", "fist"]


@pytest.mark.parametrize("name", ["wave", "point", "clap", "shrug", "stretch", "circles"])
def test_no_hand_turns_faster_than_a_persons(person, name):
    for hand in turns(animate(person, Gesture(name))).swapaxes(0, 1):
        frames = Rotation.from_matrix(hand)
        assert np.degrees((frames[1:] * frames[:-1].inv()).magnitude()).max() < 30


def test_a_wave_shows_the_palm_a_shrug_turns_both_up_and_a_clap_closes_them(person):
    wave, shrug, clap = (animate(person, Gesture(name)) for name in ("wave", "shrug", "clap"))
    assert turns(wave)[45, 1, 2, 2] > 0.8
    assert (turns(shrug)[45, :, 1, 2] > 0.5).all()
    assert (turns(clap)[43, :, 0, 2] < -0.7).all()


@pytest.mark.parametrize("place", [(700, 250), (230, 420), (470, 380)])
def test_a_fingertip_touches_a_point_in_reach(person, place):
    video = animate(person, Point(place), seconds=2)
    assert np.linalg.norm(video.hands[-1, :, INDEX_TIP, :2] - place, axis=-1).min() < 0.03 * video.torso


def test_a_finger_aims_at_a_point_out_of_reach(person):
    hand = animate(person, Point((3000, -200)), seconds=2).hands[-1, 0, :, :2]
    along, wanted = hand[INDEX_TIP] - hand[0], (3000, -200) - hand[0]
    assert along @ wanted / np.linalg.norm(along) / np.linalg.norm(wanted) > 0.99


def test_the_photos_hand_stays_at_rest_or_when_asked_for(person, reach):
    assert reach.frame_poses().expression.drawn[-1].tolist() == [1, 0]
    kept = animate(person, [Reach(left=TARGET), Hand(left="photo")], seconds=2)
    assert not kept.frame_poses().expression.drawn.any()


def test_the_head_turns_to_a_place_within_its_range_and_nods(person):
    right, below = (animate(person, Look(place), still=True) for place in ((9000, 150), (448, 900)))
    assert np.degrees(right.frame_poses().expression.head[-1, 0]) == pytest.approx(20, abs=2)
    assert np.degrees(below.frame_poses().expression.head[-1, 1]) > 12
    for name, axis in (("shake_head", 0), ("nod", 1)):
        swings = np.ptp(animate(person, Gesture(name), still=True).frame_poses().expression.head, axis=0)
        assert swings[axis] > np.radians(10) > 10 * swings[1 - axis]


def test_a_person_blinks_and_breathes_by_their_seed_unless_still(person):
    first, again, other, still = (
        animate(person, jaxanim.Hold(4), **options, **SMALL) for options in ({}, {}, {"seed": 1}, {"still": True})
    )
    assert (first.poses == again.poses).all() and (first.poses != other.poses).any()
    assert np.ptp(joint(first, "neck")[60:], axis=0).max() > 0.004 * first.torso
    assert not still.frame_poses().expression.lids.any()
    shut = int(Liveliness.at(np.arange(120), 0).lids.argmax())
    change = np.abs(first.frames[shut].astype(int) - first.frames[shut - 4]).max(axis=-1)
    eyes = stroke(change.shape, person.marks.face[EYES[:, 1], :2] * 256 / person.size[0], 4)
    assert change[eyes].max() > 60 > change[~eyes].max()


def test_openpose_has_hands_and_face_with_no_confidence_outside(person, tmp_path):
    animate(cropped(person, (0, 0), (660, 768)), Reach(left=(720, 340)), seconds=1.5).save_openpose(tmp_path / "a.json")
    (found,) = json.loads((tmp_path / "a.json").read_text())[-1]["people"]
    sure = {name: np.reshape(rows, (-1, 3))[:, 2].tolist() for name, rows in found.items()}
    assert sure["face_keypoints_2d"] == [1] * 70
    assert (sure["hand_right_keypoints_2d"], sure["hand_left_keypoints_2d"]) == ([1] * 21, [0] * 21)


@pytest.mark.parametrize("flags", ["--hand left:claw", "--hand peace", "--hand up:fist", "--point 3", "--look x,y"])
def test_a_bad_shape_or_place_gets_one_message(cli, flags):
    status, _, messages = cli("animate", *flags.split(), "-o", "a.mp4")
    assert status == 2
    assert "Traceback" not in messages


@pytest.mark.slow
def test_fingers_are_copied_from_a_video(person, tmp_path):
    animate(person, Hand(left="peace"), seconds=1.6).save(tmp_path / "a.mp4")
    assert nearest_shape(animate(person, jaxanim.Follow(tmp_path / "a.mp4")).hands[-1, 0] * MIRRORS[0]) == "peace"
