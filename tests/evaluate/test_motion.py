import json

import jax
import numpy as np
import pytest

from jaxanim.data.clips import generate_clips
from jaxanim.data.splits import deal
from jaxanim.errors import InputError
from jaxanim.evaluate import tasks
from jaxanim.evaluate.motion import clips_to_score
from jaxanim.evaluate.tracking import Trials
from jaxanim.formats.video import read_video
from jaxanim.motion.body import UPPER


def test_the_shipped_policy_tracks_in_the_true_simulator(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxanim.data.clips.generate_clips", lambda body: generate_clips(body, count=12, seconds=6))
    status, output, _ = cli("evaluate", "motion", "--quick", "--json", "motion.json", "-o", "report")
    figures = json.loads((tmp_path / "motion.json").read_text())
    assert status == 0
    assert f"{figures['tracking_error_true']:.1%}" in output
    assert figures["tracking_error"] < 0.02
    assert figures["tracking_error_true"] < 0.04
    assert figures["tracking_error_3d_baseline"] < 0.04
    assert figures["tracking_error_still"] > 0.3
    assert (tmp_path / "report" / "errors.png").exists()
    frames = np.array(list(read_video(next((tmp_path / "report").glob("*.mp4")))), int)
    assert len(frames) == 180
    assert (frames[0, ..., 1] - frames[0, ..., 0] > 100).any()


@pytest.mark.slow
def test_task_measures_pass_the_shipped_policy_and_fail_a_limp_one(models, rng):
    trials = Trials.of(rng, UPPER, generate_clips(UPPER, count=3, seconds=4))
    subjects, targets = tasks.held_out_poses(rng, UPPER, trials, count=18)
    limp = models.policy.replace(params=jax.tree.map(np.zeros_like, models.policy.params))
    good, bad = (tasks.measure_reaching(policy, models.dynamics, subjects, targets) for policy in (models.policy, limp))
    assert good["reach_success_true"] > 0.8
    assert bad["reach_success_true"] < 0.1
    pushes = tasks.measure_pushes(rng, models.policy, models.dynamics, subjects)
    assert pushes["push_recovery"] > 0.9
    assert pushes["push_deflection"] == pytest.approx(pushes["push_deflection_true"], rel=0.25)
    abuse = tasks.measure_abuse(rng, models.policy, models.dynamics, subjects, episodes=180)
    assert abuse["wild_episodes_broken"] == 0
    assert abuse["largest_stretch"] < 0.02


def test_training_clips_are_scored_only_when_asked():
    splits = deal(UPPER, generate_clips(UPPER, count=30))
    names = [clip.name for clip in clips_to_score(UPPER, splits, "test", [])]
    assert [clip.name for clip in clips_to_score(UPPER, splits, "test", names[:1])] == names[1:]
    assert len(clips_to_score(UPPER, splits, "all", names)) == 30
    with pytest.raises(InputError, match="no unseen"):
        clips_to_score(UPPER, splits, "test", names)
