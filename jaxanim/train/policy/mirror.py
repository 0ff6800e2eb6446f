"""Networks that treat left and right alike: hidden unit 2n is the mirror image of unit 2n + 1."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxanim.arrays import AnyArray, singles
from jaxanim.control.character import MEMORY_SIZE, Character, Portrait
from jaxanim.control.goal import POSTURE_WINDOW, WINDOW, Goal, Posture
from jaxanim.control.observation import observe
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Camera, Figure, Memory, State

_PROBES = 64


@dataclass(frozen=True, eq=False)
class Mirror:
    """A signed permutation of an axis."""

    order: Int[np.ndarray, "item"]
    signs: Float[np.ndarray, "item"]

    @classmethod
    def of(cls, order: Any, signs: Any = 1) -> "Mirror":
        return cls(np.asarray(order, int), singles(np.broadcast_to(signs, len(order))))

    @classmethod
    def pairs(cls, count: int) -> "Mirror":
        return cls.of(np.minimum(np.arange(count) ^ 1, count - 1))

    def __add__(self, other: "Mirror") -> "Mirror":
        return Mirror(np.append(self.order, len(self.order) + other.order), np.append(self.signs, other.signs))

    def __call__(self, values: Float[AnyArray, "*batch item"]) -> Float[AnyArray, "*batch item"]:
        return values[..., self.order] * self.signs.reshape((1,) * (values.ndim - 1) + (-1,))


def of_hinges(body: Body) -> Mirror:
    numbers = body.mirror(np.arange(1.0, body.dof + 1))
    return Mirror.of(np.abs(numbers) - 1, np.sign(numbers))


def _senses(body: Body, posture: bool, mirrored: bool) -> tuple[Portrait, Character, Goal]:
    """Of random numbers, the same each time."""
    rng, joints, limbs = np.random.default_rng(0), np.append(0, body.mirror_bones + 1), np.arange(len(body.limbs)) ^ 1
    asked = np.append(limbs, [len(limbs), len(limbs) + 1])

    def values(mirror: Mirror, *shape: int) -> np.ndarray:
        drawn = singles(rng.uniform(0.5, 1.5, (_PROBES, *shape, len(mirror.order))))
        return np.asarray(mirror(drawn)) if mirrored else drawn

    def points(order: np.ndarray, *shape: int) -> np.ndarray:
        return np.stack([values(Mirror.of(order, sign), *shape) for sign in (-1, 1)], axis=-1)

    yaw, pitch, nearness, known = values(Mirror.of(range(4), [-1, 1, 1, 1])).T
    figure, hinges = Figure(values(Mirror.of(body.mirror_bones)), Camera(yaw, pitch, nearness)), of_hinges(body)
    portrait = Portrait(figure, points(joints), values(Mirror.of(joints)), values(hinges))
    state = State(points(joints), points(joints), Memory(yaw, yaw, yaw))
    character = Character(state, points(joints), values(hinges), values(hinges), yaw)
    goal = Goal(points(limbs, len(WINDOW)), values(Mirror.of(limbs)) > 1, known > 1)
    wanted = Posture(points(asked, len(POSTURE_WINDOW)), values(Mirror.of(asked)) > 1)
    return portrait, character, goal.replace(posture=wanted) if posture else goal


@cache
def of_observations(body: Body, posture: bool) -> Mirror:
    """Found by observing random people and their mirror images."""
    look = jax.jit(jax.vmap(lambda *senses: observe(body, *senses)))
    with jax.core.eval_context():
        plain, mirrored = (np.asarray(look(*_senses(body, posture, flag))) for flag in (False, True))
    gaps = np.abs(mirrored[:, :, None] - np.hstack([plain, -plain])[:, None]).mean(axis=0)
    negated, order = np.divmod(gaps.argmin(axis=1), len(gaps))
    return Mirror.of(order, 1 - 2 * negated)


def _tied(layers: dict[str, Any], sides: list[tuple[Mirror, Mirror]]) -> dict[str, Any]:
    tied = {}
    for number, (inputs, outputs) in enumerate(sides):
        kernel, bias = (layers[f"Dense_{number}"][name] for name in ("kernel", "bias"))
        tied[f"Dense_{number}"] = {
            "kernel": (kernel + outputs(inputs(kernel.T).T)) / 2,
            "bias": (bias + outputs(bias)) / 2,
        }
    return layers | tied


def tied_policy(body: Body, posture: bool, params: dict[str, Any]) -> dict[str, Any]:
    """The nearest weights, or gradient, of a policy that answers a mirrored situation with mirrored torques."""
    width = len(params["Dense_0"]["bias"])
    memory = Mirror.of(body.mirror_bones) + Mirror.pairs(MEMORY_SIZE - len(body.bones))
    given, hidden, half = of_observations(body, posture) + memory, Mirror.pairs(width), Mirror.pairs(width // 2)
    gates, heads = half + Mirror.pairs(width - width // 2), of_hinges(body) + memory + memory
    sides = [(given, hidden), (hidden, gates), (given, half), (Mirror.pairs(width - width // 2) + half, hidden)]
    return _tied(params, [*sides, (hidden + half + given, heads)])


def tied_critic(body: Body, posture: bool, params: dict[str, Any]) -> dict[str, Any]:
    hidden, parts = Mirror.pairs(len(params["Dense_0"]["bias"])), Mirror.pairs(len(body.limbs) + 1)
    given = of_observations(body, posture) + of_hinges(body) + of_hinges(body)
    return _tied(params, [(given, hidden), (hidden, hidden), (hidden, parts)])
