"""A user's request, checked. The command line, scripts, Python and the page all come here."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jaxanim.backdrop import PHOTO, check_background
from jaxanim.control.advance import Cue
from jaxanim.errors import InputError
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.moves import MAX_SECONDS, Greeting, Move, Push, Timeline, Torque, Track
from jaxanim.plan import Plan
from jaxanim.rig.assemble import WINDOWS
from jaxanim.stance import Stance

DEFAULT_SECONDS = 4.0
MAX_FPS = 240


def _check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} is {value:g}, and must be from {low:.3g} to {high}.")


@dataclass(frozen=True)
class Scene:
    """With no goal the person waves, unless they are pushed: then they stand at ease."""

    goal: Move | None = None
    pushes: Sequence[Push | Torque] = ()
    seconds: float | None = None
    fps: float = CONTROL_HZ
    size: int | None = None
    extend: bool = False
    overlay: bool = False
    sample: bool = False
    seed: int = 0
    background: Path | str = PHOTO
    skeleton: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.goal, Move | None):
            raise InputError("A goal must be a Reach, Track, Gesture, Follow or Timeline.")
        _check_range("fps", self.fps, 1, MAX_FPS)
        _check_range("seed", self.seed, 0, 2**63)
        _check_range("size", 64 if self.size is None else self.size, 64, WINDOWS[-1])
        check_background(self.background)
        if self.skeleton and self.background != PHOTO:
            raise InputError("The skeleton is drawn on black. Leave out the background.")

    def duration(self, body: Body) -> float:
        """Unless it is given: the goal's, and long enough to recover from the last push. This checks the moves."""
        open_ended = self.goal is None or (isinstance(self.goal, Track) and self.goal.is_reach)
        ends = [move.span(body, 0.0)[1] for move in (self.goal, *self.pushes) if move]
        seconds = max([*ends, DEFAULT_SECONDS * open_ended]) if self.seconds is None else self.seconds
        _check_range("seconds", seconds, 1 / CONTROL_HZ, MAX_SECONDS)
        if any(push.time >= seconds for push in self.pushes):
            raise InputError(f"A push must start within the video's {seconds:g} s.")
        return float(seconds)

    def plan(self, body: Body, stance: Stance, photo_width: int, steps: int) -> tuple[Plan, Cue]:
        plan = Plan(body, stance, steps)
        goal = self.goal or (Timeline() if self.pushes else Greeting(photo_width, self.duration(body)))
        for move in (goal, *self.pushes):
            move.write(plan, 0.0)
        return plan, plan.cues(self.sample * np.random.default_rng(self.seed).standard_normal((steps, body.dof), "f4"))
