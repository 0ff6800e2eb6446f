import numpy as np
import pytest
from PIL import Image

from jaxanim import Person
from jaxanim.errors import InputError

from support.common import EXAMPLE_PHOTO

PARTS = {"head": 1, "chest": 3, "left_elbow": 4, "left_hand": 4, "right_elbow": 5, "right_hand": 5}
LEG_PARTS = {"left_knee": 6, "left_foot": 6, "right_knee": 7, "right_foot": 7}


@pytest.mark.parametrize(("body", "folder", "parts"), [("upper", "", PARTS), ("full", "standing", PARTS | LEG_PARTS)])
def test_each_example_has_parts_that_agree_with_its_mask_and_keypoints(body, folder, parts):
    marks, picture = Person.example(body).marks, Image.open(EXAMPLE_PHOTO.parent / folder / "parts.png")
    assert picture.mode == "P"
    np.testing.assert_array_equal(np.asarray(picture) == 0, marks.mask < 0.5)
    assert {name: picture.getpixel(marks.point(name).astype(int).tolist()) for name in parts} == parts


def test_an_unknown_body_has_no_example():
    with pytest.raises(InputError, match="'upper' or 'full'"):
        Person.example("legs")
