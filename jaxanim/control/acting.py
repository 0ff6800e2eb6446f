"""What the body's physics leaves out, scanned over its motion: the hands, the head, and where it stands."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from jaxanim.arrays import AnyArray, length, singles, take, trajectory
from jaxanim.control.goal import NOW
from jaxanim.control.hands import Arm, HandCue, HandState, PhotoHand, carry
from jaxanim.control.head import HeadCue, HeadState, turn_head
from jaxanim.control.placing import Placing, offsets
from jaxanim.motion.body import Body
from jaxanim.motion.expression import Expression
from jaxanim.motion.fit import swell
from jaxanim.motion.hand import MIRRORS


class Features(struct.PyTreeNode):
    """A person's hands and face in their photo."""

    hands: PhotoHand
    facing: Float[AnyArray, "*batch 2"]
    """Radians to the picture's right, and down."""


class ActingCue(struct.PyTreeNode):
    hands: HandCue
    head: HeadCue
    placing: Placing
    home: Float[AnyArray, "*batch"]
    """How far the pose after this step is blended into the photo's, for a loop."""


class Acting(struct.PyTreeNode):
    hands: HandState
    head: HeadState
    offsets: Float[AnyArray, "*batch joint 2"]
    home: Float[AnyArray, "*batch"]

    @classmethod
    def still(cls, body: Body, features: Features) -> "Acting":
        return cls(
            HandState.of(features.hands), HeadState.still(), singles(np.zeros((len(body.joints), 2))), singles(0)
        )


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
    targets: Float[Array, "cue window effector 2"],
    start: Acting,
    cues: ActingCue,
    count: Int[AnyArray, ""],
) -> tuple[Acting, Expression]:
    """Both at each of the `points`, which lie before each cue and after the last. Only the first `count` are acted."""

    def step(state: Acting, given: tuple[Arm, Array, Array, ActingCue]) -> Acting:
        arms, pose, wanted, cue = given
        hands = jax.vmap(carry)(features.hands, state.hands, arms, cue.hands)
        head = turn_head(features.facing, state.head, pose[body.joints.index("head")] + cue.placing.pelvis, cue.head)
        return Acting(hands, head, offsets(body, cue.placing, pose, wanted), cue.home)

    arms = _arms(body, photo, points, targets[:, -1, :2])
    states = trajectory(step, start, (take(arms, np.s_[1:]), points[1:, :, :2], targets[:, NOW], cues), count)
    hands, head = states.hands, states.head
    fingers = jax.vmap(jax.vmap(HandState.points))(hands, features.hands.palm[None] * arms.swell)
    swing = hands.swing * MIRRORS[None, :, 0]
    return states, Expression(fingers * MIRRORS[None, :, None], hands.drawn, swing, head.turn, head.gaze, head.lids)
