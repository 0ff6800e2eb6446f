"""What a script's words mean, what it protects, and what a rerun skips or heals."""

import errno
import json
import os
from pathlib import Path

import pytest
from PIL import Image

import jaxanim
from jaxanim.script.jobs import jobs_of

TRACK = "time,left_wrist_x,left_wrist_y\n0,650,{}\n"
BRIEF = {"seconds": 0.1, "size": 256}


@pytest.fixture(autouse=True)
def records(tmp_path, monkeypatch, person, models):
    monkeypatch.setattr("jaxanim.script.ledger.cache_folder", lambda name: tmp_path / ".records")
    monkeypatch.setattr(jaxanim.Person, "example", lambda _: person)
    monkeypatch.setattr(jaxanim.Models, "load", lambda *_, **__: models)
    monkeypatch.chdir(tmp_path)
    Path("hand.csv").write_text(TRACK.format(400))
    return tmp_path / ".records"


def statuses(*scenes):
    return "".join(outcome.status[0] for outcome in jaxanim.render([BRIEF | scene for scene in scenes]))


def test_the_schema_decides_what_is_a_number():
    names = ["010", "1.10", "12:30", "2027-01-04", "no", "0x1F", "1e3"]
    scenes = "".join(f"- {{name: {name}, timeline: [{{reach: {{left: [0700, 3e2]}}}}]}}\n" for name in names)
    Path("s.yaml").write_text(
        f"defaults: {{poses: '{{motion}}.csv', seed: 010, extend: yes, size: ~}}\nscenes:\n{scenes}"
    )
    jobs = jobs_of("s.yaml")
    assert [job.outputs["poses"].name for job in jobs] == [f"{name}.csv" for name in names]
    assert jobs[0].cast[0].steps[0].reach.left == [700, 300]
    assert (jobs[0].entry.seed, jobs[0].entry.extend, jobs[0].entry.size) == (10, True, None)


def test_an_unknown_field_lists_the_valid_ones():
    scene, step = (job.fault for job in jobs_of([{"sise": 64}, {"timeline": [{"reach": {"lft": [1, 2]}}]}]))
    assert "'sise'" in scene
    assert "fps, size, extend" in scene
    fields = "left, right, left_ankle, right_ankle, units, seconds"
    assert step == f"timeline[1].reach: no field is called 'lft'. Choose from {fields}."


def test_check_refuses_what_rendering_would():
    Path("notes.png").write_text("hello")
    Image.effect_noise((64, 64), 50).save("whole.png")
    Path("cut.png").write_bytes(Path("whole.png").read_bytes()[:500])
    late = [{"hold": 2}, {"torque": {"joint": "pelvis", "torque": [0, 0, 9]}}]
    scenes = [*({"background": f"{name}.png"} for name in ("whole", "notes", "cut")), {"timeline": late, "seconds": 2}]
    outcomes = jaxanim.render([scene | {"output": f"{n}.mp4"} for n, scene in enumerate(scenes)], check=True)
    assert [outcome.status for outcome in outcomes] == ["valid", "failed", "failed", "failed"]
    assert "torque at 2 s must start within" in outcomes[-1].error


@pytest.mark.parametrize(
    "faulty",
    [
        {"timeline": [{"track": "hand.csv"}], "sise": 64},
        {"timeline": [{"trak": "hand.csv"}]},
        {"motion": ["h*.csv", "moonwalk"]},
        {"motion": "broken"},
    ],
)
def test_a_scene_with_a_typo_keeps_its_inputs(faulty):
    script = {"motions": {"broken": [{"track": "hand.csv"}, {"hold": "x"}]} if "broken" in str(faulty) else {}}
    with pytest.raises(jaxanim.InputError, match="also an input"):
        jobs_of(script | {"scenes": [faulty | {"output": "a.mp4"}, {"poses": "hand.csv"}]})


def test_a_glob_passes_over_the_scripts_own_outputs_and_nothing_else():
    assert statuses({"poses": "clips/a.csv"}) == "r"
    scene = {"motion": "clips/*.*", "poses": "clips/{motion}_again.csv"}
    assert statuses(scene) + statuses(scene) == "rs"
    with pytest.raises(jaxanim.InputError, match="also an input"):
        statuses(scene | {"poses": "clips/{motion}.csv"})
    Path("clips/a_again.csv").write_text("mine now")
    with pytest.raises(jaxanim.InputError, match="also an input"):
        statuses(scene)


def test_a_rig_may_hold_outputs_and_frames_may_not_hold_inputs(person):
    person.save("rig")
    scene = {"photo": "r*", "poses": "rig/poses.csv", "torques": "results/torques.csv"}
    assert [len(jobs_of([scene])), Path("results").mkdir(), len(jobs_of([scene]))] == [1, None, 1]
    with pytest.raises(jaxanim.InputError, match="holds the input"):
        jobs_of([{"output": "frames"}, {"photo": "frames/000001.png", "output": "a.mp4"}])


def test_another_kind_of_output_under_one_name_is_rendered():
    assert statuses({"poses": "a.csv"}) + statuses({"torques": "a.csv"}) == "rr"
    assert "left_shoulder_raise" in Path("a.csv").read_text()


@pytest.mark.parametrize("undone", [False, True])
def test_an_input_edited_during_a_render_is_rendered_again(monkeypatch, undone):
    def save_and_edit(video, path):
        save(video, path)
        Path("hand.csv").write_text(TRACK.format(90))

    scenes = {"torques": "first.csv"}, {"timeline": [{"track": "hand.csv"}], "poses": "second.csv"}
    save = jaxanim.Video.save_torques
    monkeypatch.setattr(jaxanim.Video, "save_torques", save_and_edit)
    assert statuses(*scenes) == "rr"
    if undone:
        Path("hand.csv").write_text(TRACK.format(400))
    assert statuses(*scenes) + statuses(*scenes) == "srss"


@pytest.mark.parametrize("damage", [b"", b'{"stamp": "a', b"[]", b"\xff"])
def test_a_damaged_record_is_healed(records, damage):
    scene = {"openpose": "each", "poses": "a.csv"}
    statuses(scene)
    for record in records.iterdir():
        record.write_bytes(damage)
    assert statuses(scene) + statuses(scene) == "rs"


def test_frames_that_are_not_ours_are_kept():
    Path("each").mkdir()
    Path("each/000000000000_keypoints.json").write_text("mine")
    assert statuses({"openpose": "each"}) == "f"
    assert [path.read_text() for path in Path("each").iterdir()] == ["mine"]


@pytest.mark.parametrize("fails_at", ["each", "a.csv"])
def test_a_full_disk_gives_one_message_and_a_rerun_heals_it(monkeypatch, fails_at):
    def replace(draft, path, replace=os.replace):
        if path == Path(fails_at).resolve():
            raise OSError(errno.ENOSPC, "full")
        replace(draft, path)

    scene = {"openpose": "each", "poses": "a.csv"}
    statuses(scene)
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        error = jaxanim.render([scene | {"seconds": 0.2}])[0].error
    assert error == f"Cannot write {fails_at}: No space left on device. Free some space, and try again."
    assert statuses(scene | {"seconds": 0.3}) == "r"
    assert len([json.loads(path.read_text()) for path in Path("each").iterdir()]) == 9
