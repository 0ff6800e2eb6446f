"""The paper's preference study: pairs of videos from different methods, and which of each people prefer."""

import itertools
import json
import os
import random
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web
from scipy.stats import binomtest

from jaxanim.app.local import file_handler, local_application
from jaxanim.errors import InputError
from jaxanim.formats.files import read_text

QUESTIONS = {
    "real": "Which looks more real?",
    "tracks": "Which follows the green targets better?",
    "recovers": "Which recovers from the push better?",
}
_MOST_VISITORS = 10_000


@dataclass(frozen=True)
class Page:
    left: Path
    right: Path

    @property
    def questions(self) -> tuple[str, str]:
        return "real", "recovers" if "push" in self.left.stem.lower() else "tracks"


def pages_of(folders: Sequence[Path]) -> list[Page]:
    """A folder is a method, and videos of one name are compared."""
    if len({folder.resolve().name for folder in folders}) < max(len(folders), 2):
        raise InputError("Give two or more folders with different names, one for each method.")
    videos = [
        {path.stem: path for path in sorted(folder.resolve().glob("*")) if path.suffix.lower() in (".mp4", ".webm")}
        for folder in folders
    ]
    pages = [
        Page(first[name], second[name])
        for first, second in itertools.combinations(videos, 2)
        for name in first
        if name in second
    ]
    if not pages:
        raise InputError(
            "No .mp4 or .webm file has a namesake in another folder. Give each method's videos the same names."
        )
    return pages


def study_application(pages: list[Page], answers: Path, count: int, wait: float, host: str) -> web.Application:
    """Each visitor gets `count` pages, and must spend `wait` seconds on each. Addresses do not give methods away."""
    addresses = {path: f"/video/{secrets.token_hex(8)}" for page in pages for path in (page.left, page.right)}
    visitors: dict[str, tuple[list[Page], float]] = {}

    def turn(visitor: str, left: list[Page]) -> web.Response:
        visitors[visitor] = left, time.monotonic()
        shown = left and {
            "videos": [addresses[left[0].left], addresses[left[0].right]],
            "questions": {name: QUESTIONS[name] for name in left[0].questions},
        }
        return web.json_response({"visitor": visitor, "left": len(left), "wait": wait} | (shown or {}))

    async def answer(request: web.Request) -> web.Response:
        try:
            given = await request.json()
            if given.get("visitor") not in visitors and len(visitors) < _MOST_VISITORS:
                chosen = random.sample(pages, min(count, len(pages)))
                return turn(secrets.token_hex(8), [Page(*random.sample([page.left, page.right], 2)) for page in chosen])
            (left, since), choices = visitors[given["visitor"]], given.get("choices")
            if choices is None or given["left"] != len(left):  # a reload, or an answer sent twice
                return turn(given["visitor"], left)
            methods = {"left": left[0].left.parent.name, "right": left[0].right.parent.name}
            preferred = {question: methods[choices[question]] for question in left[0].questions}
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise web.HTTPBadRequest(text="That is not an answer to the present page.") from error
        if time.monotonic() - since < wait:
            raise web.HTTPTooManyRequests(text="Watch both videos first.")
        with answers.open("a") as file:
            row = {"version": 1, "visitor": given["visitor"], "video": left[0].left.stem} | methods
            file.write(json.dumps(row | {"preferred": preferred}) + "\n")
            file.flush()
            os.fsync(file.fileno())
        return turn(given["visitor"], left[1:])

    application = local_application("study", host)
    application.router.add_post("/answer", answer)
    for path, address in addresses.items():
        application.router.add_get(address, file_handler(path))
    return application


def tally(answers: Path) -> list[list[str]]:
    """For each question and pair of methods, how often the first was preferred, with a 95% Wilson interval."""
    asked, won = Counter[tuple](), Counter[tuple]()
    try:
        for row in map(json.loads, filter(str.strip, read_text(answers).splitlines())):
            for question, method in row["preferred"].items():
                key = (question, *sorted([row["left"], row["right"]]))
                asked[key], won[key] = asked[key] + 1, won[key] + (method == key[1])
    except (json.JSONDecodeError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{answers} is not a file of answers. Name another with --answers.") from error
    intervals = {key: binomtest(won[key], asked[key]).proportion_ci(method="wilson") for key in sorted(asked)}
    return [
        [*key, f"{won[key] / asked[key]:.0%}", f"{low:.0%} to {high:.0%}", str(asked[key])]
        for key, (low, high) in intervals.items()
    ]
