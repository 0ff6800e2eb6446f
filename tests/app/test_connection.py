"""The live page's server, without a browser."""

import asyncio
import gc
import io
import json
import threading
import weakref
import zipfile
from dataclasses import replace
from functools import partial

import aiohttp
import jax
import numpy as np
import pytest
from PIL import Image

import jaxanim
from jaxanim.app import live, subject
from jaxanim.app.steering import Take
from jaxanim.app.studio import MAX_TABS
from jaxanim.app.subject import Subject
from jaxanim.app.tab import Tab
from jaxanim.arrays import stack, take
from jaxanim.motion.body import UPPER

from support.browser import PATIENCE, served
from support.common import EXAMPLE_PHOTO


@pytest.mark.parametrize(("size", "shape"), [((4000, 1), (1, 1280, 3)), ((1, 4000), (1280, 1, 3)), ((9, 7), (7, 9, 3))])
def test_an_upload_of_any_shape_is_scaled(size, shape):
    Image.new("RGB", size).save(upload := io.BytesIO(), "png")
    assert subject.uploaded_photo(upload.getvalue()).shape == shape


@pytest.mark.slow
def test_serve_has_a_standing_example_and_names_its_weights_in_a_scene(cli, studio, monkeypatch):
    started = []
    monkeypatch.setattr(live, "live_application", lambda studio, host: started.append(studio))
    monkeypatch.setattr("jaxanim.app.local.serve", lambda *_: None)
    assert cli("serve", "--body", "full", "--generator", "none")[0] == 0
    assert "left_ankle" in started[0].first.person.marks.points
    tab = Tab(studio.first, studio.models, 256, studio.sharding, studio.sharding)
    tab.steering.restart(record=True)
    archive = zipfile.ZipFile(io.BytesIO(tab.scene_archive(tab.steering.take, started[0].weights)))
    assert b"generator: none" in archive.read("take.yaml")


def test_only_the_latest_closed_tabs_are_kept_and_a_duplicate_gets_a_copy(studio):
    studio = replace(studio, sessions={})
    sessions = [studio.enter("") for _ in range(MAX_TABS + 2)]
    for session in sessions[:-1]:
        session.latest = Take(UPPER, [np.zeros((2, 2))])
    duplicate = studio.enter(sessions[0].key)
    assert duplicate.key != sessions[0].key and duplicate.take is not sessions[0].take and duplicate.take.targets
    for session in (duplicate, *sessions):
        studio.leave(session)
    assert list(studio.sessions.values()) == sessions[1:-1]
    assert studio.enter(sessions[1].key) is sessions[1]


def test_a_take_rendered_from_its_scene_file_gives_the_same_poses(studio, person, models, tmp_path):
    tab = Tab(Subject(person), models, 256, studio.sharding, studio.sharding)
    steering, poses = tab.steering, []
    steering.restart(record=True)
    for step in range(100):
        poses.append(steering.pose)
        if 5 < step < 30:
            steering.drag(0, np.array([600 + 5.0 * step, 500 - 11.0 * step]))
        if step in (10, 50):
            steering.look(np.array([30.0, 100]) if step == 10 else None)
            steering.shape("left", "peace" if step == 10 else "fist")
        if step == 40:
            steering.reach(0, np.array([5000.0, 100]))
        if step in (20, 22):
            steering.push("chest", np.array([150.0, 20]))
        steering.step()
    zipfile.ZipFile(io.BytesIO(tab.scene_archive(steering.take, {}))).extractall(tmp_path)
    jaxanim.render(tmp_path / "take.yaml", sharding=studio.sharding)
    rendered = np.loadtxt(tmp_path / "take.csv", delimiter=",", skiprows=1)[:100, 1:].reshape(100, -1, 2)
    live, replayed = stack(poses), stack(list(tab.motion(steering.take))[:100])
    assert np.ptp(live.keypoints, axis=0).max() > 200
    np.testing.assert_allclose(rendered, live.keypoints, atol=0.1)
    assert live.expression.head[45, 0] < -0.2
    jax.tree.map(
        partial(np.testing.assert_allclose, atol=0.01), *take((replayed.expression, live.expression), np.s_[1:])
    )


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
    made, make = weakref.WeakSet(), Tab.__init__
    monkeypatch.setattr(Tab, "__init__", lambda tab, *arguments: made.add(tab) or make(tab, *arguments))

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
