"""What the body's physics leaves out, scanned over its motion: the hands, the head, breath and sway."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, length, take
from jaxanim.control.hands import Arm, HandCue, HandState, PhotoHand, carry
from jaxanim.control.head import HeadCue, HeadState, turn_head
from jaxanim.motion.body import Body
from jaxanim.motion.expression import Expression
from jaxanim.motion.fit import swell
from jaxanim.motion.hand import MIRRORS

_ELBOW_SHARE = 0.5


class Features(struct.PyTreeNode):
    """A person's hands and face in their photo."""

    hands: PhotoHand
    facing: Float[AnyArray, "*batch 2"]
    """Radians to the picture's right, and down."""


class ActingCue(struct.PyTreeNode):
    hands: HandCue
    head: HeadCue
    drift: Float[AnyArray, "*batch 2"]
    """Where sway and breath put the shoulders after this step, in torso lengths."""


class Acting(struct.PyTreeNode):
    hands: HandState
    head: HeadState
    drift: Float[AnyArray, "*batch 2"]

    @classmethod
    def still(cls, features: Features) -> "Acting":
        return cls(HandState.of(features.hands), HeadState.still(), np.zeros(2, np.float32))


def _arms(body: Body, photo: Float[Array, "joint 3"], points: Float[Array, "step joint 3"], bound: Array) -> Arm:
    """At each step, mirrored to be right arms."""
    _, elbows, wrists = body.limb_joints[:2].T
    forearms, places = ((each * MIRRORS[None]) for each in (points[:, wrists] - points[:, elbows], points[:, wrists]))
    return Arm(
        places[..., :2],
        jnp.diff(places[..., :2], axis=0, prepend=places[:1, :, :2]),
        forearms,
        jnp.broadcast_to((photo[wrists] - photo[elbows]) * MIRRORS, forearms.shape),
        length((points - photo[None])[:, wrists, :2]),
        length(jnp.concatenate([bound[:1], bound]) - photo[None, wrists, :2]),
        swell((photo[None] - points)[:, wrists, 2]),
    )


def act(
    body: Body,
    features: Features,
    photo: Float[Array, "joint 3"],
    points: Float[Array, "step joint 3"],
    bound: Float[Array, "cue 2 2"],
    start: Acting,
    cues: ActingCue,
) -> tuple[Acting, Expression]:
    """Both at each of the `points`, which lie before each cue and after the last. The wrists are `bound` somewhere."""

    def step(state: Acting, given: tuple[Arm, Array, ActingCue]) -> tuple[Acting, Acting]:
        arms, head, cue = given
        hands = jax.vmap(carry)(features.hands, state.hands, arms, cue.hands)
        return (Acting(hands, turn_head(features.facing, state.head, head, cue.head), cue.drift),) * 2

    arms, heads = _arms(body, photo, points, bound), points[1:, body.joints.index("head"), :2]
    after = jax.lax.scan(step, start, (take(arms, np.s_[1:]), heads, cues))[1]
    states = jax.tree.map(lambda first, rest: jnp.concatenate([first[None], rest]), start, after)
    hands, head = states.hands, states.head
    fingers = jax.vmap(jax.vmap(HandState.points))(hands, features.hands.palm[None] * arms.swell)
    swing = hands.swing * MIRRORS[None, :, 0]
    return states, Expression(fingers * MIRRORS[None, :, None], hands.drawn, swing, head.turn, head.gaze, head.lids)


def drifted(
    body: Body, pose: Float[Array, "time joint 2"], drift: Float[AnyArray, "time 2"]
) -> Float[Array, "time joint 2"]:
    """The trunk shears about the pelvis. Wrists and legs stay where the physics has them."""
    shares = body.heights.clip(0, 1).astype(np.float32)
    shares[body.limb_joints] = 0
    shares[body.limb_joints[:2, :2]] = 1, _ELBOW_SHARE
    return pose + shares[None, :, None] * drift[:, None]
