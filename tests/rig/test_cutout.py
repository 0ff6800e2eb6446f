"""The cut-out, on people whose parts are painted here, so that the right layers are known."""

from dataclasses import replace
from itertools import pairwise

import jax
import numpy as np
import pytest

import jaxanim
from jaxanim.data.video_pairs import Crop
from jaxanim.motion.body import FULL, UPPER
from jaxanim.rig.marks import chain
from jaxanim.rig.parts import LEGS, Part
from jaxanim.rig.raster import grow, polygon, stroke, touching

from support.people import MAGENTA, cropped, is_magenta, painted, posed

RAISED = {"left_elbow": (0.3, -0.5), "left_wrist": (0.3, -1.4)}
"""Torso lengths from where the example has them."""


def line(person, radius, *points):
    """Points are keypoints' names, or a name and an offset in torso lengths."""
    marks = person.marks
    places = [
        marks.point(at) if isinstance(at, str) else marks.point(at[0]) + marks.torso * np.array(at[1:]) for at in points
    ]
    return stroke(person.photo.shape, np.stack(places), radius * marks.torso)


def in_one_piece(person, moves):
    _, covered, _ = posed(person, UPPER, moves)
    return (touching(covered, grow(covered, -12)) == covered).all()


def test_an_arm_under_hair_keeps_its_width_and_its_own_cloth(person):
    hair = line(person, 0.09, ("head", 0.2, 0), ("left_shoulder", 0.03, 0), ("left_shoulder", 0.1, 0.22))
    hairy = painted(person, hair, Part.HAIR)
    (frame, covered, at), (_, bare, plain) = (posed(someone, UPPER, RAISED) for someone in (hairy, person))
    assert not any(layer.mirrored for layer in hairy.cutout(UPPER).layers)
    assert (
        np.abs(
            at("left_shoulder", "left_elbow", "left_elbow") - plain("left_shoulder", "left_elbow", "left_elbow")
        ).max()
        < 40
    )
    assert (bare & ~grow(covered, 1)).sum() < 5
    assert is_magenta(frame).sum() == pytest.approx(is_magenta(posed(hairy, UPPER, {"head": (0, 0)})[0]).sum(), rel=0.2)


def test_an_arm_that_is_wholly_hidden_takes_its_twins_pixels_and_is_doubted(person):
    parsing = person.marks.parsing
    armless = painted(person, parsing.parts == Part.LEFT_ARM, Part.TRUNK)
    _, _, at = posed(armless, UPPER, RAISED)
    assert not is_magenta(at("left_elbow", "left_wrist"))
    assert (armless.doubts(), person.doubts()) == (["the left arm is hidden"], [])


def test_a_held_thing_goes_with_its_hand_whole_and_upright(person):
    holding = painted(person, line(person, 0.12, ("left_hand", 0, 0.2), ("left_hand", 0, 0.45)), Part.CARRIED)
    before, after = (posed(holding, UPPER, moves)[0] for moves in ({"head": (0, 0)}, RAISED))
    rows, earlier = (np.argwhere(is_magenta(frame))[:, 0] for frame in (after, before))
    assert np.ptp(rows) == pytest.approx(np.ptp(earlier), abs=5)  # the fingers cover its top
    assert rows.max() < earlier.min()
    assert in_one_piece(holding, RAISED)
    assert holding.doubts() == []


def test_a_thing_that_is_held_in_front_of_the_body_is_doubted(person):
    holding = painted(person, line(person, 0.22, ("left_hand", -0.1, 0.3), ("left_hand", -0.8, 0.3)), Part.CARRIED)
    assert holding.doubts() == ["the left hand holds something in front of the body"]


def test_a_bag_on_a_shoulder_stays_whole_with_the_trunk(person):
    bag = line(person, 0.02, ("left_shoulder", -0.12, -0.05), ("left_hip", 0.2, -0.3))
    bag |= line(person, 0.15, ("left_hip", 0.2, -0.3), ("left_hip", 0.45, -0.3))
    wearing = painted(person, bag & (person.marks.parsing.parts != Part.LEFT_ARM), Part.CARRIED)
    frame, _, at = posed(wearing, UPPER, RAISED)
    assert is_magenta(at("pelvis", offset=(0.64, -0.3)))  # the forearm hid this
    assert not is_magenta(frame[:, 175:][:110]).any()
    assert in_one_piece(wearing, RAISED)


def test_a_flank_goes_on_straight_where_an_arm_hid_it(person):
    bite = line(person, 0.1, "left_elbow", ("spine", 0.26, 0))
    bitten = painted(person, bite, Part.LEFT_ARM)
    (frame, covered, _), whole = posed(bitten, UPPER, RAISED), posed(person, UPPER, RAISED)[1]
    assert (whole & ~grow(covered, 1.5)).sum() < 5
    assert not is_magenta(frame[150:]).any()


def test_stripes_go_on_under_a_lifted_arm(person):
    rows = np.arange(person.size[1])[:, None, None] // 10 % 2
    trunk, arm = (
        person.marks.parsing.parts == Part.TRUNK,
        line(person, 0.07, ("spine", 0.05, -0.2), ("spine", 0.05, 0.2)),
    )
    striped = replace(person, photo=np.where(trunk[..., None], np.uint8(200 * rows), person.photo))
    cutout = painted(striped, arm, Part.LEFT_ARM).cutout(UPPER)
    size = cutout.background.alpha.shape[::-1]
    errors = np.abs(cutout.layers[0].paint.astype(int) - cutout.from_photo.resample(striped.photo, size))
    assert errors[cutout.from_photo.relabel(arm, size)].mean() < 30  # a smooth fill is 100 off


