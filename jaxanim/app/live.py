"""The live page's server. Each tab has one WebSocket, over which commands come and frames go.

A binary message to the tab is the length of a JSON header in four bytes, the header, and a file.
"""

import asyncio
import contextlib
import itertools
import json
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal

import jax
import numpy as np
from aiohttp import WSMsgType, web
from pydantic import Field

from jaxanim.algorithm import Models
from jaxanim.app.local import local_application
from jaxanim.app.steering import LONGEST_TAKE_SECONDS, Take
from jaxanim.app.tab import Tab, corrected, person_in
from jaxanim.errors import InputError
from jaxanim.formats.validation import Strict, parsed
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.rig.person import Person
from jaxanim.runtime.sharding import AXIS, Sharding

MAX_UPLOAD_BYTES = 40_000_000
MAX_TABS = 8
_UNSHOWN = 3
"""Frames that a tab may have been sent and not yet have shown. A slow tab just gets fewer."""
_LATE_STEPS = 6
"""The most that are made up for at once. Beyond that, time slows."""
_STILL_PX = 0.03
Number = Annotated[float, Field(gt=-1e5, lt=1e5)]


class Command(Strict):
    do: Literal[
        "shown", "drag", "reach", "push", "correct", "reset", "record", "stop", "replay", "video", "scene", "example"
    ]
    joint: str = ""
    x: Number = 0
    y: Number = 0
    mark: float = 0
    """The tab's clock. Frames carry that of the last command that they reflect."""


@dataclass
class Studio:
    """What all tabs share."""

    first: Person
    models: Models
    size: int
    sharding: Sharding
    tabs: int = 0
    rigger: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(2))
    painters: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(4))
    """Apart, so that one tab's photo or download holds up nobody's frames."""

    def __post_init__(self) -> None:
        self.lanes = itertools.cycle(
            Sharding(jax.sharding.Mesh(np.array([device]), AXIS)) for device in self.sharding.mesh.devices[::-1]
        )


