import jax
import numpy as np
import pytest

import jaxanim
from jaxanim import Push, Reach, algorithm, animate
from jaxanim.arrays import take
from jaxanim.formats.photo import read_photo
from jaxanim.runtime.sharding import Sharding
from jaxanim.video import chunks

from support.common import EXAMPLE_PHOTO, SMALL, compilations
from support.people import cropped


def test_chunks_equal_one_scan_and_vmap_equals_a_loop(person, models, reach):
    other = animate(person, Reach(right=(200, 300)), seconds=2, **SMALL)
    inputs = [(video.actor, video.start, take(video.cues, slice(24))) for video in (reach, other)]
    both = jax.vmap(jaxanim.synthesize, (None, 0, 0, 0))(
        models, *jax.tree.map(lambda *leaves: np.stack(leaves), *inputs)
    )
    for number, video in enumerate((reach, other)):
        width, height = video.size
        assert np.abs(np.asarray(both.frames[number, :, :height, :width], int) - video.frames[:24]).mean() < 0.01
        np.testing.assert_allclose(
            (both.keypoints[number] + 0.5) * person.size[0] / width - 0.5, video.poses[:24], atol=0.05
        )


def test_a_new_goal_push_duration_or_photo_compiles_nothing(person, reach, tmp_path):
    reach.save(tmp_path / "first.mp4")
    other = cropped(person, (60, 40), (836, 660))
    with compilations() as compiled:
        animate(other, Reach(right=(150, 300)), [Push(0.3, "head", (40, 0))], seconds=1.3, **SMALL).save(
            tmp_path / "a.mp4"
        )
        animate(person, seconds=0.5, size=200).save(tmp_path / "b.mp4")
        assert compiled == []
        jax.jit(lambda x: x + 1)(0)
        assert compiled, "the probe itself must notice a compilation"


@pytest.mark.parametrize("fps", [1, 24, 100])
def test_every_frame_that_the_command_writes_comes_from_synthesize(cli, tmp_path, monkeypatch, fps):
    def inverted(*arguments):
        footage = algorithm.synthesize(*arguments)
        return footage.replace(frames=255 - footage.frames) if np.nanmax(arguments[4]) else footage

    command = ["animate", EXAMPLE_PHOTO, "--size", 256, "--fps", fps, "--seconds", max(10 / fps, 0.5), "-o"]
    assert cli(*command, "plain")[0] == 0
    monkeypatch.setattr(chunks, "synthesize", inverted)
    assert cli(*command, "inverted")[0] == 0
    plain, changed = (
        np.array([*map(read_photo, sorted((tmp_path / name).iterdir()))]) for name in ("plain", "inverted")
    )
    assert (changed[1:] == 255 - plain[1:]).all()


@pytest.mark.parametrize("fps", [1, 2.5, 29.97, 30, 240])
def test_chunks_hold_every_frame_once_at_its_time(fps):
    times = (np.arange(100) * 30 / fps).round(6)
    planned = chunks.schedule(times, Sharding.of())
    np.testing.assert_allclose(
        np.concatenate([c.step + c.times[~np.isnan(c.times)] for c in planned]), times, atol=1e-3
    )
    assert max(np.nanmax(chunk.times) for chunk in planned) < chunks.STEPS
