"""The hand generator, on pictures of the example's hands and, where they are at hand, on real ones."""

import json

import numpy as np
import pytest
from PIL import Image

import jaxanim
from jaxanim.data.hands.crop import core, framed
from jaxanim.data.hands.mesh import load_mesh
from jaxanim.data.hands.rendered import render
from jaxanim.formats.files import files_in
from jaxanim.formats.photo import PHOTOS
from jaxanim.rig.detect.filmed import Film

from support.training import logged


@pytest.mark.slow
def test_it_trains_on_photos_and_then_draws_and_is_scored(cli, tmp_path, person):
    (tmp_path / "photos").mkdir()
    for shape in ("open", "peace"):
        video = jaxanim.animate(person, jaxanim.Hand(left=shape), seconds=1.3)
        x, y = video.hands[-1, 0, 9, :2].astype(int)
        Image.fromarray(video.frames[-1, y - 80 : y + 80, x - 80 : x + 80]).save(tmp_path / "photos" / f"{shape}.png")
    flags = "--width 8 --judge-width 4 --batch 2 --iterations 3 --updates 25 --perceptual 0 --devices 1"
    assert cli("train", "hands", "--data", "photos", "-o", "run", *flags.split())[0] == 0
    assert logged(tmp_path / "run", "loss/pixel")[-1] < logged(tmp_path / "run", "loss/pixel")[0]
    assert jaxanim.Models.load(generator=tmp_path / "run").generators.hands.network.width == 8
    assert cli("evaluate", "hands", "photos", "--json", "a.json", "-o", "a.png")[0] == 0
    figures = json.loads((tmp_path / "a.json").read_text())
    assert figures["lpips"] < figures["lpips_capsules"] < figures["lpips_empty"]


def test_a_mesh_is_rendered_where_its_points_are(real_data, rng):
    folder = real_data / "open" / "hands" / "godot"
    crop = render(load_mesh(folder / "hand.gltf", tuple(path for _, path in files_in([folder], PHOTOS))), rng)
    assert crop.opacity[core(np.asarray(framed(crop.points, crop.forearm)[3]))].mean() > 225


def test_short_gaps_in_a_film_are_bridged_and_long_ones_and_ends_are_not():
    times = np.arange(100) / 30
    values = np.where(np.isin(np.arange(100), [*range(10), *range(20, 30), *range(40, 80)]), np.nan, times)
    bridged = Film(times, *[np.zeros(0)] * 3).bridged(values, 1e-3)
    assert bridged[15:35] == pytest.approx(times[15:35])
    assert np.isnan(bridged[:6]).all() and np.isnan(bridged[40:80]).all()
