import numpy as np
import pytest

from jaxanim import InputError, Person
from jaxanim.rig.parse import backbone
from jaxanim.rig.parts import ARMS, Part
from jaxanim.rig.raster import iou


def test_the_backbone_equals_the_published_model(person):
    """The values are those of Hugging Face's `Dinov2Model` on this crop, standardised."""
    tokens = backbone.features(backbone.load_backbone(), person.photo[150:654, 280:616])
    np.testing.assert_allclose(tokens[6, 12, ::200], [-0.962, -0.915, 0.474, -2.009, 1.148, -0.059], atol=0.02)


def test_the_shipped_parser_finds_the_parts_of_a_drawing_that_it_never_saw(person):
    found, truth = Person.from_photo(person.photo).parsed, person.marks.parsing.parts
    assert iou(found.mask > 0.5, truth > 0) > 0.95
    assert all(
        iou(found.parsing.parts == part, truth == part) > 0.7 for part in (Part.FACE, Part.HAIR, Part.TRUNK, *ARMS)
    )


def test_the_examples_need_no_download(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXANIM_MODELS", str(tmp_path))
    backbone.load_backbone.cache_clear()
    assert cli("animate", "--seconds", 0.1, "--size", 256, "-o", "a.mp4")[0] == 0
    with pytest.raises(InputError, match=r"dinov2-small\.safetensors is missing"):
        backbone.load_backbone()


def test_only_the_chosen_person_is_marked_and_the_other_is_a_bystander(real_data):
    one = Person.from_photo(real_data / "open/photos/yogait_arms_down.jpg")
    x, torso = one.marks.point("pelvis")[0], one.marks.torso
    half = one.photo[:, round(x - 0.7 * torso) : round(x + 0.7 * torso)]
    parsing = Person.from_photo(np.hstack([half, half]), person=1).parsed.parsing
    chosen, other = (parsing.parts[:, : half.shape[1]] > 0), np.s_[:, half.shape[1] :]
    assert (parsing.parts[other] > 0).sum() < 0.03 * chosen.sum()  # their forearms meet
    near = chosen & (np.arange(half.shape[1]) < 0.2 * half.shape[1])  # what the parser's crop holds of the other
    assert parsing.bystanders[other][near].mean() > 0.5


def test_a_sliver_of_a_picture_holds_no_person():
    with pytest.raises(InputError, match="No person"):
        Person.from_photo(np.zeros((1, 4000, 3), np.uint8))
