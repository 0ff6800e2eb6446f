"""A user's request, checked. The command line, scripts, Python and the page all come here."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxanim.arrays import minimum_jerk
from jaxanim.control.paths import UNHURRIED
from jaxanim.errors import InputError
from jaxanim.formats.audio import Sound, seconds_of
from jaxanim.formats.validation import parsed
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.rig.marks import SIDES
from jaxanim.scene.backdrop import size_of
from jaxanim.scene.expressions import Hand, Look, Point
from jaxanim.scene.follow import Follow
from jaxanim.scene.gestures import RandomMotion
from jaxanim.scene.moves import Move, Push, Reach, Rest, Timeline, Torque, Track
from jaxanim.scene.options import CLIP, MAX_SECONDS, SceneOptions
from jaxanim.scene.plan import Plan
from jaxanim.scene.wave import Wave, raised

DEFAULT_SECONDS, MAX_CAST = 4.0, 16
_LOOP_SECONDS, _HOMING_SECONDS = 1.4, 0.5
"""That a loop takes to return to rest; and at the end of those, to become the photo exactly."""


def _is_open_ended(move: Move) -> bool:
    return isinstance(move, Hand | Look | Point) or (isinstance(move, Track) and move.is_reach)


class Routine:
    """What one person does. With no goal they wave, unless they are pushed: then they stand at ease."""

    def __init__(
        self, goal: Move | Sequence[Move] | None = None, pushes: Sequence[Push | Torque] = (), place: Any = None
    ) -> None:
        """A list of goals begin at once. `place` is as in `SceneOptions`."""
        self.goals: list[Any] = list(goal) if isinstance(goal, list | tuple) else [goal] * (goal is not None)
        if not all(isinstance(move, Move) for move in self.goals):
            raise InputError(
                "A goal must be a Reach, Track, Point, Hand, Look, Gesture, Follow or Timeline, or a list of them."
            )
        self.pushes, self.place = tuple(pushes), parsed(SceneOptions, {"place": place}).place

    def scheduled(self, body: Body) -> list[tuple[float, Move]]:
        return [timed for given in (*self.goals, *self.pushes) for timed in Timeline(given).scheduled(body, 0.0)]

    def needs(self, body: Body) -> float:
        """Its goal's seconds, and enough to recover from the last push. This checks the moves."""
        ends = [move.span(body, 0.0)[1] for move in (*self.goals, *self.pushes)]
        return max([*ends, DEFAULT_SECONDS * all(map(_is_open_ended, self.goals))])

    def write(self, plan: Plan, seconds: float) -> None:
        """Random motion that is all of a goal fills those seconds."""
        for move in [*self.goals, *self.pushes] or [Wave.lasting(seconds)]:
            if [each for _, each in Timeline(move).scheduled(plan.body, 0.0)] == [RandomMotion()]:
                RandomMotion(seconds).write(plan, 0.0)
            elif isinstance(move, Track):
                move.write(plan, 0.0, UNHURRIED)
            else:
                move.write(plan, 0.0)
        if not self.pushes and all(isinstance(move, Hand | Look) for move in self.goals):  # a shape alone is held up
            for side in {side for move in self.goals if isinstance(move, Hand) for side in move.shapes}:
                Reach(**{SIDES[side]: raised(plan, side, np.zeros(1))[0]}).write(plan, 0.0)
            plan.acting.glances.set(0, None)


class Scene:
    """What people do, and how that is shown."""

    def __init__(
        self, goal: Move | Sequence[Move] | None = None, pushes: Sequence[Push | Torque] = (), **options: Any
    ) -> None:
        self.options = parsed(SceneOptions, options)
        self.routines = [Routine(goal, pushes, self.options.place)]
        for change in self.options.backgrounds:
            size_of(change.show)
        self._heard = seconds_of(Path(self.options.audio)) if self.options.audio not in (None, CLIP) else 0.0

    @classmethod
    def of_cast(cls, routines: Sequence[Routine], **options: Any) -> "Scene":
        scene = cls(**options)
        if not 1 <= len(routines) <= MAX_CAST:
            raise InputError(f"A cast has from 1 to {MAX_CAST} people, not {len(routines)}.")
        if scene.options.extend or scene.options.place:
            raise InputError("A cast takes neither `extend` nor one `place`. Give a `canvas`, and a place for each.")
        scene.routines = list(routines)
        return scene

    def duration(self, body: Body) -> float:
        """Unless it is given: as long as every routine and the sound need. This checks the moves."""
        needed = max(routine.needs(body) for routine in self.routines) + _LOOP_SECONDS * self.options.loop
        seconds, shortest = (
            self.options.seconds or max(needed, self._heard),
            2 * _HOMING_SECONDS if self.options.loop else 1 / CONTROL_HZ,
        )
        if not shortest <= seconds <= MAX_SECONDS:
            raise InputError(f"The video would last {seconds:g} s. Make it from {shortest:.2g} s to {MAX_SECONDS} s.")
        for start, move in (timed for routine in self.routines for timed in routine.scheduled(body)):
            if isinstance(move, Push | Torque) and start + move.time >= seconds:
                raise InputError(
                    f"The {type(move).__name__.lower()} at {start + move.time:g} s must start within the video's "
                    f"{seconds:g} s. Make it earlier, or give more seconds."
                )
        self.sounds(body)
        return float(seconds)

    def sounds(self, body: Body) -> list[Sound]:
        if self.options.audio != CLIP:
            return [Sound(Path(self.options.audio))] if self.options.audio else []
        followed = [
            (start, move)
            for routine in self.routines
            for start, move in routine.scheduled(body)
            if isinstance(move, Follow)
        ]
        sounds = [
            Sound(Path(move.clip), start + move.lead(body), move.start, move.end or np.inf)
            for start, move in followed
            if move.source(body).film
        ]
        if not sounds:
            raise InputError("No video is followed, so there is no clip to take the sound from. Name an audio file.")
        return list(dict.fromkeys(sounds))

    def write(self, routine: Routine, plan: Plan, last: float) -> None:
        """`last` is the time of the video's last frame."""
        routine.write(plan, self.duration(plan.body) - _LOOP_SECONDS * self.options.loop)
        if self.options.sample:
            plan.noise = np.random.default_rng(plan.setting.seed).standard_normal(plan.noise.shape, np.float32)
        if self.options.loop:
            _come_home(plan, last)


def _come_home(plan: Plan, last: float) -> None:
    """Back to the photo's pose by that time. What the policy leaves of the way is blended out."""
    start, acting = max(last - _LOOP_SECONDS, 0.0), plan.acting
    Rest().write(plan, start)
    for schedule in (*acting.shapes, acting.looks, acting.glances, acting.turns):
        schedule.set(plan.moment(start), None)
    first = math.floor(round((last - _HOMING_SECONDS) * CONTROL_HZ, 6))
    acting.home.set(first, lambda seconds: minimum_jerk(seconds / _HOMING_SECONDS))
