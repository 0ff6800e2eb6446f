"""The training pairs and the GAN."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import jaxanim
from jaxanim.config import GeneratorConfig
from jaxanim.data import pairing
from jaxanim.data.pairs import Pairs, load_pairs, split
from jaxanim.picture.generator import CHANNELS, LIMBS, Generator
from jaxanim.train.generator import training as generator
from jaxanim.train.generator.crops import Crops

from support.training import logged

SMALL = ["--width", 8, "--judge-width", 4, "--patch", 32, "--learning-rate", 3e-3, "--devices", 1]


@pytest.fixture(scope="module")
def pairs():
    return Pairs.joined(pairing.synthetic(1))


def test_a_synthetic_persons_warp_lands_on_their_real_picture(pairs):
    pictures = pairs.pictures.astype(int)
    moved = pictures[..., LIMBS] > 200
    warped, frozen = (
        np.abs(drawn - pictures[..., CHANNELS:])[moved].mean()
        for drawn in (pictures[..., :3], np.roll(pictures, 2, 0)[..., :3])
    )
    assert warped < 0.6 * frozen
    assert pairs.go_on.tolist() == [True, False] * 4


def test_crops_hold_the_face_and_consecutive_frames(pairs, rng):
    marked = pairs.pictures.copy()
    marked[np.arange(8), *pairs.faces.T, 3:6] = 1, 2, 3
    crops = Crops.choose(rng, pairs, 16, 2, 64, vary=1)
    cut = np.round(255 * np.asarray(crops.cut(marked)))
    for clip, (top, left) in zip(cut, crops.face_corners, strict=False):
        assert (clip[0, top : top + 32, left : left + 32, 3:6] == [1, 2, 3]).all(axis=-1).any()
    assert (crops.places[:, 1, 0] == crops.places[:, 0, 0] | 1).all()


def test_a_held_out_source_keeps_all_its_pairs(pairs):
    groups = [[replace(pairs, faces=np.full_like(pairs.faces, number))] * 2 for number in range(12)]
    train, validation = split(groups)
    assert set(validation.faces.flat) == {1, 11}
    assert not {1, 11} & set(train.faces.flat)


def test_the_papers_generator_sees_nothing_of_the_photo(pairs):
    given = np.float32(pairs.pictures[:2, 96:160, 96:160, :CHANNELS] / 255)
    given[1, ..., 3:] = given[0, ..., 3:]
    given[1, ..., :3], given[..., LIMBS] = 1 - given[0, ..., :3], 1
    first, second = replace(Generator.load(), sees="pose", paints="person")(given) + given[..., :3]
    np.testing.assert_allclose(first, second, atol=1e-5)
    with pytest.raises(jaxanim.InputError, match="must paint the person"):
        GeneratorConfig().changed({"sees": "pose"})


@pytest.mark.slow
def test_the_generator_learns_against_all_its_discriminators(cli, tmp_path):
    assert cli("pairs", "--synthetic", 3, "-o", "pairs")[0] == 0
    train, validation = load_pairs(tmp_path / "pairs")
    assert (len(train.kinds), len(validation.kinds)) == (16, 8)
    for name, part in (("train", train), ("validation", validation)):  # moved limbs are darker in the real pictures
        pictures = part.pictures.copy()
        pictures[..., CHANNELS:] = pictures[..., :3] * (1 - 0.3 * pictures[..., LIMBS, None] / 255)
        np.save(tmp_path / f"{name}.npy", pictures)
        (tmp_path / f"{name}.npy").replace(tmp_path / "pairs" / f"{name}.pictures.npy")
    assert cli("train", "generator", "--data", "pairs", "-o", "run", "--iterations", 6, "--updates", 30, *SMALL)[0] == 0
    for judge in ("fine", "coarse", "temporal", "face"):
        losses = logged(tmp_path / "run", f"loss/{judge}_judge")
        assert losses[-1] < losses[0]
    assert logged(tmp_path / "run", "validation/pixel_over_layers")[-1] < 0.75
    assert jaxanim.Models.load(generator=tmp_path / "run").generators.body.network.width == 8
    assert "--width" in cli("train", "generator", "--data", "pairs", "--start", "run", "-o", "wide")[2]
    assert generator.frames_of(GeneratorConfig(temporal=0)) == 1


@pytest.mark.slow
def test_a_persons_own_generator_learns_what_the_warp_cannot_know(cli, tmp_path, person):
    """In these videos the person blushes all over as soon as they move."""
    from jaxanim.formats.video import write_video

    for name, target in (("a", (640, 300)), ("b", (620, 250))):
        video = jaxanim.animate(person, jaxanim.Reach(left=target), seconds=0.8, size=256, background="grey")
        frames = video.frames.copy()
        frames[1:-1, ..., 0] = np.where((frames[1:-1] != 128).any(axis=-1), 255, 128)
        write_video(tmp_path / "me" / f"{name}.mp4", [frames], video.size, 30)
    command = ["train", "generator", "--video", "me", "-o", "run", "--perceptual", 0, "--iterations", 6, "--patch", 32]
    assert cli(*command, "--devices", 1)[0] == 0
    errors = logged(tmp_path / "run", "loss/pixel")
    assert errors[-1] < 0.8 * errors[0]
    assert Image.open(next((tmp_path / "run" / "samples").iterdir())).size == (6 * 256, 3 * 256)
    label = json.loads(next((tmp_path / "run").glob("step_*/checkpoint.json")).read_text())
    assert label["config"]["paints"] == "person"
    assert label["start"]
