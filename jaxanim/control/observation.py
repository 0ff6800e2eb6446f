"""What the policy sees."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, flat, length
from jaxanim.control.character import Character, Portrait
from jaxanim.control.goal import NOW, POSTURE_WINDOW, WINDOW, Goal, visible_targets
from jaxanim.motion.body import Body

POSTURE_FEATURES = 7
"""For each keypoint that may have a posture goal. They come last, and are all 0 while it has none."""


def _soften(vectors: Float[AnyArray, "*batch 2"], knee: float) -> Float[Array, "*batch 2"]:
    """Keeps direction and small sizes, and levels off at 1 beyond `knee`, so fine control gets a fair scale."""
    return jnp.divide(vectors, length(vectors, floor=knee)[..., None])


def _posture(body: Body, character: Character, goal: Goal) -> list[Array]:
    if goal.posture is None:
        return []
    (now, soon), active = goal.posture.targets, goal.posture.active[:, None]
    gap, drift = now - character.state.pose[body.posture_index], goal.known * (soon - now) / POSTURE_WINDOW[1]
    return [active * part for part in (_soften(gap, 0.6), _soften(gap, 0.1), _soften(drift, 0.1), jnp.ones((1, 1)))]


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
