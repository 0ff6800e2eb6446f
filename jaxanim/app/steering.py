"""A person who is steered one control step at a time, and the take that records it."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxanim.algorithm import Models, move
from jaxanim.arrays import take
from jaxanim.control.goal import WINDOW
from jaxanim.control.paths import LONGEST_REACH_SECONDS
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.expression import Expression
from jaxanim.picture.rig import Pose
from jaxanim.rig.actor import fit_actor
from jaxanim.rig.person import Person
from jaxanim.rig.raster import Point
from jaxanim.scene.acting import ActingPlan
from jaxanim.scene.expressions import Hand, Look
from jaxanim.scene.moves import LIMBS, Push
from jaxanim.scene.options import SceneOptions
from jaxanim.scene.plan import Plan, Setting

LONGEST_TAKE_SECONDS = 300
_PURSUIT, _FASTEST = 0.7, 0.25
"""Each step a target closes this share of its gap to the pointer, but at most this many torso lengths."""
_DECIMALS = 4
_NOW, _PLAN_STEPS = -1 - int(WINDOW[0]), 10
"""The plan holds the past targets that the policy sees, and enough steps for a push to end."""


@dataclass
class Take:
    """From the photo's pose on. Nothing in it is particular to the person, so anyone can perform it."""

    body: Body
    targets: list[Float[np.ndarray, "effector 2"]]
    """At each step, in torso lengths from the pelvis."""
    pushes: list[tuple[int, str, list[float]]] = field(default_factory=list)
    """The step, keypoint and force of each."""
    hands: dict[int, dict[str, str]] = field(default_factory=dict)
    looks: dict[int, list[float] | None] = field(default_factory=dict)
    """By the step at which they change. The places are in torso lengths from the pelvis."""

    @property
    def seconds(self) -> float:
        return len(self.targets) / CONTROL_HZ

    @property
    def is_idle(self) -> bool:
        return not self.pushes and not any(self.hands) and not np.ptp(self.targets, axis=0).any()

    def timeline(self) -> list[dict[str, Any]]:
        """As the steps of a script."""
        path, steps = np.array(self.targets), list[dict[str, Any]]()
        for number, name in enumerate(list(LIMBS)[: len(self.body.effectors)]):
            moved = np.pad(np.diff(path[:, number], axis=0).any(axis=1), 1)
            kept = np.union1d(np.flatnonzero(moved[1:] | moved[:-1]), [0])  # a pause needs only its ends
            rows = np.column_stack([(kept / CONTROL_HZ).round(6), path[kept, number].round(_DECIMALS)]).tolist()
            units = {name: rows, "units": "body"} if moved.any() else {name: [[0, 0, 0]], "units": "offset"}
            steps.append({"at": 0, "path": units | {"look_ahead": False}})
        timed: list[tuple[int, str, object]] = [
            *((step, "push", {"joint": joint, "force": force}) for step, joint, force in self.pushes),
            *((step, "hand", shapes) for step, shapes in self.hands.items()),
            *((step, "look", {"point": at, "units": "body"} if at else "photo") for step, at in self.looks.items()),
        ]
        return steps + [{"at": round(step / CONTROL_HZ, 6), kind: move} for step, kind, move in timed]


