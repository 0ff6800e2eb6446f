"""A person who is steered one control step at a time, and the take that records it."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxanim.algorithm import Models
from jaxanim.arrays import singles
from jaxanim.control.advance import Cue, advance
from jaxanim.control.goal import WINDOW, Goal
from jaxanim.control.paths import LONGEST_REACH_SECONDS
from jaxanim.control.policy import Character, Portrait
from jaxanim.control.push import Load, overlap
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.variety import PUSH_SECONDS
from jaxanim.moves import LIMBS
from jaxanim.plan import Plan
from jaxanim.rig.raster import Point
from jaxanim.stance import Stance

LONGEST_TAKE_SECONDS = 300
_PURSUIT, _FASTEST = 0.7, 0.25
"""Each step a target closes this share of its gap to the pointer, but at most this many torso lengths."""
_DECIMALS = 4


@jax.jit
def _step(models: Models, portrait: Portrait, character: Character, cue: Cue) -> tuple[Character, Array]:
    character = advance(models.policy, models.dynamics, portrait.figure, portrait, character, cue)
    return character, portrait.figure.camera.view(character.state.memory.points)[:, 2]


@dataclass
class Take:
    """From the photo's pose on. Nothing in it is particular to the person, so anyone can perform it."""

    body: Body
    targets: list[Float[np.ndarray, "effector 2"]]
    """At each step, in torso lengths from the pelvis."""
    pushes: list[tuple[int, str, list[float]]] = field(default_factory=list)
    """The step, keypoint and force of each."""

    @property
    def seconds(self) -> float:
        return len(self.targets) / CONTROL_HZ

    def timeline(self) -> list[dict[str, Any]]:
        """As the steps of a script."""
        path, steps = np.array(self.targets), list[dict[str, Any]]()
        for number, name in enumerate(list(LIMBS)[: len(self.body.effectors)]):
            moved = np.pad(np.diff(path[:, number], axis=0).any(axis=1), 1)
            kept = np.union1d(np.flatnonzero(moved[1:] | moved[:-1]), [0])  # a pause needs only its ends
            rows = np.column_stack([(kept / CONTROL_HZ).round(6), path[kept, number].round(_DECIMALS)]).tolist()
            units = {name: rows, "units": "body"} if moved.any() else {name: [[0, 0, 0]], "units": "offset"}
            steps.append({"at": 0, "path": units | {"look_ahead": False}})
        return steps + [
            {"at": round(step / CONTROL_HZ, 6), "push": {"joint": joint, "force": force}}
            for step, joint, force in self.pushes
        ]


class Puppet:
    def __init__(self, models: Models, stance: Stance) -> None:
        self._models, self.body, self.stance = models.replace(generator=None), models.dynamics.body, stance
        self._plan, self._portrait = Plan(self.body, stance, 1), jax.device_put(stance.portrait)
        self.take: Take | None = None
        self.restart()

    def restart(self, record: bool = False) -> None:
        pelvis, rest = self._plan.pose[0], self._plan.path[0]
        self._character, self._step = self.stance.start, 0
        self._past = deque([(rest - pelvis).round(_DECIMALS)] * (1 - WINDOW[0]), maxlen=1 - int(WINDOW[0]))
        self._ahead, self._pointers = [deque[np.ndarray]() for _ in rest], dict[int, np.ndarray]()
        self._pushes: list[tuple[int, str, list[float]]] = []
        self.take = Take(self.body, [self._past[0]]) if record else None
        self.pose, self.depth = self.stance.keypoints, np.asarray(self.stance.portrait.depth)
        """In the photo's pixels, and in torso lengths."""

    @property
    def targets(self) -> Float[np.ndarray, "effector 2"]:
        """In the photo's pixels."""
        return self.stance.to_photo(self._past[-1] + self._plan.pose[0], self.body.effector_index)

    def _aim(self, limb: int, point: Point) -> Float[np.ndarray, "effector 2"]:
        ends = self._past[-1] + self._plan.pose[0]
        ends[limb] = self.stance.to_pose(point[None], self.body.effector_index[limb : limb + 1])[0]
        return self._plan.within_reach(ends[None])[0]

    def drag(self, limb: int, point: Point) -> None:
        self._ahead[limb].clear()
        self._pointers[limb] = self._aim(limb, point)[limb] - self._plan.pose[0]

    def reach(self, limb: int, point: Point) -> None:
        seconds, pelvis = np.arange(1, LONGEST_REACH_SECONDS * CONTROL_HZ + 1) / CONTROL_HZ, self._plan.pose[0]
        self._ahead[limb] = deque(
            self._plan.reach(self._past[-1] + pelvis, self._aim(limb, point), seconds)[:, limb] - pelvis
        )
        self._pointers.pop(limb, None)

    def push(self, joint: str, force: Point) -> None:
        self._pushes.append((self._step, joint, force.round(1).tolist()))
        if self.take:
            self.take.pushes.append(self._pushes[-1])

    def _cue(self) -> Cue:
        targets, load = self._past[-1].copy(), Load.none(self.body)
        for limb, ahead in enumerate(self._ahead):
            gap = _PURSUIT * (self._pointers.get(limb, targets[limb]) - targets[limb])
            targets[limb] = ahead.popleft() if ahead else targets[limb] + gap / max(np.hypot(*gap) / _FASTEST, 1)
        self._past.append(targets.round(_DECIMALS))
        self._pushes = [own for own in self._pushes if self._step - own[0] < PUSH_SECONDS * CONTROL_HZ]
        for step, joint, force in self._pushes:
            share = overlap(np.array([self._step - step]), 0.0, PUSH_SECONDS)
            np.asarray(load.forces)[self.body.joints.index(joint), :2] += share * np.array(force)
        window = self._plan.within_reach(np.array(self._past)[WINDOW.clip(max=0) - 1] + self._plan.pose[0])
        goal = Goal(singles(window), np.ones(len(targets), bool), np.array(False))
        return Cue(goal, load, np.zeros(self.body.dof, np.float32))

    def step(self) -> None:
        self._character, depth = jax.device_get(_step(self._models, self._portrait, self._character, self._cue()))
        self.pose, self.depth, self._step = self.stance.to_photo(self._character.state.pose), depth, self._step + 1
        if self.take:
            self.take.targets.append(self._past[-1])
