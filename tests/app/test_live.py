"""The live page, served on loopback and used through headless Chromium."""

import threading
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import jaxanim
from jaxanim.app import live, subject
from jaxanim.app.steering import Take
from jaxanim.app.tab import Tab
from jaxanim.formats.video import read_video
from jaxanim.runtime.sharding import Sharding

from support.browser import PATIENCE, served
from support.common import EXAMPLE_PHOTO

WATCH_THE_CHEST = """() => {
    const { surface } = window.jaxanim, show = surface.show.bind(surface);
    const chest = surface.person.joints.indexOf("chest");
    window.furthest = 0;
    surface.show = (picture, pose) => {
        window.furthest = Math.max(window.furthest, pose[chest][0]);
        show(picture, pose);
    };
}"""


def until(page, condition):
    """Of the page's `surface` and `state`, with `at(name)` for a keypoint."""
    helpers = "const { surface, state } = window.jaxanim ?? {};"
    helpers += "const at = (name) => surface.pose[surface.person.joints.indexOf(name)];"
    for _ in range(PATIENCE // 50):
        if found := page.evaluate(f"() => {{ {helpers} return surface?.pose && ({condition}); }}"):
            return found
        page.wait_for_timeout(50)
    raise TimeoutError(
        condition,
        page.evaluate("JSON.stringify([jaxanim.state, !!jaxanim.surface.pose, [...jaxanim.surface.corrections]])"),
    )


def arrives(page, name, point, within=0.03):
    until(
        page,
        f"Math.hypot(at('{name}')[0] - {point[0]}, at('{name}')[1] - {point[1]}) < {within} * surface.person.torso",
    )


def gesture(page, *points):
    box, width = page.locator("canvas").bounding_box(), until(page, "surface.person.size[0]")
    for number, (x, y) in enumerate(np.array(points) * box["width"] / width + [box["x"], box["y"]]):
        page.mouse.move(x, y, steps=6 if number else 1)
        page.mouse.down() if not number else None
    page.mouse.up()


def press(page, button):
    """Too long after the last press to be the second half of a double-click."""
    page.wait_for_timeout(500)
    page.click(button)


def record_take(page):
    x, y = until(page, "!state.busy && at('left_wrist')")
    page.click("#record")
    until(page, "state.recording")
    gesture(page, (x, y), (x + 10, y - 40))
    arrives(page, "left_wrist", (x + 10, y - 40))
    press(page, "#record")
    return until(page, "!state.recording && state.take")


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def test_upload_drag_push_retarget_and_download(page, address, tmp_path):
    page.goto(address)
    until(page, "!state.busy")
    page.set_input_files("#file", {"name": "<b>.jpg", "mimeType": "image/jpeg", "buffer": b"no photo"})
    expect(page.locator("#error")).to_contain_text("not a photo")
    Image.open(EXAMPLE_PHOTO).crop((100, 0, 800, 704)).save(tmp_path / "other.png")
    page.set_input_files("#file", tmp_path / "other.png")
    until(page, "!state.busy && surface.person.size[1] == 256")

    page.click("#record")
    until(page, "state.recording")
    gesture(page, until(page, "at('left_wrist')"), (200, 100))
    arrives(page, "left_wrist", (200, 100))
    pixel = page.evaluate("[...document.querySelector('canvas').getContext('2d').getImageData(200, 100, 1, 1).data]")
    assert (
        np.abs(np.asarray(Image.open(tmp_path / "other.png").resize((255, 256)), int)[100, 200, :3] - pixel[:3]).max()
        > 15
    )
    gesture(page, (45, 120))
    arrives(page, "right_wrist", (45, 120))
    x, y = until(page, "at('chest')")
    page.evaluate(WATCH_THE_CHEST)
    for _ in range(10):  # a busy machine may show no frame of one push
        gesture(page, (x, y), (x + 90, y))
        page.wait_for_timeout(1000)
        if page.evaluate("window.furthest") > x + 2:
            break
    assert page.evaluate("window.furthest") > x + 2
    arrives(page, "left_wrist", (200, 100))
    page.wait_for_timeout(2000)  # a hold, which even a replay at a few frames a second shows
    page.click("#record")
    wanted = until(
        page, "state.take && at('left_wrist').map((part, axis) => (part - at('pelvis')[axis]) / surface.person.torso)"
    )

    page.click("#example")
    pelvis, torso = until(page, "!state.busy && surface.person.size[0] == 256 && [at('pelvis'), surface.person.torso]")
    page.click("#replay")
    arrives(page, "left_wrist", np.add(pelvis, np.multiply(wanted, torso)), within=0.1)
    assert len(list(read_video(downloaded(page, "#video")))) == round(30 * until(page, "state.take"))
    zipfile.ZipFile(downloaded(page, "#scene")).extractall(tmp_path / "take")
    assert [outcome.status for outcome in jaxanim.render(tmp_path / "take" / "take.yaml", sharding=Sharding.of(1))] == [
        "rendered"
    ]


def test_the_keyboard_loses_no_press_and_pushes_any_joint(page, address, monkeypatch):
    pushed = []
    monkeypatch.setattr("jaxanim.app.steering.Steering.push", lambda _, joint, force: pushed.append((joint, *force)))
    page.goto(address)
    (x, y), torso = until(page, "!state.busy && [at('left_wrist'), surface.person.torso]")
    page.select_option("#pushed", "right_elbow")
    page.click("#reset")
    for key in ["Shift+ArrowUp"] + ["ArrowUp"] * 8:
        page.keyboard.press(key)
    arrives(page, "left_wrist", (x, y - 8 * 0.08 * torso))
    assert pushed == [("right_elbow", 0, pytest.approx(-100))]


def test_corrections_wait_their_turn_and_a_refused_one_goes_back(page, address, monkeypatch):
    page.goto(address)
    marks, cutting = until(page, "!state.busy && surface.person.marks"), threading.Event()
    make = Tab.__init__
    monkeypatch.setattr(Tab, "__init__", lambda *arguments: cutting.wait(PATIENCE / 1000) and make(*arguments))
    page.click("#correct")
    gesture(page, marks["head"], np.add(marks["head"], (7, 0)))
    gesture(page, marks["left_shoulder"], np.add(marks["right_shoulder"], (4, 0)))
    page.select_option("#selected", "right_elbow")
    page.focus("canvas")
    for _ in range(4):
        page.keyboard.press("ArrowUp")
    cutting.set()
    rings = dict(until(page, "!state.busy && !surface.corrections.size && surface.rings()"))
    moved = [np.subtract(rings[name], marks[name]) for name in ("head", "left_shoulder", "right_elbow")]
    np.testing.assert_allclose(moved, [(7, 0), (0, 0), (0, -0.08 * until(page, "surface.person.torso"))], atol=0.5)
    until(page, f"Math.abs(at('head')[0] - {rings['head'][0]}) < 1")
    refusal = page.inner_text("#error")
    assert refusal.startswith("With the left shoulder there,") and "photo" not in refusal


def test_a_take_outlasts_a_double_click_and_a_reload_and_a_restart_is_told(page, studio):
    with served(live.live_application(studio, "127.0.0.1")) as address:
        page.goto(address)
        seconds = record_take(page)
        page.wait_for_timeout(500)
        page.dblclick("#record", delay=60)
        page.wait_for_timeout(500)
        assert until(page, "state.recording")
        page.dblclick("#record", delay=60)
        expect(page.locator("#error")).to_contain_text("the take before is kept")
        page.wait_for_timeout(200)
        assert until(page, "[state.recording, state.take]") == [False, seconds]

        x, y = until(page, "surface.person.marks.head")
        page.click("#correct")
        gesture(page, (x, y), (x + 7, y))
        until(page, "state.busy || surface.person.marks.head[0] > " + str(x + 1))
        page.reload()
        assert until(page, "!state.busy && [state.take, Math.round(surface.person.marks.head[0] - " + f"{x})]") == [
            seconds,
            7,
        ]
    expect(page.locator("#error")).to_contain_text("server has stopped")
    assert page.locator("fieldset button:enabled, fieldset select:enabled").count() == 0
    with served(live.live_application(replace(studio, sessions={}), "127.0.0.1"), address):
        expect(page.locator("#error")).to_contain_text("photo and take are gone")
        expect(page.locator("#record")).to_be_enabled()


def test_a_replay_takes_no_flicks_and_a_download_can_be_cancelled(page, address, monkeypatch):
    steered, stopped, movie = [], threading.Semaphore(0), Tab.movie
    page.goto(address)
    record_take(page)

    def endless(tab, take, progress):
        try:
            return movie(tab, Take(take.body, take.targets[-1:] * 3000), progress)
        finally:
            stopped.release()

    monkeypatch.setattr(Tab, "movie", endless)
    monkeypatch.setattr(Tab, "steer", lambda *command: steered.append(command))
    motion = Tab.motion
    monkeypatch.setattr(Tab, "motion", lambda tab, take: iter([next(motion(tab, take))] * 9000))
    page.click("#replay")
    x, y = until(page, "state.replaying && at('chest')")
    gesture(page, (x, y), (x + 90, y))
    page.evaluate("jaxanim.surface.send({ do: 'push', joint: 'chest', x: 100 })")  # as if already on its way
    for abandon in (lambda: page.click("#cancel"), page.reload):
        press(page, "#video")
        until(page, "0 < state.progress && state.progress < 1")
        abandon()
        until(page, "!state.busy")
        assert stopped.acquire(timeout=PATIENCE / 1000)
    assert (steered, page.is_visible("#error")) == ([], False)


def test_the_picture_keeps_its_shape_and_its_rings(page, address):
    page.goto(address)
    (width, height), (x, y) = until(page, "!state.busy && [surface.person.size, at('left_wrist')]")
    for size in ((720, 360), (320, 640), (1280, 720)):
        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        box = page.locator("canvas").bounding_box()
        assert box["width"] / box["height"] == pytest.approx(width / height, rel=0.01)
        assert box["y"] + box["height"] <= size[1] and page.evaluate("document.body.scrollWidth") <= size[0]
    sent = "() => { window.sent = []; jaxanim.surface.send = (it) => it.do == 'look' || sent.push(it.do); }"
    page.evaluate(sent)
    page.locator("canvas").click(button="right", position={"x": 50, "y": 50})
    assert page.evaluate("sent") == []
    page.evaluate(
        f"() => {{ const {{ surface }} = jaxanim; surface.show = () => {{}}; surface.pose[7] = [{width + 60}, {y}]; }}"
    )
    gesture(page, (width - 5, y), (x, y))
    assert set(page.evaluate("sent")) == {"drag"}


def test_one_of_several_people_can_be_chosen(page, address, person, monkeypatch):
    def detect(photo, number):
        points = {name: point * [-1, 1] + [895, 0] for name, point in person.marks.points.items()}  # from behind
        moved = person.marks.points | {"head": person.marks.points["head"] + [7.0 * (number or 0), 0]}
        return replace(person.marks, points=moved if number in (2, 3) else points), 3

    monkeypatch.setattr(subject, "detect", detect)
    page.goto(address)
    x, _ = until(page, "!state.busy && surface.person.marks.head")
    expect(page.locator("#people")).to_be_hidden()
    page.set_input_files("#file", EXAMPLE_PHOTO)
    expect(page.locator("#person")).to_have_value("2")
    page.select_option("#person", "3")
    until(page, f"!state.busy && Math.abs(surface.person.marks.head[0] - {x + 6}) < 0.1")
    page.select_option("#person", "1")
    expect(page.locator("#error")).to_contain_text("from behind")
    expect(page.locator("#person")).to_have_value("3")