class Steering:
    """It writes into a short plan, which shifts along by one step at a time."""

    def __init__(self, models: Models, person: Person) -> None:
        self._models, self.body, self._setting = (
            models,
            models.dynamics.body,
            Setting(np.array([(0, 0), person.size], float)),
        )
        self.actor, self._start = fit_actor(person, models.dynamics)
        self._holds, self.shapes = person.cutout(self.body).holds, dict[str, str]()
        self.restart()

    def restart(self, record: bool = False) -> None:
        """A recording begins with the hands' shapes as they are."""
        acting = ActingPlan(self._holds, SceneOptions().seed)
        self._plan = Plan(self.body, self.actor, self._setting, _PLAN_STEPS, acting, first=-_NOW)
        self._plan.targets[:], self._plan.known[:] = self._plan.path, False
        self._wanted = (self._plan.path[0] - self._plan.pose[0]).round(_DECIMALS)
        """Each limb's target, in torso lengths from the pelvis."""
        self._ahead, self._pointers = [deque[np.ndarray]() for _ in self._wanted], dict[int, np.ndarray]()
        self._character, self.take = self._start, Take(self.body, [self._wanted]) if record else None
        self.pose = Pose(self.actor.keypoints, self.actor.portrait.depth, Expression.plain())
        """In the photo's pixels."""
        shapes, self.shapes = self.shapes if record else {}, {}
        for side, name in shapes.items():
            self.shape(side, name)

    def _aim(self, limb: int, point: Point) -> Float[np.ndarray, "effector 2"]:
        ends = self._wanted + self._plan.pose[0]
        ends[limb] = self.actor.to_pose(point[None], self.body.effector_index[limb : limb + 1])[0]
        return self._plan.within_reach(ends[None], held=True)[0]

    def drag(self, limb: int, point: Point) -> None:
        self._ahead[limb].clear()
        self._pointers[limb] = self._aim(limb, point)[limb] - self._plan.pose[0]

    def nudge(self, limb: int, offset: Point) -> None:
        """By torso lengths from where the limb is bound, so that quick nudges add up."""
        bound = self._ahead[limb][-1] if self._ahead[limb] else self._pointers.get(limb, self._wanted[limb])
        joint = self.body.effector_index[limb : limb + 1]
        self.drag(limb, np.asarray(self.actor.to_pixels((self._plan.pose[0] + bound + offset)[None], joint))[0])

    def reach(self, limb: int, point: Point) -> None:
        seconds, pelvis = np.arange(1, LONGEST_REACH_SECONDS * CONTROL_HZ + 1) / CONTROL_HZ, self._plan.pose[0]
        path = self._plan.reach(self._wanted + pelvis, self._aim(limb, point), seconds)
        self._ahead[limb] = deque(path[:, limb] - pelvis)
        self._pointers.pop(limb, None)

    def push(self, joint: str, force: Point) -> None:
        newtons = force.round(1).tolist()
        Push(0, joint, newtons).write(self._plan, _NOW / CONTROL_HZ)
        if self.take:
            self.take.pushes.append((len(self.take.targets) - 1, joint, newtons))

    def shape(self, side: str, name: str) -> None:
        Hand(**{side: name}).write(self._plan, _NOW / CONTROL_HZ)
        self.shapes[side] = name
        if self.take:
            self.take.hands.setdefault(len(self.take.targets) - 1, {})[side] = name

    def look(self, point: Point | None) -> None:
        place = None
        if point is not None:
            gap = self.actor.to_pose(point[None], self.body.index("head"))[0] - self._plan.pose[0]
            place = gap.round(_DECIMALS).tolist()
        Look(place, units="body").write(self._plan, _NOW / CONTROL_HZ)
        if self.take:
            self.take.looks[len(self.take.targets) - 1] = place

    def step(self) -> None:
        wanted, plan = self._wanted.copy(), self._plan
        for limb, ahead in enumerate(self._ahead):
            gap = _PURSUIT * (self._pointers.get(limb, wanted[limb]) - wanted[limb])
            wanted[limb] = ahead.popleft() if ahead else wanted[limb] + gap / max(np.hypot(*gap) / _FASTEST, 1)
        self._wanted = wanted.round(_DECIMALS)
        plan.path[_NOW + 1 :] = plan.within_reach(self._wanted[None] + plan.pose[0])
        cues = take(plan.cues(), slice(_NOW, _NOW + 2))  # a motion holds the pose before each cue
        given = self._models.policy, self._models.dynamics, self.actor.portrait, self.actor.features
        motion, self._character = jax.device_get(move(*given, self._character, cues, np.array(1, np.int32)))
        self.pose = take(Pose(self.actor.to_pixels(motion.pose), motion.depth, motion.expression), 1)
        plan.shift()
        if self.take:
            self.take.targets.append(self._wanted)
