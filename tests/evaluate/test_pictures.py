import numpy as np
import pytest

import jaxanim
from jaxanim.evaluate.lpips import LPIPS
from jaxanim.evaluate.pictures import compare, flicker
from jaxanim.runtime.sharding import Sharding


@pytest.mark.slow
def test_redrawing_a_clip_beats_its_frozen_first_frame(person, models, tmp_path):
    jaxanim.animate(person, seconds=1.3, size=256).save(tmp_path / "wave.mp4")
    comparison = compare(models, tmp_path / "wave.mp4", seconds=2, sharding=Sharding.of())
    figures = comparison.score(LPIPS.load(blocks=2), samples=2)
    assert figures["psnr_layers"] > figures["psnr_frozen"]
    assert max(figures["lpips"], figures["lpips_wrists"]) < figures["lpips_frozen"]
    assert next(comparison.side_by_side()).shape == (256, 5 * 256, 3)


def test_flicker_sees_noise_but_not_motion(person, rng):
    moving = np.stack([person.photo[150:406, 300 + shift :][:, :256] for shift in range(0, 12, 2)])
    noisy = (moving + rng.normal(0, 6, (6, 1, 1, 1))).clip(0, 255).astype(np.uint8)
    assert flicker(moving) < 0.5 < 3 < flicker(noisy)


def test_lpips_equals_its_authors_implementation(person):
    """The value is that of `lpips.LPIPS(net="vgg")` 0.1.4 on these two crops."""
    lpips, crops = LPIPS.load(), np.float32([person.photo[200:264, x : x + 64] / 255 for x in (410, 420)])
    assert lpips.between(lpips.features(crops[:1]), lpips.features(crops[1:]))[0] == pytest.approx(0.39050, abs=1e-4)
