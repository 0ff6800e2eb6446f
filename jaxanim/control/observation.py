"""What the policy sees."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, flat, length, take
from jaxanim.control.character import Character, Portrait
from jaxanim.control.goal import NOW, POSTURE_WINDOW, WINDOW, Goal, goals_along, visible_targets
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Camera, Figure, at_rest

HOLD_KNEE = 0.03
"""In torso lengths. A drift from the held pose is felt in proportion up to about this."""


def _soften(vectors: Float[AnyArray, "*batch 2"], knee: float) -> Float[Array, "*batch 2"]:
    """Keeps direction and small sizes, and levels off at 1 beyond `knee`, so fine control gets a fair scale."""
    return jnp.divide(vectors, length(vectors, floor=knee)[..., None])


def _posture(body: Body, character: Character, goal: Goal) -> list[Array]:
    """These come last, so that a policy from without them can be given them with no weight."""
    if goal.posture is None or character.hold is None:
        return []
    (now, soon), active = goal.posture.targets, goal.posture.active[:, None]
    gap, drift = now - character.state.pose[body.posture_index], goal.known * (soon - now) / POSTURE_WINDOW[1]
    parts, hold = (_soften(gap, 0.6), _soften(gap, 0.1), _soften(drift, 0.1), jnp.ones((1, 1))), character.hold
    strayed = _soften((hold.pose - character.state.pose)[1:], HOLD_KNEE)
    return [*(active * part for part in parts), hold.grip * strayed, hold.grip]


def observe(body: Body, portrait: Portrait, character: Character, goal: Goal) -> Float[Array, "observation"]:
    """Everything that the policy sees. The dynamics' memory is not in it."""
    state, effectors, camera = character.state, body.effector_index, portrait.figure.camera

    def bones(points: AnyArray) -> AnyArray:
        return points[1:] - points[body.parents]

    targets = visible_targets(goal)
    targets = jnp.where(goal.active[None, :, None], targets, portrait.pose[None, effectors])
    gap = targets[NOW] - state.pose[effectors]
    others = WINDOW != 0
    drifts = (targets[others] - targets[NOW, None]) / WINDOW[others, None, None]
    limbs = body.limb_joints[:, 1:].ravel()
    return flat(
        bones(state.pose) / portrait.figure.scales[:, None],
        _soften(bones(state.change), 0.15),
        _soften((state.change - character.earlier_change)[limbs], 0.05),
        _soften((portrait.pose - state.pose)[1:], 0.15),
        bones(portrait.pose)[limbs - 1],
        state.pose[effectors],
        length(_soften(targets[NOW] - portrait.pose[effectors], 0.1)),
        bones(portrait.depth)[limbs - 1],
        character.action - character.mean_action,
        character.mean_action,
        portrait.action[~body.limbs.any(0)],
        _soften(gap, 0.6),
        _soften(gap - state.change[effectors], 0.08),
        _soften(drifts, 0.15),
        goal.active,
        goal.known,
        portrait.figure.scales[body.of_bones("variation") > 0],
        camera.yaw,
        camera.nearness,
        *_posture(body, character, goal),
    )


@cache
def observation_size(body: Body, posture: bool) -> int:
    def seen() -> Array:
        figure, angles = Figure(jnp.ones(len(body.bones)), Camera(*jnp.zeros(3))), jnp.zeros(body.dof)
        portrait, ends = Portrait.of(body, figure, angles), len(body.effectors)
        goal = take(goals_along(np.zeros((1, ends, 2)), np.ones((1, ends), bool)), 0)
        character = Character.still(at_rest(body, figure, angles), portrait)
        return observe(body, portrait, character, goal if posture else goal.replace(posture=None))

    return jax.eval_shape(seen).size
