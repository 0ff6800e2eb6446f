"""Rig folders, as users edit them."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from jaxanim import InputError, Person
from jaxanim.rig.parts import PALETTE, Part

BAG, HAND = (640, 600, 700, 660), (590, 540, 640, 610)
"""Boxes on the example's background, and about its left hand."""


@pytest.fixture
def rig(person, tmp_path):
    person.save(tmp_path / "rig")
    return tmp_path / "rig"


def paint(path, box, colour, convert=lambda image: image):
    image = convert(Image.open(path))
    ImageDraw.Draw(image).rectangle(box, colour)
    image.save(path)


def edit(rig, **changes):
    label = json.loads((rig / "keypoints.json").read_text())
    label["keypoints"] |= changes.pop("keypoints", {})
    (rig / "keypoints.json").write_text(json.dumps(label | changes))


def test_a_saved_rig_reads_back_the_same(person, rig):
    marks = Person.from_photo(rig).marks
    assert Image.open(rig / "parts.png").mode == "P"
    np.testing.assert_array_equal(Image.open(rig / "parts.png"), person.marks.parsing.parts)
    np.testing.assert_array_equal(marks.parsing.parts, person.marks.parsing.parts)
    np.testing.assert_array_equal(marks.mask, person.marks.mask)


@pytest.mark.parametrize(
    ("colour", "convert"),
    [
        (8, lambda image: image),
        (tuple(PALETTE[8]), lambda image: image.convert("RGB")),
        (tuple(PALETTE[8]), lambda image: image.remap_palette([8, 7, 6, 5, 4, 3, 2, 1, 0])),
        (8, lambda image: Image.fromarray(np.array(image))),
    ],
    ids=["palette", "rgb", "reordered", "numbers"],
)
def test_repainted_parts_and_an_edited_mask_each_decide_where_they_changed(person, rig, colour, convert):
    paint(rig / "parts.png", BAG, colour, convert)
    paint(rig / "mask.png", HAND, 0)
    paint(rig / "mask.png", (350, 600, 380, 620), 255)
    marks = Person.from_photo(rig).parsed
    places = ([630, 568, 610, 400], [670, 612, 355, 448])
    assert marks.parsing.parts[places].tolist() == [Part.CARRIED, 0, Part.RIGHT_LEG, Part.TRUNK]
    assert marks.mask[places].tolist() == [1, 0, 1, 1]


def test_a_colour_of_no_part_is_refused_with_its_place(rig):
    paint(rig / "parts.png", BAG, (128, 128, 128), lambda image: image.convert("RGB"))
    with pytest.raises(InputError, match=r"no part at x 64\d, y 60\d"):
        Person.from_photo(rig)


def test_an_older_rig_gets_parts_and_its_edited_mask_decides_the_outline(rig):
    (rig / "parts.png").unlink()
    (rig / "parser.png").unlink()
    edit(rig, version=1, mask_is_exact=False)
    paint(rig / "mask.png", (400, 690, 500, 768), 0)
    paint(rig / "mask.png", (500, 600, 570, 700), 255)
    parts = Person.from_photo(rig).parsed.parsing.parts
    assert parts[[440, 440, 400, 740], [568, 328, 448, 470]].tolist() == [Part.LEFT_ARM, Part.RIGHT_ARM, Part.TRUNK, 0]
    assert parts[660, 550]


def test_one_hidden_joint_needs_no_list(rig):
    edit(rig, hidden="left_elbow")
    assert Person.from_photo(rig).marks.hidden == ("left_elbow",)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"keypoints": {"left_wrist": [60050, 526, 0]}}, "left_wrist is too far"),
        ({"keypoints": {"left_wrist": [600, 526]}}, "keypoints.left_wrist"),
        ({"fingers": {"left": [[6005, 540]] * 21}}, "left fingers are too far"),
        ({"hidden": ["left_elbo"]}, "hidden"),
    ],
)
def test_a_mistyped_keypoint_is_named(rig, changes, message):
    edit(rig, **changes)
    with pytest.raises(InputError, match=message):
        Person.from_photo(rig)


def test_a_trailing_comma_gets_its_line(rig):
    (rig / "keypoints.json").write_text('{"format": "rig",\n"version": 2,\n"hidden": ["left_elbow",]\n}')
    with pytest.raises(InputError, match="line 3"):
        Person.from_photo(rig)
