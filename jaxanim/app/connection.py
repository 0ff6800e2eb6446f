"""One tab's WebSocket, over which commands come and frames go.

A binary message to the tab is the length of a JSON header in four bytes, the header, and a file.
"""

import asyncio
import contextlib
import json
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, get_args

import numpy as np
from aiohttp import web
from pydantic import Field

from jaxanim.app.steering import LONGEST_TAKE_SECONDS, Take
from jaxanim.app.studio import Session, Studio
from jaxanim.app.subject import Edit, Subject, corrected, subject_in, uploaded_photo
from jaxanim.app.tab import Progress, Tab
from jaxanim.errors import InputError
from jaxanim.formats.validation import Strict
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.picture.rig import Pose
from jaxanim.rig.person import Person
from jaxanim.runtime import console

_UNSHOWN = 3
"""Frames that a tab may have been sent and not yet have shown. A slow tab just gets fewer."""
_LATE_STEPS = 6
"""The most that are made up for at once. Beyond that, time slows."""
_PROGRESS_SECONDS = 0.25
_CUTTING = "Cutting out the person. The first of each size also compiles, for up to a minute."
_JOBS = {"replay": "Preparing the replay.", "video": "Making take.mp4.", "scene": "Making take.zip."}
Number = Annotated[float, Field(gt=-1e5, lt=1e5)]
Steer = Literal["drag", "nudge", "reach", "push"]
Express = Literal["hand", "look", "look_away"]
Change = Literal["example", "choose", "correct"]


class Command(Strict):
    do: Literal["shown", Steer, Express, Change, "reset", "record", "stop", "replay", "video", "scene", "cancel"]
    joint: str = ""
    x: Number = 0.0
    y: Number = 0.0
    person: int | None = None
    side: Literal["left", "right"] = "left"
    shape: str = ""
    mark: float = 0.0
    """The tab's clock. Frames carry that of the last command that they reflect."""


def _unexpected() -> str:
    console.say(traceback.format_exc())
    return "jaxanim failed to do that, and nothing has changed. The server's terminal says why."


