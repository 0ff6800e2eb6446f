"""From a script's steps to moves."""

from collections.abc import Callable, Sequence
from pathlib import Path

from jaxanim.errors import InputError
from jaxanim.motion.body import Body
from jaxanim.scene.expressions import Hand, Look, Point
from jaxanim.scene.follow import Follow
from jaxanim.scene.gestures import Gesture
from jaxanim.scene.moves import At, Hold, Move, Push, Reach, Rest, Timeline, Torque, Track
from jaxanim.scene.steps import FollowStep, GestureStep, Manner, Pair, Place, Step


def placed(kind: Callable[..., Move], place: Pair | Place) -> Move:
    return kind(place.point, units=place.units) if isinstance(place, Place) else kind(place)


def manner(given: Manner) -> list[Move]:
    moves: list[Move] = [Hand(**dict(given.hand))] if given.hand else []
    if given.look is not None:
        moves.append(Look(None) if given.look == "photo" else placed(Look, given.look))
    return moves


def _move(step: Step, folder: Path, body: Body, follow: Callable[..., Follow]) -> Move:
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
        given = step.follow if isinstance(step.follow, FollowStep) else FollowStep(clip=step.follow)
        return follow(folder / given.clip, given.start, given.end, given.fps)
    if step.point:
        return placed(Point, step.point)
    if step.gesture is not None:
        return Gesture(step.gesture) if isinstance(step.gesture, str) else Gesture(**dict(step.gesture))
    if step.hold is not None:
        return Hold(step.hold)
    return Hold(0) if step.rest is None else Rest(step.rest if isinstance(step.rest, list) else ())


def timeline(steps: Sequence[Step], folder: Path, body: Body, follow: Callable[..., Follow] = Follow) -> Timeline:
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


def step_times(
    steps: Sequence[Step], folder: Path, body: Body, follow: Callable[..., Follow]
) -> list[tuple[float, str]]:
    """When each begins, and what it is."""
    now, found = 0.0, []
    for step in steps:
        now = now if step.at is None else step.at
        name = step.gesture.name if isinstance(step.gesture, GestureStep) else step.gesture or step.file
        found.append((now, " ".join(filter(None, (step.kinds[0], name)))))
        now = _move(step, folder, body, follow).span(body, now)[0]
    return found
