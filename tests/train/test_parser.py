import json

import numpy as np
import pytest
from PIL import Image

from jaxanim.data.labelled import labelled_photos
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.rig.parts import Part
from jaxanim.train.parser import targets

from support.training import logged

BODIES = ["background", "forearm and hand", "trunk", "lower leg", "head", "upper leg", "upper arm"]
SETS = {
    "bodies": (BODIES, [0, 4, 4, 2, 6, 6, 5, 5, 0]),
    "clothes": (["null", "skin", "hair", "sweater", "jeans", "bag"], [0, 1, 2, 3, 3, 3, 4, 4, 5]),
}


@pytest.fixture
def labelled(person, tmp_path):
    """Five copies of the example in each kind of set."""
    for name, (classes, of_parts) in SETS.items():
        (folder := tmp_path / "labelled" / name).mkdir(parents=True)
        (folder / "classes.txt").write_text("\n".join(classes))
        for number in range(5):
            Image.fromarray(person.photo).save(folder / f"{number}.jpg", quality=95)
            Image.fromarray(np.uint8(of_parts)[person.marks.parsing.parts]).save(folder / f"{number}.png")
    return tmp_path / "labelled"


def test_labels_always_allow_the_true_class_and_rule_most_out(person, labelled):
    truth = targets.OF_PARTS[person.marks.parsing.parts]
    for photo in labelled_photos(labelled)[::5]:
        allowed = targets.target_of(photo, person.marks)[..., 0]
        assert (allowed & truth > 0).mean() > 0.999
        assert (allowed[person.marks.parsing.parts == Part.LEFT_ARM] == targets.ARM).mean() > 0.15


@pytest.mark.slow
def test_the_decoder_learns_and_is_scored_only_on_unseen_photos(cli, tmp_path, labelled):
    small = ["--width", 8, "--synthetic", 1, "--iterations", 4, "--updates", 40, "--batch", 4, "--patch", 6]
    assert cli("train", "parser", "--data", labelled, "-o", "run", *small, "--learning-rate", 0.01)[0] == 0
    assert logged(tmp_path / "run", "validation/arm_iou")[-1] > 0.6
    assert cli("evaluate", "parts", "--data", labelled, "--parser", "run", "--json", "parts.json")[0] == 0
    figures = json.loads((tmp_path / "parts.json").read_text())
    assert figures["photos"] == ["bodies/4", "clothes/4"]
    assert not set(figures["photos"]) & set(open_checkpoint("parser", tmp_path / "run").label["photos"])
    assert figures["arm_iou"] > 0.6
    assert figures["outline_iou"] > 0.9
