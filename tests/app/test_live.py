"""The live page, served on loopback and used through headless Chromium."""

import asyncio
import gc
import io
import json
import threading
import weakref
import zipfile

import aiohttp
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import jaxanim
from jaxanim.app import live
from jaxanim.app.tab import Tab
from jaxanim.formats.video import read_video
from jaxanim.motion.body import UPPER
from jaxanim.runtime.sharding import Sharding

from support.browser import PATIENCE, served
from support.common import EXAMPLE_PHOTO

WATCH_THE_CHEST = """() => {
    const { surface } = window.jaxanim, show = surface.show.bind(surface);
    const chest = surface.person.joints.indexOf("chest");
    window.furthest = 0;
    surface.show = (picture, pose, targets) => {
        window.furthest = Math.max(window.furthest, pose[chest][0]);
        show(picture, pose, targets);
    };
}"""


@pytest.fixture(scope="module")
def studio(person, models):
    return live.Studio(person, models, 256, Sharding.of(1))


@pytest.fixture(scope="module")
def address(studio):
    with served(live.live_application(studio, "127.0.0.1")) as address:
        yield address


def until(page, condition):
    """Of the page's `surface` and `state`, with `at(name)` for a keypoint."""
    helpers = "const { surface, state } = window.jaxanim ?? {};"
    helpers += "const at = (name) => surface.pose[surface.person.joints.indexOf(name)];"
    for _ in range(PATIENCE // 50):
        if found := page.evaluate(f"() => {{ {helpers} return surface?.pose && ({condition}); }}"):
            return found
        page.wait_for_timeout(50)
    raise TimeoutError(condition)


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


def test_the_keyboard_steers_and_a_joint_can_be_corrected(page, address):
    page.goto(address)
    x, y = until(page, "!state.busy && at('left_wrist')")
    page.focus("canvas")
    page.keyboard.press("ArrowRight")
    arrives(page, "left_wrist", (x + 0.08 * until(page, "surface.person.torso"), y))
    page.click("#correct")
    x, y = until(page, "surface.person.marks.head")
    gesture(page, (x, y), (x + 7, y))
    until(page, f"!state.busy && Math.abs(at('head')[0] - {x + 7}) < 1")


def test_a_take_rendered_from_its_scene_file_gives_the_same_poses(studio, person, models, tmp_path):
    tab = Tab(person, models, 256, studio.sharding, studio.sharding)
    steering, poses = tab.steering, []
    steering.restart(record=True)
    for step in range(100):
        poses.append(steering.pose)
        if 5 < step < 30:
            steering.drag(0, np.array([600 + 5.0 * step, 500 - 11.0 * step]))
        if step == 40:
            steering.reach(0, np.array([5000.0, 100]))
        if step in (20, 22):
            steering.push("chest", np.array([150.0, 20]))
        steering.step()
    zipfile.ZipFile(io.BytesIO(tab.scene_archive(steering.take))).extractall(tmp_path)
    jaxanim.render(tmp_path / "take.yaml", sharding=studio.sharding)
    rendered = np.loadtxt(tmp_path / "take.csv", delimiter=",", skiprows=1)[:100, 1:].reshape(100, -1, 2)
    assert np.ptp(poses, axis=0).max() > 200
    np.testing.assert_allclose(rendered, poses, atol=0.1)


async def heard(socket, kind, **wanted):
    while True:
        data = await socket.receive_bytes(timeout=PATIENCE / 1000)
        header = json.loads(data[4 : 4 + int.from_bytes(data[:4], "big")])
        if header["is"] == kind and wanted.items() <= header.items():
            return header


def test_foreign_pages_and_paths_are_refused(address):
    async def statuses():
        async with aiohttp.ClientSession(address) as client:
            asked = [
                ("/", {}),
                ("/", {"Host": "other.test"}),
                ("/live", {"Origin": "http://other.test"}),
                ("/", {"Origin": "null"}),
                ("/%2e%2e/live.py", {}),
            ]
            return [(await client.get(path, headers=headers)).status for path, headers in asked]

    assert asyncio.run(statuses()) == [200, 403, 403, 403, 404]


def test_tabs_are_apart_and_a_stalled_or_closed_one_costs_nothing(address, studio, monkeypatch):
    made = weakref.WeakSet()
    monkeypatch.setattr(live, "Tab", lambda *arguments: made.add(tab := Tab(*arguments)) or tab)

    async def use():
        async with aiohttp.ClientSession(address) as client:
            stalled, lively = [await client.ws_connect("/live") for _ in range(2)]
            starts = [(await heard(socket, "frame"))["pose"] for socket in (stalled, lively)]
            await stalled.send_json({"do": "reach", "joint": "right_wrist", "x": 50, "y": 80})
            for text in ("{", '{"do": "drag", "joint": "head"}', '{"do": "drag", "joint": "left_wrist", "x": NaN}'):
                await lively.send_str(text)
                while "error" not in await heard(lively, "state"):
                    pass
            await lively.send_json({"do": "reach", "joint": "left_wrist", "x": 200, "y": 70})
            pose = starts[1]
            while np.hypot(*np.subtract(pose[7], (200, 70))) > 2:
                await lively.send_json({"do": "shown"})
                pose = (await heard(lively, "frame"))["pose"]
            assert np.abs(np.subtract(pose[10], starts[1][10])).max() < 3
            for _ in range(2):
                await heard(stalled, "frame")
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(heard(stalled, "frame"), 0.3)
            assert len(made) == 2
        for _ in range(100):
            await asyncio.sleep(0.05)
            if gc.collect() >= 0 and not made and not studio.tabs:
                return True

    assert asyncio.run(use())


def test_no_frame_of_the_last_person_follows_the_next(address, monkeypatch):
    drawing, announced, jpeg = threading.Event(), threading.Event(), Tab.jpeg
    upload = io.BytesIO()
    Image.open(EXAMPLE_PHOTO).crop((100, 0, 800, 704)).save(upload, "png")

    def held_up(tab, *pose):
        drawing.set()
        announced.wait(PATIENCE / 1000)
        return jpeg(tab, *pose)

    async def use():
        async with aiohttp.ClientSession(address) as client, client.ws_connect("/live") as socket:
            await heard(socket, "state", busy="")
            await asyncio.to_thread(drawing.wait)
            await socket.send_bytes(upload.getvalue())
            marks = (await heard(socket, "person"))["marks"]
            announced.set()
            return (await heard(socket, "frame"))["pose"][UPPER.joints.index("head")], marks["head"]

    monkeypatch.setattr(Tab, "jpeg", held_up)
    np.testing.assert_allclose(*asyncio.run(use()), atol=1)


def test_an_oversized_upload_ends_only_its_own_tab(studio, monkeypatch):
    monkeypatch.setattr(live, "MAX_UPLOAD_BYTES", 1000)

    async def use(address):
        async with aiohttp.ClientSession(address) as client, client.ws_connect("/live") as socket:
            await socket.send_bytes(bytes(2000))
            async for _ in socket:
                pass
            return socket.close_code, (await client.get("/")).status

    with served(live.live_application(studio, "127.0.0.1")) as address:
        assert asyncio.run(use(address)) == (aiohttp.WSCloseCode.MESSAGE_TOO_BIG, 200)
