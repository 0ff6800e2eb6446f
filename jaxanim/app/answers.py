"""A study's answers, as lines of JSON."""

import json
import os
import re
from collections import Counter
from pathlib import Path

from pydantic import BaseModel
from scipy.stats import binomtest

from jaxanim.errors import InputError
from jaxanim.formats.files import reason
from jaxanim.runtime import console

VERSION = 1
_OPENING = b'{"version"'
"""Of every answer, so one can be found even where it follows a line that was cut short."""


class Answer(BaseModel):
    version: int = VERSION
    visitor: str = ""
    video: str = ""
    left: str
    right: str
    preferred: dict[str, str]
    """The method, for each question. Empty for a pair that was skipped because it did not play."""


def _answer(text: bytes) -> Answer | None:
    try:
        answer = Answer.model_validate(json.loads(text))
    except ValueError:
        return None
    return answer if {*answer.preferred.values()} <= {answer.left, answer.right} else None


def read_answers(path: Path) -> list[Answer]:
    """Damaged lines are named and left out."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}. Name a file of answers with --answers.") from error
    found = [
        (number, _answer(text))
        for number, line in enumerate(content.splitlines(), 1)
        for text in re.split(b"(?=%b)" % re.escape(_OPENING), line)
        if text.decode("utf-8-sig", "replace").strip()
    ]
    answers, damaged = [answer for _, answer in found if answer], [str(line) for line, answer in found if not answer]
    if damaged and not answers and not _is_first_answer_cut_short(content):
        raise InputError(f"{path} is not a file of answers. Name another with --answers.")
    if any(answer.version > VERSION for answer in answers):
        raise InputError(f"{path} is in a format newer than this jaxanim reads. Upgrade jaxanim.")
    if damaged:
        console.say(f"Left out what is damaged in {path}, on line{'s' * (len(damaged) > 1)} {', '.join(damaged)}.")
    return answers


def _is_first_answer_cut_short(content: bytes) -> bool:
    start = b'%b: %d, "visitor"' % (_OPENING, VERSION)
    return start.startswith(content[: len(start)].rstrip())


def add_answer(path: Path, answer: Answer) -> None:
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        file.write(b"\n" * (file.read(1) not in b"\n") + json.dumps(answer.model_dump()).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())


def tally(answers: list[Answer]) -> list[list[str]]:
    """For each question and pair of methods, how often the first was preferred, with a 95% Wilson interval."""
    asked, won = Counter[tuple](), Counter[tuple]()
    for answer in answers:
        for question, method in answer.preferred.items():
            key = (question, *sorted([answer.left, answer.right]))
            asked[key], won[key] = asked[key] + 1, won[key] + (method == key[1])
    intervals = {key: binomtest(won[key], asked[key]).proportion_ci(method="wilson") for key in sorted(asked)}
    return [
        [*key, f"{won[key] / asked[key]:.0%}", f"{low:.0%} to {high:.0%}", str(asked[key])]
        for key, (low, high) in intervals.items()
    ]