def test_the_background_is_never_filled_from_a_bystander(person):
    beside = line(person, 0.25, ("left_elbow", 0.35, -0.5), ("left_elbow", 0.5, 0.5)) & (person.marks.mask < 0.1)
    marks = replace(person.marks, parsing=replace(person.marks.parsing, bystanders=beside))
    photo = np.where(beside[..., None], MAGENTA, person.photo)
    known, unknown = (jaxanim.Person(photo, used).cutout(UPPER).background for used in (marks, person.marks))
    assert not is_magenta(known.paint[known.seen < 0.5]).any()
    assert is_magenta(unknown.paint[unknown.seen < 0.5]).any()


def test_a_forearm_cut_by_the_frame_keeps_its_width_and_colour_and_gets_a_drawn_hand(person):
    wrist, hand = (person.marks.points[f"left_{part}"] for part in ("wrist", "hand"))
    skin = person.photo[round(hand[1]), round(hand[0])]
    short = cropped(person, (0, 0), (person.size[0], round(wrist[1]) - 40))
    (_, covered, at), (_, whole, plain) = (posed(someone, UPPER, RAISED) for someone in (short, person))
    cuff = ("left_elbow", *["left_wrist"] * 3)
    assert np.abs(at(*cuff) - plain(*cuff)).max() < 30
    assert (whole & ~grow(covered, 1.5))[96:110].sum() < 5
    video = jaxanim.animate(short, jaxanim.Reach(left=(690, 230)), seconds=1.5, size=256)
    x, y = np.round(video.hands[-1, 0, [0, 9], :2].mean(axis=0) * 256 / short.size[0]).astype(int)
    assert np.abs(video.frames[-1, y, x] - skin.astype(int)).max() < 35


def test_a_wrist_off_the_person_leaves_no_floating_forearm(person):
    away = {name: person.marks.points[name] + [150, -120] for name in ("left_wrist", "left_hand")}
    wrong = replace(person, marks=replace(person.marks, points=person.marks.points | away))
    found = wrong.cutout(UPPER).keypoints()[UPPER.joints.index("left_wrist")]
    assert np.linalg.norm(found - person.marks.points["left_wrist"]) < 0.12 * person.marks.torso
    assert wrong.doubts() == ["the left arm's keypoints are off the person"]


@pytest.mark.parametrize("skirt", [True, False], ids=["skirt", "trousers"])
def test_a_skirt_spreads_between_the_legs_and_trousers_part(skirt):
    person = jaxanim.Person.example("full")
    hem = np.stack([person.marks.points[name] for name in ("left_hip", "left_knee", "right_knee", "right_hip")])
    dressed = painted(person, grow(polygon(person.photo.shape, hem), 35), Part.TRUNK)
    for leg in () if skirt else LEGS:
        dressed = painted(person if leg == LEGS[0] else dressed, person.marks.parsing.parts == leg, leg)
    _, _, at = posed(dressed, FULL, {"left_knee": (0.45, -0.2), "left_ankle": (0.9, -0.4)})
    assert is_magenta(at("left_hip", "left_knee", "left_knee", "left_knee"))
    assert is_magenta(at("left_knee", "right_knee", offset=(0, -0.12))) == skirt


def test_a_shoe_goes_with_its_leg():
    person = jaxanim.Person.example("full")
    shoe = line(person, 0.2, "left_foot") & (person.marks.parsing.parts == Part.LEFT_LEG)
    shod = painted(person, shoe, Part.LEFT_LEG)
    before, after = (
        np.argwhere(is_magenta(posed(shod, FULL, {"left_ankle": move})[0])) for move in ((0, 0), (0.6, -0.3))
    )
    assert len(after) == pytest.approx(len(before), rel=0.25)
    assert after[:, 1].min() > before[:, 1].max()


@pytest.mark.parametrize("seed", range(8))
def test_any_corrections_of_the_limbs_or_parts_still_give_a_rig(seed):
    rng, body = np.random.default_rng(seed), (UPPER, FULL)[seed % 2]
    person = jaxanim.Person.example(body.name)
    points, size = dict(person.marks.points), np.array(person.size)
    for effector in body.effectors:
        for parent, name in pairwise(chain(effector)):
            places = [points[name], points[parent], rng.uniform(-0.3, 1.3, 2) * size, rng.uniform(0, 1, 2) * size]
            points[name] = places[rng.integers(4)].clip(0, size - 1) if "elbow" in name else places[rng.integers(4)]
    repainted = (
        np.uint8([0, *rng.integers(1, len(Part), len(Part) - 1)]) if seed > 3 else np.arange(len(Part), dtype="u1")
    )
    parsing = replace(person.marks.parsing, parts=repainted[person.marks.parsing.parts])
    marks = replace(person.marks, points=points, exact=rng.random() < 0.5, parsing=parsing)
    rig = Crop.around(marks, 5).rig(replace(person, marks=marks), body)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(rig))
    assert (rig.textures[0] >> 24).max() == 255
