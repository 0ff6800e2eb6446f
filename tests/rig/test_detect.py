import subprocess
import sys

import numpy as np
import pytest

import jaxanim
from jaxanim.rig.detect.people import detect

REAL = [
    "open/photos/yogait_arms_down.jpg",
    *(f"measure_only/photos/{name}.jpg" for name in ("street_short_sleeves", "studio_purple_tshirt")),
]


@pytest.mark.parametrize("name", REAL)
def test_the_detector_finds_a_real_wrist_at_its_target(real_data, name):
    person = jaxanim.Person.from_photo(real_data / name)
    target = person.marks.points["left_shoulder"] + person.marks.torso * np.array([0.25, 0.1])
    video = jaxanim.animate(person, jaxanim.Reach(left=target), seconds=1.6, size=512)
    found = detect(video.frames[-1])[0].points["left_wrist"] * max(person.size) / 512
    assert np.linalg.norm(found - target) < 0.12 * video.torso


@pytest.mark.parametrize(
    "name",
    ["arms_cropped.png", "head_cropped.jpg", "head_only.jpg", "no_person.jpg", "several_skiers.jpg", "side_view.jpg"],
)
def test_real_photos_that_cannot_work_are_refused(real_data, name):
    with pytest.raises(jaxanim.InputError, match="Use "):
        jaxanim.Person.from_photo(real_data / "measure_only" / "photos" / f"hard_{name}")


def test_finding_a_person_does_not_import_jax():
    code = "import sys, jaxanim.rig.person, jaxanim.rig.detect.people; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
