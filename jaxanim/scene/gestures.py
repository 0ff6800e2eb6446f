"""From a script's steps to moves, and the built-in gestures, which are written as steps."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from jaxanim.errors import InputError
from jaxanim.formats.validation import parsed
from jaxanim.formats.yaml_file import read_yaml
from jaxanim.motion.body import FULL, Body
from jaxanim.scene.follow import Follow
from jaxanim.scene.moves import At, Hold, Move, Push, Reach, Rest, Timeline, Torque, Track
from jaxanim.scene.steps import Step, Steps
from jaxanim.scene.wave import Wave


@cache
def gestures() -> dict[str, Move]:
    stored = read_yaml(Path(__file__).with_name("gestures.yaml"))
    steps = {name: parsed(Steps, {"timeline": given}).timeline for name, given in stored.items()}
    return {"wave": Wave()} | {name: timeline(given, Path(), FULL) for name, given in steps.items()}


class Gesture(Timeline):
    """A built-in motion, by name."""

    def __init__(self, name: str) -> None:
        if name not in gestures():
            raise InputError(f"No gesture is called {name!r}. Choose one of {', '.join(gestures())}.")
        super().__init__(gestures()[name])


def _move(step: Step, folder: Path, body: Body, follow: Callable[[Path], Follow]) -> Move:
    if step.reach:
        return Reach(**dict(step.reach))
    if step.path:
        return Track(**dict(step.path))
    if step.push:
        return Push(0, **dict(step.push))
    if step.torque:
        return Torque(0, **dict(step.torque))
    if step.track:
        return Track.from_csv(folder / step.track, body)
    if step.follow:
        return follow(folder / step.follow)
    if step.gesture is not None:
        return Gesture(step.gesture)
    if step.hold is not None:
        return Hold(step.hold)
    return Rest(step.rest if isinstance(step.rest, list) else ())


def timeline(steps: Sequence[Step], folder: Path, body: Body, follow: Callable[[Path], Follow] = Follow) -> Timeline:
    """Checked for this body. Files are named from `folder`."""
    moves: list[Move] = []
    for number, step in enumerate(steps, 1):
        try:
            timed = [At(step.at or 0)] * (step.at is not None) + [_move(step, folder, body, follow)]
            Timeline(*timed).span(body, 0.0)
        except InputError as error:
            raise InputError(f"timeline[{number}].{step.kinds[0]}: {error}") from error
        moves += timed
    return Timeline(*moves)
