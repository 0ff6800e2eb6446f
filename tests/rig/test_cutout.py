"""The cut-out's repairs, on pictures whose faults are known."""

from dataclasses import replace
from itertools import pairwise

import jax
import numpy as np
import pytest

import jaxanim
from jaxanim.data.video_pairs import Crop
from jaxanim.motion.body import FULL, UPPER
from jaxanim.rig.cut.fill import mirror_fill
from jaxanim.rig.marks import chain
from jaxanim.rig.raster import polygon, stroke
from jaxanim.rig.transform import Transform
from jaxanim.runtime.sharding import Sharding
from jaxanim.video.chunks import draw_chunks

MAGENTA = np.uint8([255, 0, 255])


def is_magenta(pixels):
    return pixels[..., [0, 2]].astype(int).min(axis=-1) - pixels[..., 1] > 150


def with_magenta(person, place):
    marks = replace(person.marks, mask=np.maximum(person.marks.mask, place))
    return replace(person, photo=np.where(place[..., None], MAGENTA, person.photo), marks=marks)


def posed(person, body, moves):
    """A frame in which these joints have moved by so many torso lengths, and a function from joints to its pixels."""
    rig = Crop.around(person.marks, 4 + 3 * (body is FULL)).rig(person, body)
    pose = np.array(rig.keypoints)
    pose[body.index(*moves)] += rig.torso * np.array(list(moves.values()))
    frame = draw_chunks(None, rig, pose[None], rig.depth[None], Sharding.of(1))[0]

    def at(*names, offset=(0, 0)):
        x, y = np.round(pose[body.index(*names)].mean(axis=0) + rig.torso * np.array(offset)).astype(int)
        return frame[y, x].astype(int)

    return frame, at


def test_an_arm_that_is_hidden_takes_its_twins_pixels(person):
    arm = np.stack([person.marks.points[f"left_{part}"] for part in ("elbow", "wrist")])
    photo = np.where(stroke(person.photo.shape, arm, 40)[..., None], MAGENTA, person.photo)

    def magenta_in_the_air(**marks):
        hidden = replace(person, photo=photo, marks=replace(person.marks, **marks))
        frame = jaxanim.animate(hidden, jaxanim.Reach(left=(700, 200)), seconds=1.3, size=256).frames[-1, :100]
        return is_magenta(frame).sum()

    assert magenta_in_the_air(hidden=("left_elbow", "left_wrist")) < 0.5 * magenta_in_the_air(
        depth=person.marks.depth | {"right_elbow": 1, "right_wrist": 1}
    )
    assert not any(layer.mirrored for layer in person.cutout(UPPER).layers)


