"""Scripts, and what they can write."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import av
import jsonschema
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import jaxanim
from jaxanim.formats.openpose import JOINTS
from jaxanim.formats.video import read_video
from jaxanim.script.jobs import jobs_of
from jaxanim.script.schema import Script

from support.common import EXAMPLE_PHOTO, ROOT, compilations
from support.recordings import bvh

SCRIPT = """
defaults: {size: 256, seconds: 0.6}
motions:
  up: [{reach: {left: [0.9, -1.4], units: body}}]
  lost: [{hold: 1}, {reach: {left: [1]}}]
scenes:
  - {photo: 'rigs\\*', motion: [up, wave], output: 'out/{photo}_{motion}.mp4'}
  - {name: broken, photo: notes.jpg, output: out/broken.mp4}
  - {photo: rigs/a, motion: lost, output: out/lost.mp4}
  - {photo: rigs/a, timeline: [{track: path.csv}], output: out/frames}
"""


@pytest.fixture
def studio(tmp_path, person, monkeypatch):
    monkeypatch.setattr("jaxanim.script.ledger.cache_folder", lambda name: tmp_path / name)
    folder = tmp_path / "studio"
    for name in ("a", "b [1]"):
        person.save(folder / "rigs" / name)
    (folder / "notes.jpg").write_text("hello")
    (folder / "path.csv").write_text("time,left_wrist_x,left_wrist_y\n0,650,400\n")
    (folder / "scenes.yaml").write_text(SCRIPT)
    return folder


def test_bad_scenes_fail_alone_and_a_rerun_does_only_what_changed(cli, studio, tmp_path, monkeypatch):
    def statuses(*flags):
        status = cli("render", "studio/scenes.yaml", "--report", "report.json", *flags)[0]
        scenes = json.loads((tmp_path / "report.json").read_text())["scenes"]
        return status, "".join(scene["status"][0] for scene in scenes), scenes

    assert statuses("--check")[:2] == (2, "vvvvffv")
    assert not (studio / "out").exists()
    cuts, cut_out = [], jaxanim.rig.person.cut_out
    monkeypatch.setattr(jaxanim.rig.person, "cut_out", lambda *arguments: cuts.append(1) or cut_out(*arguments))
    status, letters, scenes = statuses()
    assert (status, letters, len(cuts)) == (1, "rrrrffr", 2)
    assert re.match(r"scene broken.*", scenes[4]["scene"])
    assert scenes[4]["error"].startswith("photo: ")
    assert scenes[5]["error"].startswith("motions.lost[2].reach.left: ")
    assert 0 < scenes[0]["tracking_error"] < 0.03
    first, second = (np.array(list(read_video(studio / "out" / f"{name}_up.mp4"))) for name in ("a", "b [1]"))
    assert len(first) == 18
    assert (first == second).all()

    assert statuses()[1] == "ssssffs"
    (studio / "path.csv").write_text("time,left_wrist_x,left_wrist_y\n0,660,300\n")
    (studio / "out" / "a_wave.mp4").write_text("damaged")
    assert statuses()[1] == "srssffr"
    (studio / "out" / "frames" / "mine.txt").write_text("keep")
    (studio / "scenes.yaml").write_text(SCRIPT.replace("{size: 256,", "{size: 256, generator: none,"))
    assert statuses()[1] == "rrrrfff"
    assert (studio / "out" / "frames" / "mine.txt").exists()


@pytest.mark.slow
def test_a_killed_render_resumes_with_no_damaged_file(tmp_path):
    scene = {"motion": ["wave", "clap", "point", "shrug"], "output": "out/{motion}.mp4", "size": 256, "seconds": 2}
    (tmp_path / "scenes.yaml").write_text(json.dumps({"scenes": [scene]}))
    with subprocess.Popen(
        [sys.executable, "-m", "jaxanim", "render", "--devices", "2", tmp_path / "scenes.yaml"]
    ) as process:
        while process.poll() is None and not (
            (tmp_path / "out" / "wave.mp4").exists() and list(tmp_path.glob("out/.*"))
        ):
            pass
        process.kill()
    statuses = [outcome.status for outcome in jaxanim.render(tmp_path / "scenes.yaml")]
    assert (statuses[0], statuses[-1]) == ("skipped", "rendered")
    assert [len(list(read_video(path))) for path in tmp_path.glob("out/**/*.mp4")] == [60] * 4


def test_the_command_a_script_and_python_give_the_same_poses(cli, tmp_path, person):
    flags = "--left 690,230 --push 0.5:chest:-200,0 --seconds 1.5 --size 256 -o a.mp4 --save-poses command.csv"
    cli("animate", *flags.split())
    steps = [{"reach": {"left": [690, 230]}}, {"at": 0.5, "push": {"joint": "chest", "force": [-200, 0]}}]
    jaxanim.render(
        [{"motion": "clap", "poses": "other.csv"}, {"timeline": steps, "seconds": 1.5, "poses": "script.csv"}]
    )
    pushes = [jaxanim.Push(0.5, "chest", (-200, 0))]
    jaxanim.animate(person, jaxanim.Reach(left=(690, 230)), pushes, seconds=1.5).save_poses("python.csv")
    assert len({(tmp_path / f"{name}.csv").read_text() for name in ("command", "script", "python")}) == 1


@pytest.mark.slow
def test_mixed_sizes_and_lengths_share_few_programs(cli):
    scenes = [
        {"size": size, "seconds": size / 900, "fps": size / 10, "output": f"{size}.mp4"}
        for size in (101, 200, 256, 300, 411, 512)
    ]
    with compilations() as compiled:
        assert {outcome.status for outcome in jaxanim.render(scenes)} == {"rendered"}
    assert len(compiled) <= 4  # standing, moving, and two windows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scenes: [{photo: 'rigs/*', output: a.mp4}]", "also written by scene 1"),
        ("scenes: [{output: A.mp4}, {output: x/../a.mp4}]", "also written by"),
        ("scenes: [{timeline: [{track: path.csv}], poses: path.csv}]", "also an input"),
        ("scenes: [{output: out}, {output: out/a.mp4}]", "inside a folder"),
        ("version: 2\nscenes: [{}]", "version"),
        ("scene: []", "scenes"),
        ("defaults: {background: #0f0\n}\nscenes: [{}]", "defaults.background"),
        (f"scenes: [{{photo: {[*range(20)]}, motion: [{'wave,' * 20}], output: a.mp4}}]", "over 200 videos"),
    ],
    ids=range(8),
)
def test_a_script_that_cannot_work_is_refused_up_front(cli, studio, text, message, monkeypatch):
    monkeypatch.setattr("jaxanim.script.jobs.MAX_JOBS", 200)
    (studio / "scenes.yaml").write_text(text)
    before = set(studio.rglob("*"))
    status, _, messages = cli("render", studio / "scenes.yaml")
    assert status == 2
    assert message in messages
    assert set(studio.rglob("*")) == before


FIELDS = st.sampled_from(
    ["photo", "motion", "timeline", "output", "size", "reach", "left", "hold", "name", "{x}", "wave"]
)


@given(
    st.recursive(
        FIELDS | st.none() | st.floats() | st.text("a*/.{}\0", max_size=4),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner, max_size=4),
        max_leaves=8,
    )
)
def test_any_scene_becomes_jobs_or_a_message(scene):
    try:
        assert all(job.fault or job.outputs for job in jobs_of([scene]))
    except jaxanim.InputError as error:
        assert "would write" in str(error)


def test_the_shipped_schema_is_current_and_admits_the_examples():
    schema = json.loads((ROOT / "configs" / "scenes.schema.json").read_text())
    assert schema == Script.model_json_schema()
    for path in (ROOT / "configs").glob("scenes_*.yaml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({"scenes": [{"sise": 3}]})


def test_a_transparent_or_replaced_background_holds_only_the_person(person, tmp_path):
    def video(background):
        return jaxanim.animate(person, jaxanim.Reach(left=(690, 230)), seconds=1.3, size=256, background=background)

    clear, blue = video("transparent"), video("#0000ff")
    alpha = clear.frames[..., 3:] / 255
    assert np.abs(clear.frames[..., :3] * alpha + [0, 0, 255] * (1 - alpha) - blue.frames).mean() < 0.3
    (x, y), (old_x, old_y) = np.round(clear.poses[[-1, 0], clear.joints.index("left_wrist")] * 256 / 896).astype(int)
    assert (alpha[-1, y, x], alpha[0, y, x], alpha[-1, 5, 5]) == (1, 0, 0)
    assert alpha[-1, old_y, old_x] < 0.1
    clear.save(tmp_path / "clear.webm")
    with av.open(tmp_path / "clear.webm") as container:
        decoder = av.CodecContext.create("libvpx-vp9", "r")
        first = decoder.decode(next(container.demux(video=0)))[0].to_ndarray(format="rgba")
    assert np.abs(first[: clear.size[1], :, 3] / 255 - alpha[0, ..., 0]).mean() < 0.01
    Image.new("RGB", (30, 90), "red").save(tmp_path / "red.png")
    assert video(tmp_path / "red.png").frames[-1, 5, 5].tolist() == [255, 0, 0]


def test_skeletons_torques_and_notebooks(person, tmp_path):
    video = jaxanim.animate(person, jaxanim.Reach(left=(690, 330)), seconds=1.5, size=256, skeleton=True)
    video.save_openpose(tmp_path / "all.json")
    video.save_openpose(tmp_path / "each")
    last = json.loads((tmp_path / "all.json").read_text())[-1]
    assert last == json.loads((tmp_path / "each" / "000000000044_keypoints.json").read_text())
    points = np.reshape(last["people"][0]["pose_keypoints_2d"], (18, 3))
    assert (JOINTS[7], JOINTS[10]) == ("left_wrist", "right_ankle")
    np.testing.assert_allclose(points[[7, 10]], [[690 * 256 / 896, 330 * 256 / 896, 1], [0, 0, 0]], atol=1.5)
    assert video.frames[-1, round(points[7, 1]), round(points[7, 0])].any()
    assert video.frames.any(axis=-1).mean() < 0.1
    video.save_torques(tmp_path / "torques.csv")
    raising = np.genfromtxt(tmp_path / "torques.csv", delimiter=",", names=True)["left_shoulder_raise"]
    assert raising[0] < 4 < raising[-1] < 14  # N·m: an arm held out weighs about 9
    assert video._repr_html_().startswith('<video controls loop muted autoplay src="data:video/mp4;base64,')


@pytest.mark.slow
def test_a_48_megapixel_photo_works_and_leaves_its_metadata_behind(cli, tmp_path, person):
    exif, image = Image.Exif(), Image.open(EXAMPLE_PHOTO).convert("RGB")
    exif[0x010E], exif.get_ifd(0x8825)[0x1B] = "my-secret-caption", "my-secret-place"
    image.resize((9 * image.width, 9 * image.height)).save(tmp_path / "big.jpg", exif=exif)
    jaxanim.render(
        [
            {"photo": "big.jpg", "motion": "point", "seconds": 1.2, "size": 256, "output": name}
            for name in ("a.mp4", "frames")
        ]
    )
    written = [path.read_bytes() for path in (tmp_path / "a.mp4", tmp_path / "frames" / "000035.png")]
    assert all(b"Synthetic video" in content and b"my-secret" not in content for content in written)
    clean = jaxanim.animate(person, jaxanim.Gesture("point"), seconds=1.2, size=256).frames[-1]
    assert np.abs(np.asarray(Image.open(tmp_path / "frames" / "000035.png"), int) - clean).mean() < 2.5


@pytest.mark.parametrize("page", ["README.md", "docs/recipes.md"])
@pytest.mark.slow
def test_the_commands_in_the_docs_run(cli, tmp_path, person, whole_person, page):
    """Shortened, and at a small size."""
    (tmp_path / "photos").mkdir()
    for name in ("photo.jpg", "beach.jpg", "slide.png", "photos/a.jpg"):
        shutil.copy(EXAMPLE_PHOTO, tmp_path / name)
    whole_person.save(tmp_path / "standing.jpg")
    (tmp_path / "dance.bvh").write_text(bvh())
    jaxanim.animate(person, seconds=0.5, size=256).save(tmp_path / "dance.mp4")
    text = (ROOT / page).read_text()
    for name, content in re.findall(r"```\w+ title=(\S+)\n(.*?)```", text, re.S):
        (tmp_path / name).write_text(content.replace("size: 512", "size: 256, seconds: 0.3"))
    lines = re.findall(r"^(?:scripts/run )?jaxanim ((?:animate|render|rig) .*)", text, re.M)
    assert len(lines) > 1
    for words in (shlex.split(line, comments=True) for line in lines):
        seconds = 2.1 if "--push" in words else 1 if "--loop" in words else 0.3
        shorter = (["--seconds", seconds] + ["--size", 256] * ("--canvas" not in words)) * (words[0] == "animate")
        assert cli(*words, *shorter)[0] == 0, words
        assert "-o" not in words or (tmp_path / words[words.index("-o") + 1]).exists()
