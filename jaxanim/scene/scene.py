"""A user's request, checked. The command line, scripts, Python and the page all come here."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxanim.errors import InputError
from jaxanim.formats.validation import parsed
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.scene.backdrop import check_background
from jaxanim.scene.moves import Move, Push, Timeline, Torque, Track
from jaxanim.scene.options import MAX_SECONDS, PHOTO, SceneOptions
from jaxanim.scene.plan import Plan
from jaxanim.scene.wave import Wave

DEFAULT_SECONDS = 4.0


class Scene:
    """With no goal the person waves, unless they are pushed: then they stand at ease."""

    def __init__(self, goal: Move | None = None, pushes: Sequence[Push | Torque] = (), **options: Any) -> None:
        if not isinstance(goal, Move | None):
            raise InputError("A goal must be a Reach, Track, Gesture, Follow or Timeline.")
        self.goal, self.pushes, self.options = goal, tuple(pushes), parsed(SceneOptions, options)
        check_background(self.options.background)
        if self.options.skeleton and self.options.background != PHOTO:
            raise InputError("The skeleton is drawn on black. Leave out the background.")

    def duration(self, body: Body) -> float:
        """Unless it is given: the goal's, and long enough to recover from the last push. This checks the moves."""
        open_ended = self.goal is None or (isinstance(self.goal, Track) and self.goal.is_reach)
        ends = [move.span(body, 0.0)[1] for move in (self.goal, *self.pushes) if move]
        seconds = self.options.seconds or max([*ends, DEFAULT_SECONDS * open_ended])
        if not 1 / CONTROL_HZ <= seconds <= MAX_SECONDS:
            raise InputError(f"The video would last {seconds:g} s. Make it from one step of 1/30 s to {MAX_SECONDS} s.")
        for start, move in Timeline(*self.pushes, self.goal or Timeline()).scheduled(body, 0.0):
            if isinstance(move, Push | Torque) and start + move.time >= seconds:
                raise InputError(
                    f"The {type(move).__name__.lower()} at {start + move.time:g} s must start within the video's "
                    f"{seconds:g} s. Make it earlier, or give more seconds."
                )
        return float(seconds)

    def write(self, plan: Plan) -> None:
        goal = self.goal or (Timeline() if self.pushes else Wave.lasting(self.duration(plan.body)))
        for move in (goal, *self.pushes):
            move.write(plan, 0.0)
        if self.options.sample:
            plan.noise = np.random.default_rng(self.options.seed).standard_normal(plan.noise.shape, np.float32)
