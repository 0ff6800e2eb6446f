"""From a script's steps to moves, and the built-in gestures, which are written as steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jaxanim.arrays import singles
from jaxanim.control.hands import HandCue
from jaxanim.errors import InputError
from jaxanim.formats.validation import Strict, parsed
from jaxanim.formats.yaml_file import read_yaml
from jaxanim.motion.body import FULL, Body
from jaxanim.scene.acting import shaped
from jaxanim.scene.expressions import Hand, HeadSwing, Look, Point
from jaxanim.scene.follow import Follow
from jaxanim.scene.moves import At, Hold, Move, Push, Reach, Rest, Timeline, Torque, Track
from jaxanim.scene.plan import Plan
from jaxanim.scene.steps import Manner, Pair, Place, Step, Steps, Triple
from jaxanim.scene.wave import Wave, hold_hand

_HEAD_SWINGS = {"nod": HeadSwing(1, (7, 12), 1.6, 1.4), "shake_head": HeadSwing(0, (0, 22), 1.5, 1.9)}


class _Hands(Strict):
    shape: str
    palm: Triple
    fingers: Triple


class _Stored(Steps):
    hands: _Hands | None = None


@dataclass(frozen=True)
class _WithHands:
    """Both hands are held so, until the last move lowers them. The eyes do not follow them."""

    arms: Timeline
    cue: HandCue

    def span(self, body: Body, now: float) -> tuple[float, float]:
        return self.arms.span(body, now)

    def write(self, plan: Plan, now: float) -> None:
        self.arms.write(plan, now)
        plan.acting.glances.set(plan.moment(now), None)
        for side in (0, 1):
            hold_hand(plan, side, self.cue, now, max(start for start, _ in self.arms.scheduled(plan.body, now)))


def _gesture(stored: _Stored) -> Move:
    arms, hands = timeline(stored.timeline, Path(), FULL), stored.hands
    if not hands:
        return arms
    return _WithHands(arms, shaped(hands.shape).replace(palm=singles(hands.palm), fingers=singles(hands.fingers)))


@cache
def gestures() -> dict[str, Move]:
    stored = read_yaml(Path(__file__).with_name("gestures.yaml"))
    return {"wave": Wave()} | {name: _gesture(parsed(_Stored, given)) for name, given in stored.items()} | _HEAD_SWINGS


class Gesture(Timeline):
    """A built-in motion, by name."""

    def __init__(self, name: str) -> None:
        if name not in gestures():
            raise InputError(f"No gesture is called {name!r}. Choose one of {', '.join(gestures())}.")
        super().__init__(gestures()[name])


def placed(kind: Callable[..., Move], place: Pair | Place) -> Move:
    return kind(place.point, units=place.units) if isinstance(place, Place) else kind(place)


def manner(given: Manner) -> list[Move]:
    moves: list[Move] = [Hand(**dict(given.hand))] if given.hand else []
    if given.look is not None:
        moves.append(Look(None) if given.look == "photo" else placed(Look, given.look))
    return moves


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
    if step.point:
        return placed(Point, step.point)
    if step.gesture is not None:
        return Gesture(step.gesture)
    if step.hold is not None:
        return Hold(step.hold)
    return Hold(0) if step.rest is None else Rest(step.rest if isinstance(step.rest, list) else ())


def timeline(steps: Sequence[Step], folder: Path, body: Body, follow: Callable[[Path], Follow] = Follow) -> Timeline:
    """Checked for this body. Files are named from `folder`."""
    moves: list[Move] = []
    for number, step in enumerate(steps, 1):
        try:
            timed = [At(step.at or 0)] * (step.at is not None) + manner(step) + [_move(step, folder, body, follow)]
            Timeline(*timed).span(body, 0.0)
        except InputError as error:
            raise InputError(f"timeline[{number}].{step.kinds[0]}: {error}") from error
        moves += timed
    return Timeline(*moves)
