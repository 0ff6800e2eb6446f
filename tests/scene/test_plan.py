"""Long timelines and exports."""

import json

import numpy as np

import jaxanim
from jaxanim.scene.acting import ActingPlan
from jaxanim.scene.plan import Plan, Setting


def test_a_plan_reads_each_curve_only_until_the_next_takes_over(reach, person):
    asked = []

    def curve(seconds):
        asked.append(len(seconds))
        return np.outer(seconds, [0.01, 0])

    plan = Plan(
        reach.models.dynamics.body,
        reach.actor,
        Setting(np.array([(0.0, 0), person.size])),
        6000,
        ActingPlan([False] * 2, None),
    )
    for start in range(0, 200, 2):
        plan.steer(start, {"left_wrist": curve}, "offset")
    offsets = plan.path[:, 0, 0] - plan.path[0, 0, 0]
    np.testing.assert_allclose(offsets.reshape(100, 60)[:, 35:], np.tile(np.arange(35, 60) / 3000, (100, 1)), atol=1e-9)
    assert sum(asked) < 2 * 6000
    assert np.isnan(plan.targets[:, 1]).all()


def test_exports_are_the_same_in_blocks_of_any_size(person, tmp_path, monkeypatch):
    def exported():
        video = jaxanim.animate(person, seconds=1, fps=47)
        video.save_poses(tmp_path / "a.csv")
        video.save_openpose(tmp_path / "a.json")
        return (tmp_path / "a.csv").read_text(), json.loads((tmp_path / "a.json").read_text())

    whole = exported()
    monkeypatch.setattr("jaxanim.video.performance._BLOCK", 10)
    assert exported() == whole
    assert len(whole[1]) == 47
