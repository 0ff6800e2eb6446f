import jax
import numpy as np
import pytest

from jaxanim import Models, Reach, animate
from jaxanim.arrays import take
from jaxanim.formats.checkpoint import shipped
from jaxanim.rig.raster import stroke

from support.common import SMALL, joint


@pytest.mark.slow
def test_tiles_paint_exactly_what_a_whole_pass_does(models, reach, monkeypatch):
    from jaxanim.picture.draw import draw_frame
    from jaxanim.picture.pixels import rgb

    rig = reach.actor.rig
    pose = take(reach.frame_poses(), 40)
    pose = pose.replace(keypoints=np.float32((pose.keypoints + 0.5) * 256 / 896 - 0.5))
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    whole = jax.jit(lambda *arguments: rgb(draw_frame(*arguments).words))(rig, models.generators, pose)
    assert np.quantile(np.abs(np.asarray(whole, int)[: reach.size[1]] - reach.frames[40]), 0.9999) <= 1


def test_a_body_at_rest_does_not_flicker(person):
    video = animate(person, Reach(left=(560, 300)), seconds=4, still=True, **SMALL)
    assert np.ptp(video.poses[-11:], axis=0).max() < 0.2
    frames = video.frames.astype(int)
    changes = np.abs(np.diff(frames, axis=0)).mean(axis=(1, 2, 3))
    assert changes[-10:].max() < 0.01 * changes.max()


@pytest.mark.slow
def test_the_bodys_generator_leaves_the_face_the_hands_and_the_background_alone(person, models):
    goal, options = Reach(left=(470, 400)), {"seconds": 1.5, **SMALL}
    painted, plain = (
        animate(person, goal, models=used, **options) for used in (Models.load(generator=shipped("generator")), models)
    )
    changed, scale = (painted.frames[-1] != plain.frames[-1]).any(axis=-1), 256 / 896
    assert changed.sum() > 200
    for name in ("head", "left_wrist"):
        assert not changed[stroke(changed.shape, scale * joint(plain, name)[-1:], 0.12 * plain.torso * scale)].any()
    assert not changed[:, :60].any()
