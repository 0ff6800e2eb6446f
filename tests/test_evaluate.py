import json

import jax
import numpy as np
import pytest

import jaxanim
from jaxanim.bench import workloads
from jaxanim.bench.timing import Workload, measure
from jaxanim.evaluate import tasks
from jaxanim.evaluate.pictures import compare
from jaxanim.evaluate.tracking import Takes
from jaxanim.formats.video import read_video
from jaxanim.motion.body import UPPER
from jaxanim.train.clips import generate_clips
from jaxanim.train.lpips import LPIPS


def test_the_shipped_policy_tracks_in_the_true_simulator(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxanim.train.clips.generate_clips", lambda body: generate_clips(body, count=12, seconds=6))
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


def test_task_measures_pass_the_shipped_policy_and_fail_a_limp_one(models, rng):
    takes = Takes.of(rng, UPPER, generate_clips(UPPER, count=3, seconds=4))
    cast, targets = tasks.held_out_poses(rng, UPPER, takes, count=18)
    limp = models.policy.replace(params=jax.tree.map(np.zeros_like, models.policy.params))
    good, bad = (tasks.measure_reaching(policy, models.dynamics, cast, targets) for policy in (models.policy, limp))
    assert good["reach_success_true"] > 0.8
    assert bad["reach_success_true"] < 0.1
    pushes = tasks.measure_pushes(rng, models.policy, models.dynamics, cast)
    assert pushes["push_recovery"] > 0.9
    assert pushes["push_deflection"] == pytest.approx(pushes["push_deflection_true"], rel=0.25)
    abuse = tasks.measure_abuse(rng, models.policy, models.dynamics, cast, episodes=180)
    assert abuse["wild_episodes_broken"] == 0
    assert abuse["largest_stretch"] < 0.02


def test_redrawing_a_clip_beats_its_frozen_first_frame(person, models, tmp_path):
    jaxanim.animate(person, seconds=1.3, size=256).save(tmp_path / "wave.mp4")
    comparison = compare(models, tmp_path / "wave.mp4", seconds=2)
    figures = comparison.score(LPIPS.load(blocks=2), samples=2)
    assert figures["psnr_layers"] > figures["psnr_frozen"]
    assert max(figures["lpips"], figures["lpips_wrists"]) < figures["lpips_frozen"]
    assert next(comparison.side_by_side()).shape == (256, 5 * 256, 3)


def test_a_bench_row_counts_its_work_and_refuses_a_wrong_result():
    workload = workloads.environment("env", jaxanim.envs.recipe("all"), batch=4)
    (episodes, _), rewards = workload.call()
    assert rewards.size == workload.count
    assert episodes.step.max() > 0
    assert len(measure(workload, samples=2, seconds=0)["samples"]) == 2
    with pytest.raises(FloatingPointError):
        measure(Workload("broken", 1, "steps", 1, lambda: np.array(np.nan)), samples=1, seconds=0)