class Connection:
    def __init__(self, studio: Studio, session: Session, socket: web.WebSocketResponse) -> None:
        self.studio, self.session, self.socket, self.lane = studio, session, socket, next(studio.lanes)
        self.body, self.starting = studio.models.dynamics.body, True
        self.tab: Tab | None = None
        self.replay: Iterator[Pose] | None = None
        self.drawn: Pose | None = None
        self.progress: Progress | None = None
        """Of what is being made of the take."""
        self.unshown, self.mark = 0, 0.0
        self.edited, self.job = asyncio.Event(), asyncio.create_task(asyncio.sleep(0))
        self.loops = [asyncio.create_task(self.make_edits()), asyncio.create_task(self.keep_time())]

    def close(self) -> None:
        self.cancel()
        for task in self.loops:
            task.cancel()
        self.tab = self.replay = None

    async def send(self, header: dict[str, Any], content: bytes = b"") -> None:
        text = json.dumps(header).encode()
        with contextlib.suppress(ConnectionError):
            await self.socket.send_bytes(len(text).to_bytes(4, "big") + text + content)

    async def tell(self, **more: object) -> None:
        session, take, progress = self.session, self.session.take, self.progress
        state = {
            "recording": bool(self.tab and self.tab.steering.take),
            "replaying": bool(self.replay),
            "hands": self.tab.steering.shapes if self.tab else {},
            "take": take and take.seconds,
            "busy": progress.doing if progress else _CUTTING if session.edits or self.starting else "",
            "progress": progress and progress.share,
            "key": session.key if self.studio.has_work(session) else "",
        }
        await self.send({"is": "state"} | state | more)

    def upload(self, file: bytes) -> None:
        self.edit(Edit(lambda _: subject_in(uploaded_photo(file), self.body)))

    def edit(self, edit: Edit) -> None:
        """It waits its turn, in place of any waiting edit of the same thing."""
        edits = self.session.edits
        edits[1:] = [waiting for waiting in edits[1:] if waiting.joint != edit.joint]
        edits.append(edit)
        self.edited.set()

    async def make_edits(self) -> None:
        await self.make(Edit(lambda subject: subject))
        while True:
            self.edited.clear()
            while self.session.edits:
                await self.make(self.session.edits[0])
            await self.edited.wait()

    async def make(self, edit: Edit) -> None:
        """If it fails, the tab keeps the person that it had."""
        studio, session, outcome = self.studio, self.session, dict[str, str]()

        def edited(subject: Subject) -> Tab:
            return Tab(edit.apply(subject), studio.models, studio.size, studio.sharding, self.lane)

        await self.tell()
        try:
            tab = await asyncio.get_running_loop().run_in_executor(studio.riggers, edited, session.subject)
        except Exception as error:
            outcome["error"] = edit.refusal(error) if isinstance(error, InputError) else _unexpected()
        else:
            self.stop()
            self.tab, session.subject, self.drawn = tab, tab.subject, None
        session.edits[:], self.starting = [waiting for waiting in session.edits if waiting is not edit], False
        if not outcome:
            await self.send({"is": "person"} | tab.description())
        await self.tell(settled=edit.mark, **outcome)

    def stop(self) -> None:
        self.replay = None
        if self.tab:
            self.tab.steering.take = None

    def cancel(self) -> None:
        self.job.cancel()
        if self.progress:
            self.progress.cancelled, self.progress = True, None

    async def obey(self, command: Command) -> None:
        tab, session = self.tab, self.session
        if command.do == "shown":
            self.unshown = max(self.unshown - 1, 0)
        elif command.do == "example":
            self.edit(Edit(lambda _: Subject(Person.example(self.body.name))))
        elif not tab:
            return
        elif command.do in get_args(Steer):
            if not self.replay:
                tab.steer(command.do, command.joint, np.array([command.x, command.y]))
                self.mark = command.mark
        elif command.do in get_args(Express):
            if not self.replay:
                await self.express(tab, command)
        elif command.do in get_args(Change):
            self.edit(self.change(tab, command))
        elif command.do in _JOBS:
            if not session.take or self.progress:
                raise InputError("Wait for the last request, or cancel it." if session.take else "Record a take first.")
            self.stop()
            self.progress = Progress(_JOBS[command.do])
            self.job = asyncio.create_task(self.use_take(tab, session.take, command.do, self.progress))
        else:
            self.cancel() if command.do == "cancel" else self.transport(tab, command.do)
            await self.tell()

    async def express(self, tab: Tab, command: Command) -> None:
        if command.do == "hand":
            tab.steering.shape(command.side, command.shape)
            await self.tell()
        else:
            point = tab.canvas.from_photo.inverse(np.array([command.x, command.y]))
            tab.steering.look(point if command.do == "look" else None)

    def transport(self, tab: Tab, action: str) -> None:
        """Reset, record or stop."""
        session, was_recording = self.session, tab.steering.take
        if action == "record" and was_recording:
            return
        self.stop()
        if action != "stop":
            tab.steering.restart(record=action == "record")
        if action == "record":
            session.previous, session.latest = session.take, tab.steering.take
        elif was_recording and session.take is not was_recording:
            raise InputError("Nothing was moved, so the take before is kept.")

    def change(self, tab: Tab, command: Command) -> Edit:
        shown, number = tab.subject.person, tab.subject.number
        if command.do == "choose":
            return Edit(lambda _: subject_in(shown.photo, self.body, command.person))
        if command.joint not in shown.marks.points:
            raise InputError(f"No joint is called {command.joint!r}.")
        point = tab.canvas.from_photo.inverse(np.array([command.x, command.y]))

        def correct(subject: Subject) -> Subject:
            same = subject.person.photo is shown.photo and subject.number == number  # unless replaced meanwhile
            return corrected(subject, command.joint, point) if same else subject

        return Edit(correct, command.joint, command.mark)

    async def use_take(self, tab: Tab, take: Take, use: str, progress: Progress) -> None:
        studio, outcome = self.studio, dict[str, str]()
        work: dict[str, Callable[[], Any]] = {
            "replay": lambda: tab.motion(take),
            "video": lambda: tab.movie(take, progress),
            "scene": lambda: tab.scene_archive(take, studio.weights),
        }
        pool = studio.exporters if use == "video" else studio.riggers
        made = asyncio.get_running_loop().run_in_executor(pool, work[use])
        try:
            while not made.done():
                await self.tell()
                await asyncio.wait([made], timeout=_PROGRESS_SECONDS)
            if use != "replay":
                await self.send({"is": "file", "name": "take.mp4" if use == "video" else "take.zip"}, made.result())
            elif tab is self.tab:
                self.stop()
                tab.steering.restart()
                self.replay = made.result()
        except Exception as error:
            outcome["error"] = str(error) if isinstance(error, InputError) else _unexpected()
        finally:
            made.cancel()
        self.progress = None
        await self.tell(**outcome)

    async def draw(self, tab: Tab, pose: Pose, before: asyncio.Task) -> None:
        keypoints = tab.canvas.from_photo(np.asarray(pose.keypoints))
        header = {"is": "frame", "mark": self.mark, "pose": keypoints.round(2).tolist()}
        picture = await asyncio.get_running_loop().run_in_executor(self.studio.painters, tab.jpeg, pose)
        await asyncio.wait([before])
        if tab is self.tab:
            await self.send(header, picture)
        else:  # another person has been announced meanwhile
            self.unshown -= 1

    async def keep_time(self) -> None:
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
            pose = played or tab.steering.pose
            moved = not self.drawn or tab.differs(pose, self.drawn)
            if moved and drawings[0].done() and self.unshown < _UNSHOWN and tab is self.tab:
                self.unshown, self.drawn = self.unshown + 1, pose
                drawings = drawings[1], asyncio.create_task(self.draw(tab, pose, drawings[1]))
