"""Canvases, backgrounds, casts, sound and labels."""

import json
import wave

import av
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import jaxanim
from jaxanim import Gesture, Hold, Point, Reach, Role, animate, animate_together
from jaxanim.formats.audio import RATE, seconds_of
from jaxanim.formats.video import read_video, write_video
from jaxanim.motion.hand import INDEX_TIP
from jaxanim.rig.parts import Part

from support.people import cropped

CANVAS = {"canvas": (256, 144)}


def beep(path, seconds, at):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        times = np.arange(round(8000 * seconds)) / 8000
        file.writeframes((9000 * np.sin(2000 * times) * (times > at)).astype("<i2").tobytes())
    return path


def onset(path):
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=0))
    return frames[0].time + (np.abs(np.hstack([frame.to_ndarray() for frame in frames])[0]) > 0.05).argmax() / RATE


def test_a_placed_person_points_at_a_place_on_the_canvas(whole_person):
    video = animate(whole_person, Point((110, 40), units="canvas"), place=(70, 70, 30), seconds=2, **CANVAS)
    scale, pelvis = 30 / whole_person.marks.torso, whole_person.marks.point("pelvis")
    assert np.linalg.norm((video.hands[-1, 0, INDEX_TIP, :2] - pelvis) * scale + 70 - (110, 40)) < 1.5
    assert video.size == (256, 144)


def test_a_cropped_person_stays_against_that_edge(person):
    video = animate(cropped(person, (0, 0), (896, 560)), Hold(0.1), place=(128, 50, 30), background="white", **CANVAS)
    assert video.frames[0, -1, 128].min() < 150 and video.frames[0, 50, 128].min() == 255


def test_backgrounds_are_shown_whole_change_and_play(person, tmp_path):
    slide = np.zeros((100, 100, 3), np.uint8)
    slide[:10] = 255
    Image.fromarray(slide).save(tmp_path / "slide.png")
    write_video(tmp_path / "a.mp4", [[np.full((36, 64, 3), level, np.uint8) for level in (60, 200)]], (64, 36), 5)
    changes = [(0, tmp_path / "slide.png"), (0.2, "red"), (0.4, tmp_path / "a.mp4")]
    frames = animate(person, Hold(1), background=changes, place=(40, 110, 25), fps=10, **CANVAS).frames.astype(int)
    np.testing.assert_allclose(frames[:, 5, 180, 0], [255] * 4 + [60, 60, 200, 200, 60, 60], atol=4)
    assert frames[:4, 5, 180, 1].tolist() == [255, 255, 0, 0]
    assert np.ptp(frames[:, 100, 40], axis=0).max() < 12


def test_a_cast_moves_as_each_would_alone_with_the_last_in_front(person, whole_person):
    goal, options = Reach(left=(1, -1.3), units="body"), {"seconds": 1.5, "fps": 4, "still": True}
    cast = [
        Role(whole_person, goal, place=(110, 70, 30)),
        {"person": whole_person, "goal": Hold(1), "place": (125, 70, 30)},
    ]
    video = animate_together(cast, background="white", **options, **CANVAS)
    np.testing.assert_allclose(video.poses[0], animate(whole_person, goal, **options).poses, atol=0.05)
    labels, wrist = video.labels, video.joints.index("left_wrist")
    row = labels.people[0, 60]
    assert (row[row > 0][0], row[118]) == (1, 2)  # the trunks overlap there
    assert labels.keypoints[0, :, wrist, 2].tolist() == [1, 2]
    assert np.abs(video.frames[-1].astype(int) - video.frames[0]).max() > 100


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_sound_is_kept_whole_and_in_time(person, tmp_path, suffix):
    animate(person, Hold(0.5), audio=beep(tmp_path / "a.wav", 1.0, 0.6), size=256).save(path := tmp_path / f"a{suffix}")
    assert len(list(read_video(path))) == 30
    assert (seconds_of(path), onset(path)) == pytest.approx((1.0, 0.6), abs=0.04)


def test_a_followed_clips_sound_goes_with_its_part(person, tmp_path):
    animate(person, Hold(2), audio=beep(tmp_path / "a.wav", 2, 1.0), size=256, fps=5).save(tmp_path / "a.mp4")
    moves = jaxanim.Timeline(Hold(0.5), jaxanim.Follow(tmp_path / "a.mp4", start=0.4))
    animate(person, moves, audio="clip", size=256, fps=5).save(tmp_path / "b.mp4")
    assert onset(tmp_path / "b.mp4") == pytest.approx(1.1, abs=0.04)


def test_labels_load_in_pycocotools_and_leave_the_frames_as_they_are(cli, person, tmp_path):
    flags = ["--left", "690,230", "--size", 256, "--seconds", 1.5, "--fps", 4]
    assert cli("animate", *flags, "-o", "frames", "--save-labels", "labels")[0] == 0
    video, coco = (
        animate(person, Reach(left=(690, 230)), size=256, seconds=1.5, fps=4),
        COCO(tmp_path / "labels" / "labels.json"),
    )
    image, (found,) = coco.imgs[6], coco.imgToAnns[6]
    assert np.abs(np.asarray(Image.open(tmp_path / "frames" / image["file_name"]), int) - video.frames[5]).max() <= 1
    parts = np.asarray(Image.open(tmp_path / "labels" / image["parts_file"]))
    assert (coco.annToMask(found) == (parts > 0)).all() and found["area"] == (parts > 0).sum()
    x, y, seen = np.reshape(found["keypoints"], (-1, 3))[coco.cats[1]["keypoints"].index("left_wrist")]
    assert (parts[round(y), round(x)], seen) == (Part.LEFT_ARM, 2)
    assert np.hypot(x - 690 * 256 / 896, y - 230 * 256 / 896) < 3
    assert {*np.unique(parts)} == {*range(8)}
    assert np.linalg.norm(found["joints_3d"][3]) == pytest.approx(0.5, abs=0.02)
    assert abs(found["torques"]["left_shoulder_raise"]) > 1


def test_a_check_prints_lengths_and_steps_and_a_script_has_a_cast(cli, tmp_path):
    cast = [
        {"motion": "wave", "place": [60, 90, 30]},
        {"timeline": [{"hold": 1}, {"gesture": {"name": "nod", "speed": 2}}]},
    ]
    (tmp_path / "a.json").write_text(json.dumps({"scenes": [{"cast": cast, "canvas": [256, 144], "poses": "a.csv"}]}))
    lines = [" ".join(line.split()) for line in cli("render", "a.json", "--check")[1].splitlines()]
    assert lines[0].endswith("3.85 s") and "1.00 s person 2: gesture nod" in lines
    assert cli("render", "a.json")[0] == 0
    assert "person2_left_wrist_x" in (tmp_path / "a.csv").read_text()


@pytest.mark.parametrize(
    "flags",
    [
        "--canvas 10",
        "--canvas 640x360 --size 512",
        "--place 1,2,0",
        "--audio clip",
        "--audio none.wav",
        "--loop --seconds 0.5",
        "--person 1 --person 2",
        "--side left",
    ],
)
def test_a_bad_stage_gets_one_message(cli, tmp_path, flags):
    status, _, messages = cli("animate", *flags.split(), "-o", "a.mp4")
    assert status == 2 and "Traceback" not in messages and not (tmp_path / "a.mp4").exists()


def test_a_gif_has_no_sound(person, tmp_path):
    with pytest.raises(jaxanim.InputError, match="have sound"):
        animate(person, Gesture("nod"), audio=beep(tmp_path / "a.wav", 1, 0)).save(tmp_path / "a.gif")
