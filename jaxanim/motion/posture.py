"""Which poses people take: the prior, the human range, and limbs that keep out of the trunk."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, dot, length
from jaxanim.motion.body import Body

TRUNK_RADIUS = 0.24
HEAD_RADIUS = 0.2
"""How near the centre line of a limb may come to the trunk's and the head's, in torso lengths."""


def usual_angles(body: Body, angles: Float[AnyArray, "dof"]) -> Float[Array, "dof"]:
    """The prior's centre. It depends on the pose: a rising arm swings back and turns outwards."""
    leaders = np.searchsorted(body.hinge_bones, body.hinge_bones)
    return body.of_hinges("usual")[:, 0] + body.of_hinges("follows") * jnp.clip(angles[leaders], 0, np.pi / 2)


def oddness(body: Body, angles: Float[AnyArray, "dof"]) -> Float[Array, "dof"]:
    """Standard deviations from the prior's centre."""
    return (angles - usual_angles(body, angles)) / body.of_hinges("usual")[:, 1]


def overreach(body: Body, angles: Float[AnyArray, "dof"]) -> Float[Array, "dof"]:
    """Radians beyond the human range."""
    low, high = body.of_hinges("span").T
    return jnp.maximum(low - angles, 0) + jnp.maximum(angles - high, 0)


def intrusion(body: Body, points: Float[AnyArray, "joint 3"]) -> Float[Array, "effector"]:
    """How deep each lower limb reaches into the trunk or the head, in torso lengths."""
    neck, head = points[body.index("neck", "head")]
    middles, ends = points[body.limb_joints[:, 1]], points[body.effector_index]
    neck, head, deepest = neck[None], head[None], jnp.zeros(len(ends))
    for probe in (middles, (middles + ends) / 2, ends):
        nearest = jnp.clip(dot(probe, neck), 0, 0.9)[:, None] * neck
        depth = jnp.maximum(TRUNK_RADIUS - length(probe - nearest), HEAD_RADIUS - length(probe - head))
        deepest = jnp.maximum(deepest, depth)
    return deepest