class Connection:
    def __init__(self, studio: Studio, socket: web.WebSocketResponse) -> None:
        self.studio, self.socket, self.lane = studio, socket, next(studio.lanes)
        self.tab: Tab | None = None
        self.take: Take | None = None
        self.replay: Iterator[tuple[np.ndarray, np.ndarray]] | None = None
        self.work: asyncio.Task | None = None
        self.unshown, self.mark, self.drawn = 0, 0.0, np.array(np.inf)

    async def send(self, header: dict[str, Any], content: bytes = b"") -> None:
        text = json.dumps(header).encode()
        await self.socket.send_bytes(len(text).to_bytes(4, "big") + text + content)

    async def tell(self, **more: object) -> None:
        recording = bool(self.tab and self.tab.steering.take)
        take = self.take and self.take.seconds
        await self.send({"is": "state", "recording": recording, "replaying": bool(self.replay), "take": take} | more)

    def begin(self, doing: str, work: Callable[[], Any], then: Callable[[Any], Awaitable[None]]) -> None:
        """Slow work, one piece at a time."""
        if self.work and not self.work.done():
            raise InputError("The last request is not finished. Wait for it.")

        async def run() -> None:
            with contextlib.suppress(ConnectionError):
                await self.tell(busy=doing)
                try:
                    await then(await asyncio.get_running_loop().run_in_executor(self.studio.rigger, work))
                    await self.tell(busy="")
                except Exception as error:  # the tab keeps the person that it had
                    await self.tell(busy="", error=str(error) if isinstance(error, InputError) else repr(error))

        self.work = asyncio.create_task(run())

    def load(self, person: Callable[[], Person]) -> None:
        async def show(tab: Tab) -> None:
            self.stop()
            self.tab, self.drawn = tab, np.array(np.inf)
            await self.send({"is": "person", "largest": MAX_UPLOAD_BYTES} | tab.description())

        studio = self.studio
        doing = "Cutting out the person. The first of each size also compiles, for up to a minute."
        self.begin(doing, lambda: Tab(person(), studio.models, studio.size, studio.sharding, self.lane), show)

    def stop(self) -> None:
        if self.tab and self.tab.steering.take:
            self.take, self.tab.steering.take = self.tab.steering.take, None
        self.replay = None

    async def obey(self, command: Command) -> None:
        if command.do == "shown":
            self.unshown = max(self.unshown - 1, 0)
        elif command.do == "example":
            self.load(Person.example)
        elif self.tab and command.do in ("drag", "reach", "push", "correct"):
            self.steer(self.tab, command)
        elif self.tab and command.do in ("reset", "record", "stop"):
            self.stop()
            if command.do != "stop":
                self.tab.steering.restart(record=command.do == "record")
            await self.tell()
        elif self.tab:
            self.stop()
            self.use_take(self.tab, command.do)

    def steer(self, tab: Tab, command: Command) -> None:
        body, given = tab.steering.body, np.array([command.x, command.y])
        if command.do == "correct":
            return self.load(lambda: corrected(tab.person, command.joint, tab.canvas.from_photo.inverse(given)))
        if command.joint not in (body.joints[1:] if command.do == "push" else body.effectors):
            raise InputError(f"Nothing called {command.joint!r} can be moved so.")
        if command.do == "push":
            tab.steering.push(command.joint, given)
        else:
            getattr(tab.steering, command.do)(body.effectors.index(command.joint), tab.canvas.from_photo.inverse(given))
        self.mark = command.mark

    def use_take(self, tab: Tab, use: str) -> None:
        if not (take := self.take):
            raise InputError("There is no take. Record one first.")

        def motion() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            video = tab.video(take)
            return zip(video.poses, video.depths, strict=True)

        async def play(poses: Iterator) -> None:
            tab.steering.restart()
            self.replay = poses

        if use == "replay":
            return self.begin("Preparing the replay.", motion, play)
        name, make = {
            "video": ("take.mp4", lambda take: tab.video(take).encoded()),
            "scene": ("take.zip", tab.scene_archive),
        }[use]
        self.begin(f"Making {name}.", lambda: make(take), lambda file: self.send({"is": "file", "name": name}, file))

    async def draw(self, tab: Tab, pose: np.ndarray, depth: np.ndarray, before: asyncio.Task) -> None:
        points = {"pose": pose, "targets": pose[:0] if self.replay else tab.steering.targets}
        header = {name: tab.canvas.from_photo(point).round(2).tolist() for name, point in points.items()}
        mark = self.mark
        picture = await asyncio.get_running_loop().run_in_executor(self.studio.painters, tab.jpeg, pose, depth)
        await asyncio.wait([before])
        if tab is not self.tab:  # another person has been announced meanwhile
            self.unshown -= 1
            return
        with contextlib.suppress(ConnectionError):
            await self.send({"is": "frame", "mark": mark} | header, picture)

    async def run(self) -> None:
        """Steps keep to the clock. Two frames may be under way at once, since one can take longer than a step."""
        due, drawings = time.monotonic(), (asyncio.create_task(asyncio.sleep(0)),) * 2
        while True:
            await asyncio.sleep(max(due - time.monotonic(), 0))
            due = max(due, time.monotonic() - _LATE_STEPS / CONTROL_HZ) + 1 / CONTROL_HZ
            if not (tab := self.tab):
                continue
            played = next(self.replay, None) if self.replay else None
            if not played:
                tab.steering.step()
            full = tab.steering.take and tab.steering.take.seconds >= LONGEST_TAKE_SECONDS
            if full or (self.replay and not played):
                self.stop()
                await self.tell()
            pose, depth = played or (tab.steering.pose, tab.steering.depth)
            moved = np.abs(pose - self.drawn).max() * tab.canvas.from_photo.scale > _STILL_PX
            if moved and drawings[0].done() and self.unshown < _UNSHOWN and tab is self.tab:
                self.unshown, self.drawn = self.unshown + 1, pose
                drawings = drawings[1], asyncio.create_task(self.draw(tab, pose, depth, drawings[1]))


def live_application(studio: Studio, host: str) -> web.Application:
    async def connect(request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(max_msg_size=MAX_UPLOAD_BYTES + 1, heartbeat=20, compress=False)
        await socket.prepare(request)
        if studio.tabs >= MAX_TABS:
            await socket.close(message=f"{MAX_TABS} tabs are open already. Close one, and reload.".encode())
            return socket
        connection = Connection(studio, socket)
        studio.tabs, clock = studio.tabs + 1, asyncio.create_task(connection.run())
        try:
            connection.load(lambda: studio.first)
            async for message in socket:
                try:
                    if message.type == WSMsgType.BINARY:
                        connection.load(partial(person_in, message.data))
                    elif message.type == WSMsgType.TEXT:
                        await connection.obey(parsed(Command, json.loads(message.data[:1000])))
                except (ValueError, RecursionError) as error:
                    await connection.tell(error=str(error))
        finally:
            studio.tabs, connection.tab, connection.replay = studio.tabs - 1, None, None
            for task in filter(None, (clock, connection.work)):
                task.cancel()
        return socket

    application = local_application("live", host)
    application.router.add_get("/live", connect)
    return application
