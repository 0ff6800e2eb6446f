import json
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
from PIL import Image

from jaxanim.bench import race, stepping
from jaxanim.bench.flops import matrix_flops
from jaxanim.bench.tables import show_race
from jaxanim.bench.timing import measure
from jaxanim.errors import BenchError
from jaxanim.runtime.sharding import Sharding


def test_bench_results_compare_at_equal_settings(cli, tmp_path):
    for name, rate in (("a.json", 100), ("b.json", 250)):
        rows = [
            {"workload": "env", "batch": batch, "precision": "float32", "devices": 1, "median": rate}
            for batch in (8, rate)
        ]
        (tmp_path / name).write_text(json.dumps({"rows": rows, "body": "upper"}))
    output = cli("bench", "--compare", "a.json", "b.json")[1]
    assert output.count("2.50×") == 1


def test_a_bench_row_counts_its_work_and_refuses_a_wrong_result():
    workload = stepping.environment("upper", "learned", 8, Sharding.of())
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


@pytest.mark.slow
def test_the_bench_command_writes_its_json_plot_and_trace(tmp_path):
    files = ["--json", "bench.json", "--plot", "bench.png", "--trace", "trace"]
    command = [sys.executable, "-m", "jaxanim", "bench", "--quick", "--only", "matmul", *files]
    assert "FLOP/s" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    result = json.loads((tmp_path / "bench.json").read_text())
    assert result["matmul_flops_per_s"] == result["rows"][0]["median"]
    assert "env_steps_per_s" not in result
    assert Image.open(tmp_path / "bench.png").width > 400
    assert list((tmp_path / "trace").rglob("*.xplane.pb"))


def test_a_peer_gets_ten_times_our_median_and_then_a_lower_bound(monkeypatch, tmp_path, capsys):
    def contender(command, **_):
        name, seed, _, limit = command[3:7]
        last = [(10, 30, 20)[int(seed)], 2, 0.03] if name == "ppo" else [float(limit), 2, 0.05]
        return subprocess.CompletedProcess(command, 0, json.dumps([[1, 1, 0.5], last]))

    monkeypatch.setattr(race.subprocess, "run", contender)
    ours, peer = rows = race.race(tmp_path, ["brax_ppo"], 3, "cpu", 2)
    assert (ours["seconds"], ours["arrived"], peer["seconds"], peer["arrived"]) == (20, True, 200, False)
    show_race({"time_to_policy": rows, "goal": race.GOAL, "device": "cpu", "processor": "any", "versions": {}})
    assert "over 10.0" in capsys.readouterr().out
