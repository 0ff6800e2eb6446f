import json
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
from PIL import Image

import jaxanim
from jaxanim.bench import stepping
from jaxanim.bench.flops import matrix_flops
from jaxanim.bench.timing import measure
from jaxanim.errors import BenchError
from jaxanim.evaluate import tasks
from jaxanim.evaluate.pictures import compare, flicker
from jaxanim.evaluate.tracking import Takes
from jaxanim.fleet import Fleet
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
    comparison = compare(models, tmp_path / "wave.mp4", seconds=2, fleet=Fleet.of())
    figures = comparison.score(LPIPS.load(blocks=2), samples=2)
    assert figures["psnr_layers"] > figures["psnr_frozen"]
    assert max(figures["lpips"], figures["lpips_wrists"]) < figures["lpips_frozen"]
    assert next(comparison.side_by_side()).shape == (256, 5 * 256, 3)


def test_a_bench_row_counts_its_work_and_refuses_a_wrong_result():
    workload = stepping.environment("upper", "learned", 8, Fleet.of())
    (episodes, _), rewards = workload.call()
    assert rewards.size == workload.count
    row = measure(workload, samples=2, seconds=0)
    assert (len(row["samples"]), row["devices"]) == (2, 2)
    assert 30_000 < row["flops_per_s"] / row["median"] < 80_000  # twice the model's 24,000 weights
    frozen = episodes.replace(
        character=episodes.character.replace(state=jax.tree.map(np.zeros_like, episodes.character.state))
    )
    for wrong in (((frozen, None), rewards), ((episodes, None), np.nan * rewards)):
        with pytest.raises(BenchError):
            measure(replace(workload, call=lambda wrong=wrong: wrong), samples=1, seconds=0)


def test_flops_count_every_turn_of_a_loop():
    def twice(image, kernel, matrix):
        image = jax.lax.conv(image, kernel, (1, 1), "SAME")
        return image, jax.lax.scan(lambda carry, _: (carry @ matrix, None), matrix, length=5)[0]

    traced = jax.make_jaxpr(twice)(np.ones((1, 3, 8, 8)), np.ones((4, 3, 3, 3)), np.ones((6, 6)))
    assert matrix_flops(traced.jaxpr) == 2 * 64 * 4 * 27 + 5 * 2 * 6**3


def test_the_bench_command_writes_its_json_plot_and_trace(tmp_path):
    files = ["--json", "bench.json", "--plot", "bench.png", "--trace", "trace"]
    command = [sys.executable, "-m", "jaxanim", "bench", "--quick", "--only", "matmul", *files]
    assert "FLOP/s" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    result = json.loads((tmp_path / "bench.json").read_text())
    assert result["matmul_flops_per_s"] == result["rows"][0]["median"]
    assert "env_steps_per_s" not in result
    assert Image.open(tmp_path / "bench.png").width > 400
    assert list((tmp_path / "trace").rglob("*.xplane.pb"))


def test_flicker_sees_noise_but_not_motion(person, rng):
    moving = np.stack([person.photo[150:406, 300 + shift :][:, :256] for shift in range(0, 12, 2)])
    noisy = (moving + rng.normal(0, 6, (6, 1, 1, 1))).clip(0, 255).astype(np.uint8)
    assert flicker(moving) < 0.5 < 3 < flicker(noisy)
