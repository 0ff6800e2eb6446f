"""Running one policy on the same people twice: in the learned model, as for a photo, and in the true simulator."""

from dataclasses import dataclass, field
from functools import partial

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxanim.arrays import AnyArray, stack, take
from jaxanim.control.advance import Cue, perform
from jaxanim.control.character import Character, Portrait
from jaxanim.control.controller import Controller
from jaxanim.control.goal import goals_along
from jaxanim.control.push import Load
from jaxanim.motion import variety
from jaxanim.motion.bias import Bias, as_detected
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Camera, Dynamics, Figure, State, at_rest
from jaxanim.motion.fit import Lift, lift_each
from jaxanim.motion.simulator import Simulator


@dataclass(frozen=True)
class Subjects:
    """People at the start of their trials: as they are, and as lifted from a noisy sighting of that moment."""

    figure: Figure
    angles: Float[np.ndarray, "trial dof"]
    pose: Float[np.ndarray, "trial joint 2"]
    lifted: Lift
    bias: Bias | None
    """How the keypoints that anyone sees of them differ from their projected joints."""

    @classmethod
    def sight(
        cls,
        rng: np.random.Generator,
        body: Body,
        figure: Figure,
        angles: Float[np.ndarray, "trial dof"],
        bias: Bias | None,
    ) -> "Subjects":
        state = jax.jit(jax.vmap(partial(at_rest, body)))(figure, angles)
        pose, depth = (
            as_detected(bias, state.pose),
            np.asarray(jax.vmap(Camera.view)(figure.camera, state.memory.points)),
        )
        return cls(figure, angles, pose, lift_each(body, variety.sightings(rng, body, pose, depth[..., 2])), bias)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Subjects":
        return Subjects(*take((self.figure, self.angles, self.pose, self.lifted), chosen), self.bias)


@dataclass(frozen=True)
class Request:
    """What the trials ask for, in the true people's torso lengths."""

    path: Float[np.ndarray, "trial frame effector 2"]
    active: Bool[np.ndarray, "#trial #effector"] = field(default_factory=lambda: np.ones((1, 1), bool))
    known: bool = True
    load: Load | None = None
    posture: Float[np.ndarray, "trial frame posture 2"] | None = None

    def cues(self, body: Body, origin: np.ndarray | float = 0.0, size: np.ndarray | float = 1.0) -> Cue:
        """For people whose pelvis is at `origin`, and whose torso has this length."""
        trials, frames, effectors, _ = self.path.shape
        postures = [None] * trials if self.posture is None else (self.posture - origin) / size
        each = zip(
            (self.path - origin) / size, np.broadcast_to(self.active, (trials, effectors)), postures, strict=True
        )
        goals = stack([goals_along(path, active[None], self.known, posture) for path, active, posture in each])
        return Cue(
            goals, self.load or Load.none(body, trials, frames), np.zeros((trials, frames, body.dof), np.float32)
        )


@jax.jit
@partial(jax.vmap, in_axes=(None, None, 0, 0, 0, 0))
def _run(policy: Controller, dynamics: Dynamics, figure: Figure, angles: AnyArray, lifted: Lift, cues: Cue) -> State:
    start = dynamics.start(figure, angles)
    portrait = Portrait.of(dynamics.body, lifted.figure, lifted.angles).replace(pose=start.pose)
    return take(perform(policy, dynamics, figure, portrait, Character.still(start, portrait), cues).state, np.s_[:-1])


def in_model(policy: Controller, model: Dynamics, subjects: Subjects, request: Request) -> State:
    """The model knows only the lifted people. Its poses are mapped back onto the true ones'."""
    lifted = subjects.lifted
    origin, size = np.asarray(lifted.origin)[:, None, None], np.asarray(lifted.size)[:, None, None, None]
    cues = request.cues(model.body, origin, size)
    states = jax.device_get(_run(policy, model, lifted.figure, lifted.angles, lifted, cues))
    return states.replace(pose=origin + size * states.pose)


def in_simulator(policy: Controller, model: Dynamics, subjects: Subjects, request: Request) -> State:
    """The true people move. The policy sees their projected keypoints, and knows only the lifted people."""
    cues = request.cues(model.body)
    return jax.device_get(
        _run(policy, Simulator(model.body, subjects.bias), subjects.figure, subjects.angles, subjects.lifted, cues)
    )


WORLDS = {"": in_model, "_true": in_simulator}
"""By the suffix of their figures' names."""


def distance(a: AnyArray, b: AnyArray) -> np.ndarray:
    return np.linalg.norm(np.asarray(a) - np.asarray(b), axis=-1)
