"""A user's request, checked. The command line, scripts, Python and the page all come here."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxanim.errors import InputError
from jaxanim.formats.validation import parsed
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.rig.marks import SIDES
from jaxanim.scene.backdrop import check_background
from jaxanim.scene.expressions import Hand, Look, Point
from jaxanim.scene.moves import Move, Push, Reach, Timeline, Torque, Track
from jaxanim.scene.options import MAX_SECONDS, PHOTO, SceneOptions
from jaxanim.scene.plan import Plan
from jaxanim.scene.wave import Wave, raised

DEFAULT_SECONDS = 4.0


def _is_open_ended(move: Move) -> bool:
    return isinstance(move, Hand | Look | Point) or (isinstance(move, Track) and move.is_reach)


class Scene:
    """With no goal the person waves, unless they are pushed: then they stand at ease. A list of goals begin at once."""

    def __init__(
        self, goal: Move | Sequence[Move] | None = None, pushes: Sequence[Push | Torque] = (), **options: Any
    ) -> None:
        self.goals: list[Any] = list(goal) if isinstance(goal, list | tuple) else [goal] * (goal is not None)
        if not all(isinstance(move, Move) for move in self.goals):
            raise InputError(
                "A goal must be a Reach, Track, Point, Hand, Look, Gesture, Follow or Timeline, or a list of them."
            )
        self.pushes, self.options = tuple(pushes), parsed(SceneOptions, options)
        check_background(self.options.background)
        if self.options.skeleton and self.options.background != PHOTO:
            raise InputError("The skeleton is drawn on black. Leave out the background.")

    def duration(self, body: Body) -> float:
        """Unless it is given: the goal's, and long enough to recover from the last push. This checks the moves."""
        open_ended = all(map(_is_open_ended, self.goals))
        ends = [move.span(body, 0.0)[1] for move in (*self.goals, *self.pushes)]
        seconds = self.options.seconds or max([*ends, DEFAULT_SECONDS * open_ended])
        if not 1 / CONTROL_HZ <= seconds <= MAX_SECONDS:
            raise InputError(f"The video would last {seconds:g} s. Make it from one step of 1/30 s to {MAX_SECONDS} s.")
        for start, move in (
            timed for given in (*self.pushes, *self.goals) for timed in Timeline(given).scheduled(body, 0.0)
        ):
            if isinstance(move, Push | Torque) and start + move.time >= seconds:
                raise InputError(
                    f"The {type(move).__name__.lower()} at {start + move.time:g} s must start within the video's "
                    f"{seconds:g} s. Make it earlier, or give more seconds."
                )
        return float(seconds)

    def write(self, plan: Plan) -> None:
        for move in [*self.goals, *self.pushes] or [Wave.lasting(self.duration(plan.body))]:
            move.write(plan, 0.0)
        if not self.pushes and all(isinstance(move, Hand | Look) for move in self.goals):  # a shape alone is held up
            for side in {side for move in self.goals if isinstance(move, Hand) for side in move.shapes}:
                Reach(**{SIDES[side]: raised(plan, side, np.zeros(1))[0]}).write(plan, 0.0)
            plan.acting.glances.set(0, None)
        if self.options.sample:
            plan.noise = np.random.default_rng(self.options.seed).standard_normal(plan.noise.shape, np.float32)