def test_stripes_go_on_under_a_lifted_arm(whole_person):
    from jaxanim.rig.cut.trunk import _cloth

    marks, shape = whole_person.marks, whole_person.photo.shape
    stripes = np.broadcast_to(np.uint8(np.arange(shape[0]) // 5 % 2 * 200)[:, None, None], shape).copy()
    gap = stroke(shape, marks.point("spine")[None], 9)
    filled = _cloth(np.where(gap[..., None], np.uint8(90), stripes), marks, ~gap, gap)
    assert np.abs(filled - stripes)[gap].mean() < 65  # a smooth fill is 100 off


def test_a_horizon_goes_on_behind_a_leg():
    view = np.repeat(np.uint8([[[200, 220, 255]], [[40, 90, 30]]]), 30, axis=0).repeat(80, axis=1)
    leg = stroke(view.shape, np.array([[40.0, 0], [40, 60]]), 12)
    errors = np.abs(mirror_fill(np.where(leg[..., None], MAGENTA, view), ~leg, 3.0) - view)
    assert errors[:, [31, 32, 48, 49]].max() < 12


def test_a_thing_on_a_plain_wall_leaves_no_echo_behind_an_arm():
    wall = np.full((120, 160, 3), 180, np.uint8)
    wall[:, 30:42] = 20
    wall[::4, :30] = 60
    arm = stroke(wall.shape, np.array([[95.0, 0], [95, 120]]), 32)
    assert np.abs(mirror_fill(wall, ~arm, 3.0) - 180)[:, 75:125].max() < 25


def test_a_bystanders_face_is_not_mirrored_behind_the_arm(person, rng):
    marks, (x, y) = person.marks, person.marks.points["head"].round().astype(int)
    skin, beside = person.photo[y, x], marks.points["left_elbow"] + [0.33 * marks.torso, 0]
    face = stroke(person.photo.shape, beside + marks.torso * np.array([[0, -0.05], [0, 0.05]]), 0.15 * marks.torso)
    leaves = rng.integers(0, 160, (*person.photo.shape[:2], 1), np.uint8) * np.uint8([[[0, 1, 0]]])
    leaves = leaves.repeat(6, 0).repeat(6, 1)[: len(face), : face.shape[1]]
    photo = np.where(marks.mask[..., None] > 0, person.photo, np.where(face[..., None], skin, leaves))
    cutout = replace(person, photo=photo, plate=None).cutout(UPPER)
    arm = stroke(cutout.background.seen.shape, cutout.marks.points["left_elbow"][None], 0.04 * cutout.marks.torso)
    assert cutout.background.paint[arm][:, 0].mean() < 0.5 * skin[0]


@pytest.mark.parametrize("midriff", [False, True], ids=["scrap", "midriff"])
def test_skin_beside_a_bare_arm_is_painted_over_only_if_it_is_the_arms(person, midriff):
    marks, head = person.marks, person.marks.points["head"].round().astype(int)
    skin, middle = person.photo[head[1], head[0]], marks.point("spine")
    wrist = middle + [0, 0.05 * marks.torso]
    points = marks.points | {"left_wrist": wrist, "left_hand": wrist - [0.15 * marks.torso, 0]}
    missed = (points["left_elbow"] + 3 * wrist) / 4 + [0, 0.16 * marks.girth]
    bare = stroke(person.photo.shape, np.stack([points["left_elbow"], wrist]), 0.09 * marks.girth)
    bare |= stroke(
        person.photo.shape, np.stack([missed, missed + [0, 0.45 * midriff * marks.girth]]), 0.09 * marks.girth
    )
    photo = np.where(bare[..., None], skin, person.photo)
    cutout = replace(person, photo=photo, marks=replace(marks, points=points)).cutout(UPPER)
    x, y = cutout.from_photo(missed + [0, 0.05 * marks.girth]).round().astype(int)
    trunk = cutout.layers[0]
    assert trunk.seen[y, x] == pytest.approx(midriff * 1.0, abs=0.01)
    assert midriff or np.abs(trunk.paint[y, x].astype(int) - skin).max() > 40


def test_a_raised_arms_loose_sleeve_does_not_stay_on_the_trunk(person):
    marks, shoulder = person.marks, person.marks.points["left_shoulder"]
    arm = shoulder + marks.torso * np.outer([0.55, 1.0, 1.15], [0.85, -0.5])
    points = marks.points | dict(zip(("left_elbow", "left_wrist", "left_hand"), arm, strict=True))
    hem = (shoulder + 2 * arm[0]) / 3 + [0.15 * marks.girth, 0.3 * marks.girth]
    sleeve = stroke(person.photo.shape, np.stack([shoulder, arm[2]]), 0.1 * marks.girth)
    sleeve |= stroke(person.photo.shape, np.stack([shoulder, hem]), 0.1 * marks.girth)
    cutout = with_magenta(replace(person, marks=replace(marks, points=points)), sleeve).cutout(UPPER)
    x, y = cutout.from_photo(hem).round().astype(int)
    assert cutout.layers[0].alpha[y, x] == 0


def test_a_hand_beyond_the_frame_is_modelled_in_the_persons_colour(person):
    wrist, hand = (person.marks.points[f"left_{part}"] for part in ("wrist", "hand"))
    rows, skin = round(wrist[1]), person.photo[round(hand[1]), round(hand[0])]
    marks = person.marks.moved(Transform(1, (0, 0)), person.marks.mask[:rows])
    cropped = replace(person, photo=person.photo[:rows], marks=marks, plate=None)
    elbow = (person.marks.points["left_elbow"] - wrist) / person.marks.torso
    _, at = posed(cropped, UPPER, {"left_elbow": (0.3, -0.3), "left_wrist": elbow + (0.3, -0.8)})
    assert np.abs(at("left_wrist", offset=(0, -0.13)) - skin).max() < 35
    assert np.abs(at("left_wrist", offset=(0, -0.45)) - skin).max() > 35


def test_a_scrap_at_an_arms_edge_does_not_travel_with_it(person):
    elbow, wrist = (person.marks.points[f"left_{part}"] for part in ("elbow", "wrist"))
    middle = np.round((elbow + wrist) / 2).astype(int)
    edge = middle + [np.argmin(person.marks.mask[middle[1], middle[0] :] > 0.5), 0]
    scrappy = with_magenta(person, stroke(person.photo.shape, edge[None].astype(float), 7))
    assert is_magenta(posed(scrappy, UPPER, {"left_wrist": (0, 0)})[0]).any()
    assert not is_magenta(posed(scrappy, UPPER, {"left_elbow": (0.3, -0.4), "left_wrist": (0.5, -1.0)})[0]).any()


@pytest.mark.parametrize("skirt", [True, False], ids=["skirt", "trousers"])
def test_a_skirt_spreads_between_the_legs_and_trousers_part(whole_person, skirt):
    points, torso, shape = whole_person.marks.points, whole_person.marks.torso, whole_person.photo.shape
    legs = [np.stack([points[f"{side}_{part}"] for part in ("hip", "knee", "ankle")]) for side in ("left", "right")]
    cloth = np.any([stroke(shape, leg[: 3 - skirt], 0.17 * torso) for leg in legs], axis=0)
    cloth |= polygon(shape, np.vstack([legs[0][:2], legs[1][1::-1]])) & skirt
    dressed = with_magenta(whole_person, cloth)
    _, at = posed(dressed, FULL, {"left_knee": (0.45, -0.2), "left_ankle": (0.9, -0.4)})
    assert is_magenta(at("left_hip", "left_knee", "left_knee", "left_knee"))
    assert is_magenta(at("left_knee", "right_knee", offset=(0, -0.12))) == skirt


@pytest.mark.parametrize("seed", range(6))
def test_any_corrections_of_the_limbs_still_give_a_rig(person, whole_person, seed):
    rng, (someone, body) = np.random.default_rng(seed), [(person, UPPER), (whole_person, FULL)][seed % 2]
    points, size = dict(someone.marks.points), np.array(someone.size)
    for effector in body.effectors:
        for parent, name in pairwise(chain(effector)):
            places = [points[name], points[parent], rng.uniform(-0.3, 1.3, 2) * size, rng.uniform(0, 1, 2) * size]
            points[name] = places[rng.integers(4)].clip(0, size - 1) if "elbow" in name else places[rng.integers(4)]
    marks = replace(someone.marks, points=points, exact=rng.random() < 0.5)
    rig = Crop.around(marks, 5).rig(replace(someone, marks=marks), body)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(rig))
    assert (rig.textures[0] >> 24).max() == 255
