"""The paper's preference study: pairs of videos from different methods, and which of each people prefer.

A visitor's order comes from their id and their place from the answers file, so a restart loses neither.
"""

import hashlib
import os
import random
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from aiohttp import web
from pydantic import Field

from jaxanim.app.answers import Answer, add_answer, read_answers
from jaxanim.app.local import file_handler, local_application
from jaxanim.app.pairs import QUESTIONS, Pair
from jaxanim.formats.files import reason
from jaxanim.formats.validation import Strict, parsed
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.runtime import console

_MOST_WATCHING = 10_000
_COOKIE, _COOKIE_SECONDS = "jaxanim_visitor", 365 * 24 * 3600


class Turn(Strict):
    """What a page sends: an answer, or with no `videos`, a request for the present pair."""

    visitor: Annotated[str, Field(pattern="^[0-9a-f]{16}$")] | None = None
    afresh: bool = False
    """Someone else is at this browser now."""
    videos: list[str] = Field(default_factory=list)
    choices: dict[str, Literal["left", "right"]] = Field(default_factory=dict)
    """Empty, it skips a pair that did not play."""


def _address(video: Path) -> str:
    """It does not give the method away, and is the same after a restart."""
    return "/video/" + hashlib.sha256(os.fsencode(f"{video} {video.stat().st_size}")).hexdigest()[:16]


@dataclass
class Study:
    """Each visitor gets `count` pairs, and must spend `wait` seconds on each."""

    pairs: list[Pair]
    answers: Path
    count: int
    wait: float

    def __post_init__(self) -> None:
        self.addresses = {path: _address(path) for pair in self.pairs for path in (pair.left, pair.right)}
        self.seen, self.shown_at = defaultdict[str, set](set), dict[tuple, float]()
        for answer in read_answers(self.answers) if self.answers.exists() else ():
            self.seen[answer.visitor].add((answer.video, *sorted([answer.left, answer.right])))

    def remaining(self, visitor: str) -> list[Pair]:
        def dealt(pair: Pair) -> tuple[float, Pair]:
            draw = random.Random(ascii((visitor, pair.key)))
            left, right = draw.sample(sorted([pair.left, pair.right]), 2)
            return draw.random(), replace(pair, left=left, right=right)

        seen = self.seen.get(visitor, set())
        unseen = sorted((dealt(pair) for pair in self.pairs if pair.key not in seen), key=lambda deal: deal[0])
        return [pair for _, pair in unseen[: max(self.count - len(seen), 0)]]

    def videos(self, pair: Pair) -> list[str]:
        return [self.addresses[pair.left], self.addresses[pair.right]]

    def record(self, visitor: str, turn: Turn) -> None:
        """An answer that was given already, as in another tab, counts once."""
        pair = next((pair for pair in self.remaining(visitor) if self.videos(pair) == turn.videos), None)
        if not pair:
            return
        methods = {"left": pair.left.parent.name, "right": pair.right.parent.name}
        if not turn.choices:
            console.say(f"A visitor's browser could not play {pair.left} or {pair.right}, so they skipped that pair.")
        elif turn.choices.keys() != set(pair.questions):
            raise web.HTTPBadRequest(text="The questions have changed. Reload the page.")
        elif (since := self.shown_at.get((visitor, pair.key))) and time.monotonic() - since < self.wait:
            raise web.HTTPTooManyRequests(text="Watch both videos first.")
        preferred = {question: methods[side] for question, side in turn.choices.items()}
        answer = {"visitor": visitor, "video": pair.left.stem, "preferred": preferred} | methods
        try:
            add_answer(self.answers, Answer.model_validate(answer))
        except OSError as error:
            console.say(f"Cannot write {self.answers}: {reason(error)}. Visitors can send their answers again.")
            raise web.HTTPInsufficientStorage(text="The server cannot write its file. Try again later.") from error
        self.seen[visitor].add(pair.key)

    def page(self, visitor: str) -> dict[str, Any]:
        left = self.remaining(visitor)
        page = {"visitor": visitor, "done": len(self.seen.get(visitor, ())), "left": len(left), "wait": self.wait}
        if not left:
            return page
        self.shown_at.setdefault((visitor, left[0].key), time.monotonic())
        if len(self.shown_at) > _MOST_WATCHING:
            del self.shown_at[next(iter(self.shown_at))]
        questions = {name: QUESTIONS[name] for name in left[0].questions}
        return page | {
            "videos": self.videos(left[0]),
            "questions": questions,
            "targets": left[0].targets,
            "rate": CONTROL_HZ,
        }


def study_application(study: Study, host: str) -> web.Application:
    async def take_turn(request: web.Request) -> web.Response:
        try:
            turn = parsed(Turn, {"visitor": request.cookies.get(_COOKIE)} | await request.json())
        except (ValueError, TypeError) as error:
            raise web.HTTPBadRequest(text="That is not an answer.") from error
        visitor = turn.visitor if turn.visitor and not turn.afresh else secrets.token_hex(8)
        study.record(visitor, turn)
        response = web.json_response(study.page(visitor))
        response.set_cookie(_COOKIE, visitor, max_age=_COOKIE_SECONDS, httponly=True, samesite="Strict")
        return response

    application = local_application("study", host)
    application.router.add_post("/answer", take_turn)
    for path, address in study.addresses.items():
        application.router.add_get(address, file_handler(path))
    return application
